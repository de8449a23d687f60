"""Checks the expressions of rules that share a scope."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from webhook.lint import logic
from webhook.lint.context import Context, text
from webhook.lint.infer import infer
from webhook.lint.notes import Note
from webhook.lint.values import ANY, Value, one
from webhook.policy.expression import Expression


class Checker:
    """Adds to `notes`, and raises `TooManyNotes` when there are enough."""

    def __init__(self, names: dict[str, Value], variables: Mapping[str, Expression], notes: list[Note]) -> None:
        self._names, self._notes = names, notes
        self._contexts: dict[Expression, Context] = {}
        for name, variable in variables.items():
            names[name] = self._infer(variable, names)

    def rule(
        self,
        loops: Iterable[tuple[str, Expression]],
        expressions: Iterable[Expression],
        conditions: Collection[Expression] = (),
        assertion: Expression | None = None,
    ) -> None:
        """`conditions` are those of the expressions whose truth is all that counts."""
        names = dict(self._names)
        for name, expression in loops:
            source = self._infer(expression, names)
            names[name] = source.items().with_gap("") if source.may_be("array") else ANY
            if source.present and not source.may_be("array"):
                tree = expression.tree
                help = f"write items({text(tree)}) for a map's keys and values" * ("object" in source.kinds)
                message = f"forEach needs a list, and {text(tree)} is {source}"
                self._contexts[expression].report(tree, "not-a-list", message, help)
        for expression in expressions:
            self._infer(expression, names, expression in conditions)
        if assertion:
            logic.assertion(self._contexts[assertion], assertion.tree)

    def settle_doubts(self, deciding: Sequence[Expression]) -> None:
        """Rather than follow every way to write a guard, take any other mention of a key for one."""
        doubts = [doubt for each in deciding for doubt in self._contexts[each].doubts]
        in_doubt = {node for doubt in doubts for node in doubt.node.walk()}
        nodes = (node for each in deciding for node in each.tree.walk() if node not in in_doubt)
        mentioned = {node.value for node in nodes if node.type in ("field", "literal") and type(node.value) is str}
        self._notes += [doubt.note for doubt in doubts if mentioned.isdisjoint(doubt.keys)]

    def _infer(self, expression: Expression, names: dict[str, Value], is_condition: bool = False) -> Value:
        # A policy's `when` belongs to each of its rules.
        if expression not in self._contexts:
            context = self._contexts[expression] = Context(expression, one("object", fields=names), self._notes)
            infer(context, expression.tree, context.root)
            if is_condition:
                logic.condition(context, expression.tree)
        return self._contexts[expression].values[expression.tree]
