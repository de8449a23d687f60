"""Turns a decision, which holds on to parts of its object, into a small digest that equal objects share."""

from collections.abc import Hashable
from typing import Any, Final, Literal, TypeAlias, TypeVar

from msgspec import Struct, structs

from webhook.audit.model import AuditFinding, Family
from webhook.audit.scan.narrowing import described
from webhook.base.data import Path, format_path
from webhook.base.memo import BoundedCache, memoize
from webhook.engine.decide import Decision
from webhook.engine.plan import Plan
from webhook.engine.rule import Finding, Rule

_T = TypeVar("_T", bound=Hashable)
#: The rules of a plan that did not pass, each with what it did instead.
_NotPassed: TypeAlias = tuple[tuple[Rule, Literal["found", "skipped", "did not apply"]], ...]

_MAX_SHARED: Final = 50_000


class RuleResults(Struct, frozen=True, cache_hash=True):
    """The rules that applied to an object: those that passed, that a condition skipped, and that found something."""

    passed: frozenset[Family]
    skipped: frozenset[Family]
    found: frozenset[Family]

    @property
    def applied(self) -> frozenset[Family]:
        return self.passed | self.skipped | self.found


class Digest(Struct, frozen=True, cache_hash=True, gc=False):
    """All that an audit keeps of one decision."""

    findings: tuple[AuditFinding, ...]
    rules: RuleResults


def family(rule: Rule) -> Family:
    return rule.policy.name, rule.derived_from or rule.name


class Digests:
    """Makes the digests of one scan, and keeps one copy of each digest, finding and text that recurs."""

    def __init__(self, for_exceptions: bool = False) -> None:
        self._for_exceptions = for_exceptions
        self._shared: BoundedCache[Any, Any] = BoundedCache(_MAX_SHARED)
        self._without_findings = memoize(_without_findings)
        self._family = memoize(family)
        self._pod_field = memoize(_pod_field)

    def of(self, decision: Decision) -> Digest | None:
        """The digest of a decision, or None if no rule applied."""
        findings: list[AuditFinding] = []
        not_passed = []
        for rule, found in decision.by_rule.items():
            kept = [self._finding(each, decision.plan) for each in found if each.result != "skip" or each.exception]
            findings += kept
            not_passed.append((rule, "found" if kept else "skipped" if found else "did not apply"))
        digest = self._without_findings((decision.plan, tuple(not_passed)))
        if not (findings and digest):
            return digest
        findings.sort(key=lambda finding: (finding.policy, finding.rule))
        return self.share(Digest(tuple(findings), digest.rules))

    def share(self, value: _T) -> _T:
        """A recent value that is equal to this one, or else this one."""
        shared: _T = self._shared.get(value) or self._shared.keep(value, value)
        return shared

    def _finding(self, finding: Finding, plan: Plan) -> AuditFinding:
        new = AuditFinding.of(
            finding,
            compiled_rule=finding.rule,
            family=self._family(finding.rule),
            pod_field=self._pod_field((finding.path, plan.pod_path or ())),
            ephemeral=plan.pod_path == () and (finding.item or finding.path)[:2] == ("spec", "ephemeralContainers"),
            about_one=bool(finding.item),
            exceptions=finding.exceptions,
            mended=finding.mended,
            offences=described(finding) if self._for_exceptions else (),
        )
        if new not in self._shared:
            # Findings that differ, say in the image found, still have most of their texts in common.
            texts = {name: self.share(getattr(new, name)) for name in ("message", "found", "fix", "container")}
            new = structs.replace(new, **texts)
        return self.share(new)


def _without_findings(key: tuple[Plan, _NotPassed]) -> Digest | None:
    plan, not_passed = key
    states = dict.fromkeys(plan.rules, "passed") | dict(not_passed)

    def families(wanted: str) -> frozenset[Family]:
        return frozenset(family(rule) for rule, state in states.items() if state == wanted)

    rules = RuleResults(families("passed"), families("skipped"), families("found"))
    return Digest((), rules) if rules.applied else None


def _pod_field(key: tuple[Path, Path]) -> str:
    """A field from the top of its pod. List positions are left out, because an injected sidecar shifts them."""
    path, pod_path = key
    inner = path[len(pod_path) :] if path[: len(pod_path)] == pod_path else path
    return format_path(tuple(step for step in inner if type(step) is not int))
