"""Builds the findings of a rule: message, field, value, fix and evidence. None of it runs for a pass."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Final

from msgspec import structs

from webhook.data import JSON, Path, Unknown, dig, find_unknown, format_path
from webhook.engine.decide import describe_error, hidden
from webhook.engine.finding import REDACTED, Finding, show
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.expr.tree import CHAINS, PROJECTIONS, Node, unparse
from webhook.policy.expression import Expression
from webhook.policy.fields import Field, Locator
from webhook.policy.rule import ParsedRule
from webhook.text import shorten

#: What a finding costs of the budget, which so bounds how many there can be.
_FINDING_STEPS: Final = 500
_PLACEHOLDER_LIMIT: Final = 512


class Reporter:
    def __init__(self, parsed: ParsedRule, rule: Rule, excusable: bool) -> None:
        self._parsed, self._rule = parsed, rule
        self._excusable = excusable and any(field.name != "oldObject" for field in parsed.evidence)
        self._probes: dict[object, Callable[..., Sequence[JSON]]] = {}
        # All that a finding needs is evaluated in one call. These are the positions of the parts in its result.
        self._slots: dict[Node, int] = {}
        self._evidence = [self._slot(field.node) for field in parsed.evidence]
        self._suspects = [[(self._slot(field.node), field) for field in _rivals(each)] for each in parsed.suspects]
        for field in (field for suspects in parsed.suspects for field in suspects):
            for step in field.steps:
                if isinstance(step, Node):
                    self._slot(step)
        for node, _ in filter(None, parsed.offenders):
            self._slot(node)
        self._message, self._fix = self._template(parsed.message), self._template(parsed.fix)
        self._depth = {loop.name: depth for depth, loop in enumerate(parsed.loops)}

    def _slot(self, node: Node) -> int:
        return self._slots.setdefault(node, len(self._slots))

    def _template(self, parts: Sequence[str | Expression]) -> list[str | int]:
        return [part if isinstance(part, str) else self._slot(part.tree) for part in parts]

    def skipped(self, guard: Expression) -> tuple[Finding]:
        return (Finding(self._rule, "skip", self._rule.action, f"when is not true: {' '.join(guard.text.split())}"),)

    def add(
        self,
        request: Request,
        found: list[Finding] | None,
        failed: int,
        bindings: tuple[JSON, ...],
        error: Exception | None = None,
    ) -> list[Finding]:
        """Append to `found`, and return it, the findings for a conjunct that was false or raised `error`."""
        request.spend(_FINDING_STEPS)
        values, complete = self._probe(request, bindings)
        places = self._places(request, bindings)
        path, value = self._offending(request, self._suspects[failed], bindings, places, values)
        evidence = None
        if request.compared and self._excusable and complete:
            names = [item.get("name") if type(item) is dict else item for item in bindings]
            evidence = (names, [values[slot] for slot in self._evidence])
        message, fix, item = _fill(self._message, values), _fill(self._fix, values), next(filter(None, places), ())
        finding = Finding(self._rule, "fail", self._rule.action, message, path, value, fix, evidence, item, bindings)
        found = [] if found is None else found
        if error:
            finding.result, finding.message, finding.fix = "error", describe_error(error), ""
        elif (offenders := self._parsed.offenders[failed]) and not request.partial:
            found += self._one_for_each(request, finding, values[self._slots[offenders[0]]], offenders[1])
            return found
        found.append(finding)
        return found

    def _offending(
        self,
        request: Request,
        suspects: list[tuple[int, Field]],
        bindings: tuple[JSON, ...],
        places: list[Path | None],
        values: Sequence[JSON],
    ) -> tuple[Path, JSON]:
        """The first suspect that is set, or else the first."""
        if not suspects:
            return (), None
        for slot, field in suspects:  # noqa: B007
            if values[slot] is not None and type(values[slot]) is not Unknown:
                break
        else:
            slot, field = suspects[0]
        path, depth = self._path(request, field, places, values), self._depth.get(field.name)
        if depth is not None and self._parsed.loops[depth].locator.entries and field.steps == ("key",):
            return path, dig(bindings[depth], ("value",))
        return path, values[slot]

    def _one_for_each(self, request: Request, finding: Finding, items: JSON, locator: Locator) -> list[Finding]:
        """Where a list had to be empty, each of its items is a violation of its own."""
        paths = [locator.locate(request, item, finding.item) for item in items] if type(items) is list else []
        if not paths or None in paths or len(set(paths)) < len(paths):
            return [finding]
        request.spend(_FINDING_STEPS * len(paths))
        return [structs.replace(finding, path=path, value=item) for path, item in zip(paths, items, strict=True)]

    def unknown(self, request: Request, undecided: int, bindings: tuple[JSON, ...], hole: Unknown) -> Finding:
        """Says what is hidden, and what the input does show of the field that the rule looks at first."""
        values, _ = self._probe(request, bindings)
        places = self._places(request, bindings)
        item = next(filter(None, places), ())
        name = next((each["name"] for each in bindings if type(each) is dict and type(each.get("name")) is str), None)
        known = f'{self._parsed.loops[0].name} "{name}": ' if name else ""
        for slot, field in self._suspects[undecided][:1]:
            path = self._path(request, field, places, values)
            if path and field.exact and not find_unknown(values[slot]):
                found = Finding(self._rule, "fail", "Audit", "", path, values[slot]).found
                known += f"{format_path(path[len(item) :] if path[: len(item)] == item else path)} is {found}, and "
        finding = hidden(self._rule, hole, known)
        finding.item, finding.bindings = item, bindings
        return finding

    def explain(self, request: Request, finding: Finding) -> list[tuple[str, str]]:
        if finding.bindings is None:
            return []
        parts = {unparse(node): node for node in _parts(self._parsed.assertion.tree)}
        return [(text, self._shown(request, node, finding.bindings)) for text, node in parts.items()]

    def _shown(self, request: Request, node: Node, bindings: tuple[JSON, ...]) -> str:
        try:
            value = self._evaluate(request, node, bindings)
        except Exception as error:
            return f"error: {describe_error(error)}"
        outputs = self._parsed.analysis.outputs
        origins = (origin for part in node.walk() if part in outputs for origin in outputs[part].origins)
        if type(value) not in (bool, type(None)) and any("env" in each and each[-1] == "value" for each in origins):
            return REDACTED
        return "unknown" if type(value) is Unknown else show(value)

    def _evaluate(self, request: Request, node: Node, bindings: tuple[JSON, ...]) -> JSON:
        key = (node, request.partial)
        if key not in self._probes:
            function = self._parsed.names.function([node], self._parsed.bindings, request.partial)
            self._probes[key] = function
        return self._probes[key](request, *bindings)[0]

    def _probe(self, request: Request, bindings: tuple[JSON, ...]) -> tuple[Sequence[JSON], bool]:
        """The value of each part, and whether all could be had. A message that fails must not change the verdict."""
        probe = self._probes.get(request.partial)
        if probe is None:
            probe = self._parsed.names.function(list(self._slots), self._parsed.bindings, request.partial)
            self._probes[request.partial] = probe
        try:
            return probe(request, *bindings), True
        except Exception:
            values: list[Any] = []
            complete = True
            for slot, node in enumerate(self._slots):
                try:
                    values.append(self._evaluate(request, node, bindings))
                except Exception:
                    values.append(Unknown((), ""))
                    complete = complete and slot not in self._evidence
            return values, complete

    def _places(self, request: Request, bindings: tuple[JSON, ...]) -> list[Path | None]:
        places: list[Path | None] = []
        within: Path = ()
        for loop, item in zip(self._parsed.loops, bindings, strict=True):
            place = loop.locator.locate(request, item, within) if loop.locator.patterns else None
            places.append(place)
            within = place or within
        return places

    def _path(self, request: Request, field: Field, places: list[Path | None], values: Sequence[JSON]) -> Path:
        name, steps = field.name, field.steps
        base: Path | None = ()
        if name in self._depth:
            base = places[self._depth[name]]
            if self._parsed.loops[self._depth[name]].locator.entries:
                steps = steps[1:]
        elif name == "pod":
            base = request.pod_path
        elif name == "containers":
            base, steps = (*(request.pod_path or ()), "spec", "containers"), ()
        elif name == "request":
            steps = steps[1:]
        if base is None:
            return next(filter(None, reversed(places)), ())
        for step in steps:
            key = values[self._slots[step]] if isinstance(step, Node) else step
            if type(key) is not str and type(key) is not int:
                break
            base += (key,)
        return base


def _rivals(suspects: list[Field]) -> list[Field]:
    """The first suspect, and those that take its place when it is not set: its siblings and its fallbacks."""

    def last(field: Field) -> object:
        return [unparse(step) if isinstance(step, Node) else step for step in field.steps[-1:]]

    return [each for each in suspects if each.name == suspects[0].name or last(each) == last(suspects[0])]


def _fill(template: list[str | int], values: Sequence[JSON]) -> str:
    text = ""
    for part in template:
        if type(part) is int:
            part = values[part]
            if type(part) is not str or len(part) > _PLACEHOLDER_LIMIT:
                part = _as_text(part)
        text += part  # type: ignore[operator]
    return text


def _as_text(value: JSON) -> str:
    if type(value) is list and value and all(type(item) is str for item in value[:100]):
        value = ", ".join(value[:100])
    return shorten(value, _PLACEHOLDER_LIMIT) if type(value) is str else show(value)


def _parts(node: Node) -> Iterator[Node]:
    """The parts of an expression that have a value of their own, innermost first."""
    if node.type in ("literal", "expref", "identity") or (node.type == "function_expression" and not node.children):
        return
    if node.type not in (*CHAINS, *PROJECTIONS, "flatten", "multi_select_dict"):
        for child in node.children:
            yield from _parts(child)
    elif node.children[0].type == "function_expression":
        yield from _parts(node.children[0])
    yield node
