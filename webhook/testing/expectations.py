"""Compares a decision with what a case expects. A rule that the case does not name must not fail, err or be unknown."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Final

from webhook.base.text import count, printable, suggest
from webhook.documents.place import Place
from webhook.engine.decide import Decision
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Finding, Rule
from webhook.testing.model import CaseOutcome, Expectation

_OBJECTIONS: Final[tuple[CaseOutcome, ...]] = ("fail", "error", "unknown")
_MAX_SHOWN: Final = 10


def _named(name: str, policies: PolicySet, place: Place) -> list[Rule]:
    """The rules that a key of `expect` means: RULE, POLICY/RULE, or all the rules of POLICY."""
    if len(namesakes := policies.by_name.get(name, ())) > 1:
        help = f"write {' or '.join(rule.full_name for rule in namesakes[:3])}"
        raise place.error(f'several policies have a rule "{name}"', help, key=True)
    if rules := policies.find(name):
        return rules
    known = {*(policies.by_name if "/" in name else (rule.name for rule in policies.every_rule)), *policies.by_policy}
    raise place.error(f'no rule or policy of this test is named "{name}"', suggest(name, known), key=True)


class Expected:
    """A case's `expect`. Raises `InputError` for a name that no rule has, and for details that no finding can have."""

    def __init__(
        self, expect: CaseOutcome | Mapping[str, CaseOutcome | Expectation], policies: PolicySet, place: Place
    ) -> None:
        #: Each has the label for its failures, some rules, and what is expected of them together.
        self._parts: list[tuple[str, Sequence[Rule], Expectation]] = []
        if isinstance(expect, str):
            self._parts.append(("", policies.every_rule, Expectation(result=expect)))
            return
        for name, wanted in expect.items():
            expectation = Expectation(result=wanted) if isinstance(wanted, str) else wanted
            if expectation.result in ("pass", "unmatched") and expectation != Expectation(result=expectation.result):
                raise place.at(name).error(f"the result {expectation.result} has no finding to look at", key=True)
            self._parts.append((f"{name}: ", _named(name, policies, place.at(name)), expectation))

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
            elif actual == "fail" and (others := [each for each in findings if each.result in ("error", "unknown")]):
                yield _explained(f"{label}failed as expected, but also got {others[0].result}", others)
        named = {rule for _, rules, _ in self._parts for rule in rules}
        for rule, result in results.items():
            if result in _OBJECTIONS and rule not in named:
                yield _explained(f"{rule.full_name}: not expected to object, got {result}", decision.by_rule[rule])


def _outcome(results: set[str], findings: Sequence[Finding]) -> CaseOutcome:
    """The outcome of several rules together. A pass outweighs a skip for `when`, but not a skip for an exception."""
    excepted = any(finding.exception for finding in findings)
    order: tuple[CaseOutcome, ...] = (*_OBJECTIONS, "skip") if excepted else (*_OBJECTIONS, "pass", "skip")
    return next((outcome for outcome in order if outcome in results), "unmatched")


def _mismatch(expectation: Expectation, findings: list[Finding]) -> str:
    """How findings with the expected result differ from the expected details. Empty if they do not."""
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
        lines.append(f"{finding.result} ({finding.action}): {finding.message}  [{finding.rule.full_name}]")
        if finding.path:
            lines.append(f"  {finding.field}: {finding.found}" if finding.found else f"  {finding.field}")
    if len(findings) > _MAX_SHOWN:
        lines.append(f"and {len(findings) - _MAX_SHOWN:,} more")
    return "\n".join(map(printable, lines))
