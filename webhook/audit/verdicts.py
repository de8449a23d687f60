"""From a decision, which holds parts of its object, to a small digest that equal objects share."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Final, TypeVar

from msgspec import Struct

from webhook.audit.model import AuditFinding, Family
from webhook.base.data import Path, format_path
from webhook.engine.decide import Decision
from webhook.engine.finding import Finding
from webhook.engine.policy_set import Plan
from webhook.engine.rule import Rule

_T = TypeVar("_T", bound=Hashable)
_MAX_SHARED: Final = 50_000
_DERIVED: Final = ("autogen-cronjob-", "autogen-")
#: What is left of a rule's name in the longest derived one.
_STEM: Final = 63 - len(_DERIVED[0])


class RuleResults(Struct, frozen=True, cache_hash=True):
    """Which rules applied, by how they came out."""

    passed: frozenset[Family]
    skipped: frozenset[Family]
    found: frozenset[Family]


class Digest(Struct, frozen=True, cache_hash=True, gc=False):
    findings: tuple[AuditFinding, ...]
    coverage: RuleResults


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in _DERIVED if name.startswith(prefix)), name)[:_STEM]


def family(rule: Rule) -> Family:
    return rule.policy.name, _stem(rule.name)


class Digests:
    def __init__(self) -> None:
        self._shared: dict[Any, Any] = {}
        self._without_findings: dict[tuple[Plan, tuple[int, ...]], Digest | None] = {}
        self._spot = lru_cache(maxsize=4096)(_spot)

    def of(self, decision: Decision) -> Digest | None:
        """None if no rule applied."""
        plan, by_rule = decision.plan, decision.by_rule
        findings: list[AuditFinding] = []
        # For each rule: 0 passed, 1 did not apply, 2 was skipped by a condition, 3 found something.
        states = []
        for rule in plan.rules if by_rule else ():
            found = by_rule.get(rule)
            if not found:
                states.append(0 if found is None else 1)
                continue
            kept = [self._fact(each, plan) for each in found if each.result != "skip" or each.exception]
            states.append(3 if kept else 2)
            findings += kept
        key = plan, tuple(states)
        if key not in self._without_findings:
            rules = list(zip(plan.rules, states or [0] * len(plan.rules), strict=True))
            sets = [frozenset(family(rule) for rule, state in rules if state == wanted) for wanted in (0, 2, 3)]
            self._without_findings[key] = Digest((), RuleResults(*sets)) if any(sets) else None
        digest = self._without_findings[key]
        if not findings or digest is None:
            return digest
        findings.sort(key=lambda finding: (finding.policy, finding.rule))
        return self.share(Digest(tuple(findings), digest.coverage))

    def share(self, value: _T) -> _T:
        """An equal value that is already in memory, if there is a recent one."""
        if len(self._shared) > _MAX_SHARED:
            self._shared.clear()
        found: _T = self._shared.setdefault(value, value)
        return found

    def _fact(self, finding: Finding, plan: Plan) -> AuditFinding:
        return self.share(
            AuditFinding.of(
                finding,
                compiled_rule=finding.rule,
                family=family(finding.rule),
                pod_field=self._spot(finding.path, plan.pod_path or ())[1],
                ephemeral=plan.pod_path == () and (finding.item or finding.path)[:2] == ("spec", "ephemeralContainers"),
                about_one=finding.is_about_one,
            )
        )


def _spot(path: Path, pod_path: Path) -> tuple[str, str]:
    """The field, and the same without the way to the pod and without positions, which an injected sidecar shifts."""
    inner = path[len(pod_path) :] if path[: len(pod_path)] == pod_path else path
    return format_path(path), format_path(tuple(step for step in inner if type(step) is not int))
