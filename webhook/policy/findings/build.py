"""Builds the findings of a rule: message, fix, offending field, value and fingerprint. None of it runs for a pass."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile

from msgspec import structs

from webhook.base.data import JSON, Path, Unknown, dig, find_unknown, format_path
from webhook.engine.containers import container_path
from webhook.engine.display import REDACTED, describe_error, show
from webhook.engine.lookups import UnknownError
from webhook.engine.offences import Offence, offence_at
from webhook.engine.request import Request
from webhook.engine.rule import FINDING_STEPS, Finding, Rule, unknown_finding
from webhook.expr.errors import DATA_ERRORS
from webhook.expr.partial import truth
from webhook.expr.tree import Node, unparse
from webhook.policy.evaluator import Bindings
from webhook.policy.expression import Expression, Template
from webhook.policy.findings.env_values import may_show_env
from webhook.policy.findings.fields import Field, subexpressions
from webhook.policy.findings.fingerprint import Fingerprinter
from webhook.policy.findings.locator import locate_bindings, main_item
from webhook.policy.rule import Conjunct, Offenders, ParsedRule


class _Suspect:
    """A field that may be the offending one, and the way to its path."""

    def __init__(self, parsed: ParsedRule, field: Field, slot: Callable[[Node], int]) -> None:
        self.field, self.slot = field, slot(field.node)
        self.private = may_show_env(parsed, field.node)
        #: The position of the loop whose item it starts from. Otherwise it starts from the pod or the object.
        self.loop = parsed.bindings.index(field.name) if field.name in parsed.bindings else None
        self.in_pod = field.name in ("pod", "containers", "oldPod", "oldContainers")
        of_entry = self.loop is not None and parsed.loops[self.loop].locator.entries
        #: For the key of a map's entry, a finding shows the entry's value, to which its path leads.
        self.is_key = of_entry and field.steps == ("key",)
        steps = field.steps[1:] if of_entry or field.name == "request" else field.steps
        if field.name in ("containers", "oldContainers"):
            steps = ("spec", "containers")
        # A path shows its computed keys, so it stops short of one that could be a password.
        shown = list(takewhile(lambda step: not (isinstance(step, Node) and may_show_env(parsed, step)), steps))
        #: The steps up to the first computed key, and the position in `_Details.parts` of each step from there on.
        self.steps: tuple[JSON, ...] = tuple(takewhile(lambda step: not isinstance(step, Node), shown))
        rest = (step if isinstance(step, Node) else Node("literal", value=step) for step in shown[len(self.steps) :])
        self.step_slots = [slot(step) for step in rest]

    def locate(
        self, request: Request, bindings: Bindings, paths: Sequence[Path | None], values: Sequence[JSON]
    ) -> tuple[Path, JSON]:
        """The field's path and value, given the paths of the loops' items and the values of the parts."""
        value = values[self.slot]
        if self.loop is None:
            path = request.pod_path if self.in_pod else ()
        else:
            path = paths[self.loop]
            if self.is_key:
                value = dig(bindings[self.loop], ("value",))
        if self.private and value is not None:
            value = REDACTED
        if path is None:
            return _innermost(paths), value
        path += self.steps
        for slot in self.step_slots:
            if type(values[slot]) not in (str, int):
                break
            path += (values[slot],)
        return path, value


class _Details:
    """What a conjunct's findings show. Its `parts`, which end with message and fix, are evaluated together."""

    def __init__(self, parsed: ParsedRule, conjunct: Conjunct) -> None:
        self.parts: tuple[Node | Template, ...] = ()
        self.suspects = [_Suspect(parsed, field, self._slot) for field in conjunct.suspects]
        self.offenders = conjunct.offenders
        if self.offenders:
            self.offenders_slot = self._slot(self.offenders.node)
            self.offenders_private = may_show_env(parsed, self.offenders.node)
        self.parts += (parsed.message, parsed.fix)

    def _slot(self, node: Node) -> int:
        if node not in self.parts:
            self.parts += (node,)
        return self.parts.index(node)


