"""Works out the edits that a remedy asks for to put one finding right."""

from collections.abc import Callable, Iterator, Sequence

from msgspec import json

from webhook.base.changes import same
from webhook.base.data import JSON, Path, Unknown, children, find_unknown, format_path, type_name
from webhook.engine.containers import values_at
from webhook.engine.lookups import UnknownError
from webhook.engine.request import Request
from webhook.engine.rule import Edit, Finding
from webhook.expr.errors import EvaluationError
from webhook.expr.partial import truth
from webhook.expr.tree import Node
from webhook.policy.evaluator import Bindings, Evaluator
from webhook.policy.expression import Template
from webhook.policy.findings.fields import Field
from webhook.policy.findings.locator import locate_bindings
from webhook.policy.overrides import Overrides
from webhook.policy.remedy.steps import ParsedRemedy
from webhook.policy.rule import ParsedRule


class EditMaker:
    """Evaluates a remedy for findings of its rule. Each expression is compiled when it is first needed."""

    def __init__(self, remedy: ParsedRemedy, rule: ParsedRule, overrides: Overrides) -> None:
        self._remedy, self._rule, self._overrides = remedy, rule, overrides
        reads_params = any(origin[0] == "params" for origin in remedy.origins)
        #: One for the params of each override, and then one for none of them.
        self._evaluators = [
            Evaluator(each.names, rule.bindings) if reads_params and each.spec.params else rule.evaluator
            for each in overrides.members
        ] + [rule.evaluator]

    def edits_for(self, request: Request, finding: Finding) -> list[Edit]:
        evaluators, doubt = set(self._evaluators), None
        if len(evaluators) > 1:
            choice = self._overrides.choose(request)
            evaluators, doubt = {self._evaluators[position] for position in choice.positions}, choice.doubt
        if doubt and len(evaluators) > 1:
            raise doubt
        paths, _ = locate_bindings(request, self._rule.loops, finding.bindings, self)
        return list(self._edits(request, evaluators.pop(), finding.bindings, paths))

    def _edits(
        self, request: Request, evaluator: Evaluator, bindings: Bindings, paths: Sequence[Path | None]
    ) -> Iterator[Edit]:
        def evaluate(node: Node) -> JSON:
            return _known(evaluator.value(request, node, bindings))

        for step in self._remedy.steps:
            if step.when and not _known(truth(evaluator.value(request, step.when.tree, bindings))):
                continue
            path, steps = self._start(request, step.field, bindings, paths)
            for each in steps:
                key = evaluate(each) if isinstance(each, Node) else each
                if type(key) not in (str, int):
                    raise EvaluationError(f"a key must be a string, and got {type_name(key)}", "invalid-type")
                path += (key,)
            value = _filled(step.value, evaluate)
            params = self._remedy.params_of(step) if value is None else ()
            yield Edit(step.op, path, value, step.caution, next(iter(params), ""))

    def _start(
        self, request: Request, field: Field, bindings: Bindings, paths: Sequence[Path | None]
    ) -> tuple[Path, Sequence[JSON]]:
        """The path of the name that a field starts from, and the steps that are left."""
        if field.name in ("object", "pod"):
            start = request.pod_path if field.name == "pod" else ()
            if start is None:
                raise EvaluationError("the object has no pod", "invalid-value")
            return start, field.steps
        depth = self._rule.bindings.index(field.name)
        item, path, steps = bindings[depth], paths[depth], field.steps
        if self._rule.loops[depth].locator.entries:
            item, steps = item["value"], steps[1:]
        # For one of several equal items, the locator may give only the list that holds them.
        if not path or not any(same(item, each) for each in values_at(request, path)):
            raise EvaluationError(f'"{field.name}" is not one item of the object', "invalid-value")
        return path, steps


def _filled(value: JSON, evaluate: Callable[[Node], JSON]) -> JSON:
    """A step's value with its placeholders filled in. None if one of them is null."""
    if type(value) is Template:
        return _joined([part if isinstance(part, str) else evaluate(part.tree) for part in value.parts])
    if type(value) not in (list, dict):
        return value
    members = {key: _filled(member, evaluate) for key, member in children(value)}
    return None if None in members.values() else members if type(value) is dict else [*members.values()]


def _known(value: JSON) -> JSON:
    unknown: Unknown | None = find_unknown(value)
    if unknown:
        raise UnknownError(format_path(unknown.path) or "a value", unknown.hint)
    return value


def _joined(parts: list[JSON]) -> JSON:
    """The value of a string's parts. A lone placeholder keeps its type."""
    if len(parts) == 1:
        return parts[0]
    for part in (part for part in parts if type(part) in (list, dict)):
        raise EvaluationError(f"text can hold a string, number or boolean, and got {type_name(part)}", "invalid-type")
    return (
        None if None in parts else "".join(part if type(part) is str else json.encode(part).decode() for part in parts)
    )
