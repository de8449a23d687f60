"""Builds the findings of a rule: message, field, value, fix and evidence. None of it runs for a pass."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import Final

from msgspec import Struct, structs

from webhook.base.data import JSON, Path, Unknown, dig, find_unknown, format_path
from webhook.base.text import shorten
from webhook.engine.containers import container_path
from webhook.engine.finding import REDACTED, Finding, describe_error, show
from webhook.engine.partial import hidden
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.expr.tree import Node, unparse
from webhook.policy.expression import Expression
from webhook.policy.findings.environment import may_show_env
from webhook.policy.findings.fields import Field
from webhook.policy.findings.fingerprint import Collector
from webhook.policy.findings.locator import Locator, shared_start
from webhook.policy.findings.probe import Probe
from webhook.policy.rule import ParsedRule

#: What a finding costs of the budget, which so bounds how many there can be.
_FINDING_STEPS: Final = 500
_PLACEHOLDER_LIMIT: Final = 512


class _Suspect(Struct):
    """A field that may be the offending one. Integers are positions in the probe's values."""

    field: Field
    slot: int
    #: The loop whose item it starts from, if any.
    depth: int | None
    #: Each step from there, with the position of its value if it is computed.
    steps: list[tuple[JSON, int | None]]
    #: It is the key of an entry of a map, whose path leads to the entry's value.
    is_key: bool
    private: bool


class _Parts:
    """All that the findings of one conjunct need, evaluated in one call."""

    def __init__(self, parsed: ParsedRule, index: int) -> None:
        self.probe = Probe(parsed.names, parsed.bindings)
        conjunct = parsed.conjuncts[index]
        self.suspects = [self._suspect(parsed, field) for field in _rivals(conjunct.suspects)]
        self.offenders = conjunct.offenders
        if self.offenders:
            self.listed = self.probe.slot(self.offenders.node)
            self.private = may_show_env(parsed, self.offenders.node)
        self.message, self.fix = self._template(parsed.message), self._template(parsed.fix)

    def _template(self, parts: Sequence[str | Expression]) -> list[str | int]:
        return [part if isinstance(part, str) else self.probe.slot(part.tree) for part in parts]

    def _suspect(self, parsed: ParsedRule, field: Field) -> _Suspect:
        depth = parsed.bindings.index(field.name) if field.name in parsed.bindings else None
        entry = depth is not None and parsed.loops[depth].locator.entries
        steps = field.steps[1:] if entry or field.name == "request" else field.steps
        if field.name == "containers":
            steps = ("spec", "containers")
        # A computed key is shown in the path, which so stops short of one that could be a password.
        steps = tuple(takewhile(lambda step: not (isinstance(step, Node) and may_show_env(parsed, step)), steps))
        slots = [(step, self.probe.slot(step) if isinstance(step, Node) else None) for step in steps]
        is_key = entry and field.steps == ("key",)
        return _Suspect(field, self.probe.slot(field.node), depth, slots, is_key, may_show_env(parsed, field.node))