class Reporter:
    """Makes the findings of one rule. Unless it is `excusable`, they get no fingerprint, and no update excuses them.

    `variant` numbers the rule's sets of params, since a violation under one is no excuse under another.
    """

    def __init__(self, parsed: ParsedRule, rule: Rule, excusable: bool, variant: int = 0) -> None:
        self._parsed, self._rule = parsed, rule
        self._fingerprinter = Fingerprinter(parsed, variant) if excusable and parsed.reads_object else None

    @cached_property
    def _details(self) -> list[_Details]:
        return [_Details(self._parsed, conjunct) for conjunct in self._parsed.conjuncts]

    def skipped(self, guard: Expression) -> tuple[Finding]:
        return (Finding(self._rule, "skip", self._rule.action, f"when is not true: {' '.join(guard.text.split())}"),)

    def failed(self, request: Request, index: int, bindings: Bindings, error: Exception | None = None) -> list[Finding]:
        """The findings for the conjunct at `index`, which was false or raised `error` for these loop items."""
        request.spend(FINDING_STEPS)
        rule, details = self._rule, self._details[index]
        values = self._parsed.evaluator.values(request, details.parts, bindings)
        paths, item = locate_bindings(request, self._parsed.loops, bindings, details)
        path: Path = ()
        value = None
        if suspects := details.suspects:
            suspect = suspects[0] if len(suspects) == 1 else _first_set(suspects, values)
            path, value = suspect.locate(request, bindings, paths, values)
        if not item and self._parsed.has_one_field:
            item = container_path(request, path)
        finding = Finding(rule, "fail", rule.action, values[-2], path, value, values[-1], None, item, bindings)
        finding.offences = partial(self._offences, request, index, bindings, paths, item)
        if error:
            return [structs.replace(finding, result="error", message=describe_error(error), fix="")]
        findings, listed = [finding], None
        if details.offenders:
            items = values[details.offenders_slot]
            if each := _one_for_each(request, finding, details.offenders, items, paths, details.offenders_private):
                findings, listed = each, items
                for one in findings:
                    if one.result == "fail":
                        one.offences = partial(self._offender, request, bindings, paths, one.item, one.path, one.value)
        if request.compared and self._fingerprinter:
            fingerprints = self._fingerprinter.of_failure(request, index, bindings, paths, listed)
            for finding, fingerprint in zip(findings, fingerprints, strict=True):
                finding.fingerprint = fingerprint
        return findings

    def _offences(
        self, request: Request, failed: int, bindings: Bindings, paths: list[Path | None], item: Path
    ) -> list[Offence] | None:
        """The offences of the conjunct at `failed`, and of the later ones that fail if the check stopped there."""
        conjuncts = self._parsed.conjuncts
        spots = [*self._spots(request, failed, bindings, paths)]
        for index in range(0 if request.partial else failed + 1, len(conjuncts)):
            try:
                holds = truth(self._parsed.evaluator.value(request, conjuncts[index].node, bindings))
            except DATA_ERRORS:
                holds = False
            if isinstance(holds, Unknown):
                raise UnknownError(format_path(holds.path) or "a value", holds.hint)
            if not holds and index > failed:
                spots += self._spots(request, index, bindings, paths)
        if not all(path for path, _ in spots):
            return None
        return [each for path, value in spots for each in self._offender(request, bindings, paths, item, path, value)]

    def _spots(
        self, request: Request, index: int, bindings: Bindings, paths: list[Path | None]
    ) -> Iterator[tuple[Path, JSON]]:
        """The path and the value of each field for which a conjunct is blamed. The path is empty if there is none."""
        details = self._details[index]
        values = self._parsed.evaluator.values(request, details.parts[:-2], bindings)
        if details.offenders:
            blank, items = Finding(self._rule, "fail", self._rule.action, ""), values[details.offenders_slot]
            if each := _one_for_each(request, blank, details.offenders, items, paths, details.offenders_private):
                yield from ((one.path, one.value) for one in each)
                return
        if not details.suspects:
            yield (), None
            return
        suspect = _first_set(details.suspects, values)
        path, value = suspect.locate(request, bindings, paths, values)
        yield path, REDACTED if suspect.is_key or (type(value) is Unknown and not request.partial) else value

    def _offender(
        self, request: Request, bindings: Bindings, paths: list[Path | None], item: Path, path: Path, value: JSON
    ) -> list[Offence]:
        asked = {
            loop.name: bound
            for loop, bound in zip(self._parsed.loops, bindings, strict=True)
            if type(bound) is str and bound not in path and self._parsed.is_constant(loop)
        }
        return [offence_at(request, item, path, value, filter(None, paths), asked)]

    def unknown(self, request: Request, index: int, bindings: Bindings, unknown: Unknown) -> Finding:
        """The finding for a conjunct that `unknown` leaves open. It says what is known of the first suspect."""
        parsed, details = self._parsed, self._details[index]
        if len(bindings) < len(parsed.loops):
            return unknown_finding(self._rule, unknown)
        paths, item = locate_bindings(request, parsed.loops, bindings, details)
        name = next((each["name"] for each in bindings if type(each) is dict and type(each.get("name")) is str), None)
        known = f'{parsed.loops[0].name} "{name}": ' if name else ""
        if details.suspects and (suspect := details.suspects[0]).field.exact:
            values = parsed.evaluator.values(request, details.parts[: 1 + len(suspect.step_slots)], bindings)
            path, value = suspect.locate(request, bindings, paths, values)
            if path and not find_unknown(value):
                found = Finding(self._rule, "fail", "Audit", "", path, value).found
                known += f"{format_path(path[len(item) :] if path[: len(item)] == item else path)} is {found}, and "
        finding = unknown_finding(self._rule, unknown, known)
        finding.bindings = bindings
        # The unknown may be the offence of another container, which an exception for this one must not cover.
        loops = zip(parsed.loops, bindings, strict=True)
        any_item = any(type(value) is Unknown and loop.parent is None for loop, value in loops)
        if not any_item and not any(conjunct.offenders for conjunct in parsed.conjuncts):
            finding.item = item
        return finding

    def explain(self, request: Request, finding: Finding) -> list[tuple[str, str]]:
        """For `--explain`, the text and the value of each part of the assertion, on a finding's loop items."""
        if finding.bindings is None:
            return []
        parts = {unparse(node): node for node in subexpressions(self._parsed.assertion.tree)}
        return [(text, self._shown(request, node, finding.bindings)) for text, node in parts.items()]

    def _shown(self, request: Request, node: Node, bindings: Bindings) -> str:
        try:
            value = self._parsed.evaluator.value(request, node, bindings)
        except Exception as error:
            return f"error: {describe_error(error)}"
        if type(value) not in (bool, type(None)) and may_show_env(self._parsed, node):
            return REDACTED
        return "unknown" if type(value) is Unknown else show(value)


def _innermost(paths: Sequence[Path | None]) -> Path:
    return next(filter(None, reversed(paths)), ())


def _first_set(suspects: list[_Suspect], values: Sequence[JSON]) -> _Suspect:
    """The first suspect that has a value, or else the first."""
    for suspect in suspects:
        if (value := values[suspect.slot]) is not None and type(value) is not Unknown:
            return suspect
    return suspects[0]


def _one_for_each(
    request: Request, finding: Finding, offenders: Offenders, items: JSON, paths: list[Path | None], private: bool
) -> list[Finding]:
    """A copy of `finding` for each item of a list that had to be empty. Empty if an item cannot be located."""
    if type(items) is not list:
        return []
    request.spend(FINDING_STEPS * len(items))
    located = offenders.locator.locate_each(request, items, _innermost(paths))
    if located is None:
        return []
    findings = []
    for item, path in zip(items, located, strict=True):
        if type(item) is Unknown:
            findings.append(unknown_finding(finding.rule, item))
        else:
            value = item["value"] if offenders.locator.entries and type(item) is dict else item
            about = main_item(request, [*paths, path])
            findings.append(structs.replace(finding, path=path, value=REDACTED if private else value, item=about))
    return findings
