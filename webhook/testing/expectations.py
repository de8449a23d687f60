"""Holds a decision against what a case expects. A rule that the case does not name may not object."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from webhook.base.text import count, printable, suggest
from webhook.documents.place import Place
from webhook.engine.decide import Decision
from webhook.engine.finding import Finding
from webhook.engine.rule import Rule
from webhook.testing.model import Expectation, Outcome

_OBJECTIONS: Final[tuple[Outcome, ...]] = ("fail", "error", "unknown")
_MAX_SHOWN: Final = 10


class RuleNames:
    """What a case may call rules: by their name, by policy/rule, or all of a policy's by its name."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.all = list(rules)
        self._policies: dict[str, list[Rule]] = {}
        self._rules: dict[str, list[Rule]] = {}
        for rule in rules:
            policy = rule.policy.name
            for name in {policy, policy.partition("/")[0]}:
                self._policies.setdefault(name, []).append(rule)
            for name in (rule.name, _full_name(rule)):
                self._rules.setdefault(name, []).append(rule)

    def find(self, name: str, place: Place) -> list[Rule]:
        found = self._rules.get(name, [])
        if len(found) > 1:
            help = f"write {' or '.join(map(_full_name, found[:3]))}"
            raise place.error(f'several policies have a rule "{name}"', help, key=True)
        if not found and name not in self._policies:
            known = [*(self._rules if "/" in name else (rule.name for rule in self.all)), *self._policies]
            raise place.error(f'no rule or policy of this test is named "{name}"', suggest(name, {*known}), key=True)
        return found or self._policies[name]


class Expected:
    """Raises `InputError` for a name that no rule has, and for details that no finding could have."""

    def __init__(self, expect: Outcome | Mapping[str, Outcome | Expectation], names: RuleNames, place: Place) -> None:
        self._parts: list[tuple[str, list[Rule], Expectation]] = []
        if isinstance(expect, str):
            self._parts.append(("", names.all, Expectation(result=expect)))
        for name, wanted in () if isinstance(expect, str) else expect.items():
            expectation = Expectation(result=wanted) if isinstance(wanted, str) else wanted
            if expectation.result in ("pass", "unmatched") and expectation != Expectation(result=expectation.result):
                raise place.at(name).error(f"the result {expectation.result} has no finding to look at", key=True)
            self._parts.append((f"{name}: ", names.find(name, place.at(name)), expectation))

    def failures(self, decision: Decision) -> Iterator[str]:
        results = dict(decision.results())
        for label, rules, expectation in self._parts:
            findings = [finding for rule in rules for finding in decision.by_rule.get(rule, ())]
            actual = _outcome({results[rule] for rule in rules if rule in results}, findings)
            if actual != expectation.result:
                why = ["no rule's match takes in this request"] if actual == "unmatched" else []
                yield _explained(f"{label}expected {expectation.result}, got {actual}", findings, *why)
            elif mismatch := _mismatch(expectation, [finding for finding in findings if finding.result == actual]):
                yield _explained(label + mismatch, findings)
            elif actual == "fail" and (unjudged := [each for each in findings if each.result in _OBJECTIONS[1:]]):
                yield _explained(f"{label}failed as expected, but also got {unjudged[0].result}", unjudged)
        named = {rule for _, rules, _ in self._parts for rule in rules}
        for rule, result in results.items():
            if result in _OBJECTIONS and rule not in named:
                yield _explained(f"{_full_name(rule)}: not expected to object, got {result}", decision.by_rule[rule])


def _full_name(rule: Rule) -> str:
    return f"{rule.policy.name}/{rule.name}"


def _outcome(results: set[str], findings: Sequence[Finding]) -> Outcome:
    """Of several rules. A skip for `when` gives way to a pass, but one for an exception does not."""
    excepted = any(finding.exception for finding in findings)
    order: tuple[Outcome, ...] = (*_OBJECTIONS, "skip") if excepted else (*_OBJECTIONS, "pass", "skip")
    return next((outcome for outcome in order if outcome in results), "unmatched")


def _mismatch(expectation: Expectation, findings: list[Finding]) -> str:
    if expectation.count not in (None, len(findings)):
        return f"expected {count(expectation.count or 0, 'finding')}, got {len(findings)}"
    wanted = [
        *([f'"{expectation.message}" in its message'] if expectation.message else []),
        *([f"the field {expectation.path}"] if expectation.path else []),
        *([f"the action {expectation.action}"] if expectation.action else []),
    ]
    fits = any(
        expectation.message in finding.message
        and expectation.path in ("", finding.field)
        and expectation.action in (None, finding.action)
        for finding in findings
    )
    return f"no finding has {' and '.join(wanted)}" if wanted and not fits else ""


def _explained(summary: str, findings: Sequence[Finding], *notes: str) -> str:
    lines = [summary, *notes]
    for finding in findings[:_MAX_SHOWN]:
        lines.append(f"{finding.result} ({finding.action}): {finding.message}  [{_full_name(finding.rule)}]")
        if finding.path:
            lines.append(f"  {finding.field}: {finding.found}" if finding.found else f"  {finding.field}")
    if len(findings) > _MAX_SHOWN:
        lines.append(f"and {len(findings) - _MAX_SHOWN:,} more")
    return "\n".join(map(printable, lines))