class Reporter:
    def __init__(self, parsed: ParsedRule, rule: Rule, excusable: bool) -> None:
        self._parsed, self._rule = parsed, rule
        self._collector = Collector(parsed) if excusable and parsed.reads_object else None

    @cached_property
    def _parts(self) -> list[_Parts]:
        return [_Parts(self._parsed, index) for index in range(len(self._parsed.conjuncts))]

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
        rule, parts = self._rule, self._parts[failed]
        values = parts.probe.values(request, bindings)
        places, item = self._places(request, bindings, failed)
        path, value = _offending(request, parts.suspects, bindings, places, values)
        if not item and self._parsed.has_one_field:
            item = container_path(request, path)
        message, fix = _fill(parts.message, values), _fill(parts.fix, values)
        finding = Finding(rule, "fail", rule.action, message, path, value, fix, None, item, bindings)
        findings, items = [finding], None
        if error:
            finding.result, finding.message, finding.fix = "error", describe_error(error), ""
        elif parts.offenders:
            listed = values[parts.listed]
            if split := _one_for_each(request, finding, listed, parts.offenders.locator, places, parts.private):
                findings, items = split, listed
        if request.compared and self._collector and not error:
            collected = self._collector.collect(request, failed, bindings, places, items)
            for each, evidence in zip(findings, collected, strict=True):
                each.evidence = evidence
        if found is None:
            return findings
        found += findings
        return found

    def unknown(self, request: Request, undecided: int, bindings: tuple[JSON, ...], hole: Unknown) -> Finding:
        """Says what is hidden, and what the input does show of the field that the rule looks at first."""
        parts = self._parts[undecided]
        values = parts.probe.values(request, bindings)
        places, item = self._places(request, bindings, undecided)
        name = next((each["name"] for each in bindings if type(each) is dict and type(each.get("name")) is str), None)
        known = f'{self._parsed.loops[0].name} "{name}": ' if name else ""
        path, value = _offending(request, parts.suspects[:1], bindings, places, values)
        if path and parts.suspects[0].field.exact and not find_unknown(value):
            found = Finding(self._rule, "fail", "Audit", "", path, value).found
            known += f"{format_path(path[len(item) :] if path[: len(item)] == item else path)} is {found}, and "
        finding = hidden(self._rule, hole, known)
        finding.bindings = bindings
        # What is hidden may be the offence of another container, which an exception for this one does not cover.
        loops = zip(self._parsed.loops, bindings, strict=True)
        stray = any(type(value) is Unknown and loop.parent is None for loop, value in loops)
        if not stray and not any(conjunct.offenders for conjunct in self._parsed.conjuncts):
            finding.item = item
        return finding

    def risk(self, request: Request, bindings: tuple[JSON, ...], hole: Unknown) -> Finding:
        """The finding for a hidden value that could make an expression raise. `bindings` may stop at an outer loop."""
        if len(bindings) == len(self._parsed.loops):
            return self.unknown(request, 0, bindings, hole)
        return hidden(self._rule, hole)

    def _places(self, request: Request, bindings: tuple[JSON, ...], conjunct: int) -> tuple[list[Path | None], Path]:
        """Where each loop's item stands, and which of those places a finding is about."""
        places: list[Path | None] = []
        item: Path = ()
        several = False
        for loop, value in zip(self._parsed.loops, bindings):  # noqa: B905
            if not loop.locator.patterns:
                places.append(None)
                continue
            within = () if loop.parent is None else places[loop.parent]
            paths = loop.locator.locate(request, value, within or ())
            if len(paths) < 2:
                place = paths[0] if paths else None
            elif loop.takes_all and within is not None and len(places) == len(bindings) - 1:
                # Equal items fail alike, so each of their places gets its turn.
                key = (self, conjunct, id(paths))
                turn = request.memo[key] = request.memo.get(key, -1) + 1
                place = paths[turn % len(paths)]
            else:
                if (id(paths), self) not in request.memo:
                    request.memo[id(paths), self] = shared_start(paths)
                place = None if type(value) in (dict, list) else request.memo[id(paths), self]
            places.append(place)
            if place:
                several = several or bool(item and place[: len(item)] != item)
                item = item or place
        return places, _subject(request, places) if several else item


def _subject(request: Request, places: Sequence[Path | None]) -> Path:
    """The place that lies in a container, or else the first. None of them if they lie in different containers."""
    containers = {container_path(request, place) for place in places if place} - {()}
    if len(containers) > 1:
        return ()
    return containers.pop() if containers else next(filter(None, places), ())


def _offending(
    request: Request,
    suspects: list[_Suspect],
    bindings: tuple[JSON, ...],
    places: list[Path | None],
    values: Sequence[JSON],
) -> tuple[Path, JSON]:
    """The path and the value of the first suspect that is set, or else of the first."""
    if not suspects:
        return (), None
    for suspect in suspects:
        value = values[suspect.slot]
        if value is not None and type(value) is not Unknown:
            break
    else:
        suspect = suspects[0]
        value = values[suspect.slot]
    if suspect.depth is None:
        path = request.pod_path if suspect.field.name in ("pod", "containers") else ()
    else:
        path = places[suspect.depth]
        if suspect.is_key:
            value = dig(bindings[suspect.depth], ("value",))
    if suspect.private and value is not None:
        value = REDACTED
    if path is None:
        return next(filter(None, reversed(places)), ()), value
    for step, slot in suspect.steps:
        key = step if slot is None else values[slot]
        if type(key) is not str and type(key) is not int:
            break
        path += (key,)
    return path, value


def _one_for_each(
    request: Request, finding: Finding, items: JSON, locator: Locator, places: list[Path | None], private: bool
) -> list[Finding]:
    """Where a list had to be empty, each of its items is a violation of its own. Empty if one cannot be placed."""
    if type(items) is not list:
        return []
    request.spend(_FINDING_STEPS * len(items))
    within = next(filter(None, reversed(places)), ())
    options = [() if type(item) is Unknown else locator.locate(request, item, within) for item in items]
    left = Counter(map(id, options))
    placed = all(left[id(paths)] == len(paths) for paths in options if paths)
    if not placed or any(not paths and type(item) is not Unknown for item, paths in zip(items, options, strict=True)):
        return []
    findings = []
    for item, paths in zip(items, options, strict=True):
        if not paths:
            findings.append(hidden(finding.rule, item))
            continue
        path = paths[-left[id(paths)]]
        left[id(paths)] -= 1
        value = REDACTED if private else item["value"] if locator.entries and type(item) is dict else item
        findings.append(structs.replace(finding, path=path, value=value, item=_subject(request, [*places, path])))
    return findings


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
        value = ", ".join([item[: _PLACEHOLDER_LIMIT + 1] for item in value[:100]] + ["..."] * (len(value) > 100))
    return shorten(value, _PLACEHOLDER_LIMIT) if type(value) is str else show(value)
