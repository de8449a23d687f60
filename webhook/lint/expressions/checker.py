"""Checks the expressions of rules that share a scope."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from webhook.base.errors import Problem
from webhook.lint.expressions import calls, logic, numbers, steps
from webhook.lint.expressions.reporter import LintReporter, text
from webhook.lint.types.infer import Inference
from webhook.lint.types.values import ANY, TypeUnion, one
from webhook.policy.expression import Expression


class TypeChecker:
    """Checks `variables`, and then each rule. Adds to `notes`, and raises `TooManyNotes` when there are enough."""

    def __init__(self, names: dict[str, TypeUnion], variables: Mapping[str, Expression], notes: list[Problem]) -> None:
        self._names, self._notes = names, notes
        self._reporters: dict[Expression, LintReporter] = {}
        for name, variable in variables.items():
            names[name] = self._check(variable, names)

    def rule(
        self,
        loops: Iterable[tuple[str, Expression]],
        expressions: Iterable[Expression],
        conditions: Collection[Expression] = (),
        assertion: Expression | None = None,
    ) -> None:
        """Check one rule. `conditions` are those of its `expressions` that are only tested for truth."""
        names = dict(self._names)
        for name, expression in loops:
            source = self._check(expression, names)
            names[name] = source.items().with_gap("") if source.may_be("array") else ANY
            if source.present and not source.may_be("array"):
                tree = expression.tree
                help = f"write items({text(tree)}) for a map's keys and values" if "object" in source.kinds else ""
                message = f"forEach needs a list, and {text(tree)} is {source}"
                self._reporters[expression].report(tree, "not-a-list", message, help)
        for expression in expressions:
            self._check(expression, names, expression in conditions)
        if assertion:
            logic.check_assertion(self._reporters[assertion], assertion.tree)

    def index(self, name: str, index_by: Expression) -> None:
        """Check the `indexBy` of a data name. It starts from one of the objects."""
        if index_by in self._reporters:
            return
        inference = Inference(index_by.tree, self._names[name].members().items())
        reporter = self._reporters[index_by] = LintReporter(index_by, inference, self._notes)
        _check_nodes(reporter)
        keys = inference.result
        if not (keys.may_be("string") or (keys.may_be("array") and keys.items().may_be("string"))) and keys.present:
            message = f"indexBy needs a string or a list of strings, and {text(index_by.tree)} is {keys}"
            reporter.report(index_by.tree, "argument-type", message, "to_string() makes a key of a number")

    def type_of(self, expression: Expression) -> TypeUnion:
        """The type of an expression that has been checked."""
        return self._reporters[expression].inference.result

    def settle_doubts(self, deciding: Sequence[Expression]) -> None:
        """Report the doubts that nothing guards against. Any other mention of a key counts as a guard of it."""
        doubts = [doubt for each in deciding for doubt in self._reporters[each].doubts]
        in_doubt = {node for doubt in doubts for node in doubt.node.walk()}
        nodes = (node for each in deciding for node in each.tree.walk() if node not in in_doubt)
        mentioned = {node.value for node in nodes if node.type in ("field", "literal") and type(node.value) is str}
        self._notes += [doubt.note for doubt in doubts if mentioned.isdisjoint(doubt.keys)]

    def _check(self, expression: Expression, names: dict[str, TypeUnion], is_condition: bool = False) -> TypeUnion:
        # A policy's `when` belongs to each of its rules, and is checked once.
        if expression not in self._reporters:
            inference = Inference(expression.tree, one("object", fields=names))
            reporter = self._reporters[expression] = LintReporter(expression, inference, self._notes)
            _check_nodes(reporter)
            if is_condition:
                logic.check_condition(reporter, expression.tree)
        return self._reporters[expression].inference.result


def _check_nodes(reporter: LintReporter) -> None:
    for node in reporter.values:
        if node in reporter.inference.steps:
            steps.check_step(reporter, node)
        match node.type:
            case "function_expression":
                calls.check_call(reporter, node)
            case "comparator":
                logic.check_comparison(reporter, node)
                numbers.check_numbers(reporter, node)
            case "filter_projection":
                logic.check_condition(reporter, node.children[2])
            case "not_expression":
                logic.check_condition(reporter, node.children[0])
            case "or_expression":
                logic.check_fallback(reporter, node)
                logic.check_contradiction(reporter, node)
            case "and_expression":
                logic.check_contradiction(reporter, node)
