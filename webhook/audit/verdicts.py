"""From a decision, which holds parts of its object, to a small verdict that equal objects share."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, Final, TypeAlias, TypeVar

from msgspec import Struct

from webhook.audit.model import Fact
from webhook.base.data import Path, format_path
from webhook.engine.decide import Decision
from webhook.engine.finding import Finding
from webhook.engine.policy_set import Plan
from webhook.engine.rule import Rule

#: A policy and a rule, the same for a rule on Pods and those that Kyverno derives from it for controllers.
Family: TypeAlias = tuple[str, str]

_T = TypeVar("_T", bound=Hashable)
_MAX_SHARED: Final = 50_000
_DERIVED: Final = ("autogen-cronjob-", "autogen-")
#: What is left of a rule's name in the longest derived one.
_STEM: Final = 63 - len(_DERIVED[0])


class Coverage(Struct, frozen=True, cache_hash=True):
    """Which rules applied, by how they came out."""

    passed: frozenset[Family]
    skipped: frozenset[Family]
    found: frozenset[Family]


class Verdict(Struct, frozen=True, cache_hash=True, gc=False):
    facts: tuple[Fact, ...]
    coverage: Coverage


@lru_cache(maxsize=4096)
def _stem(name: str) -> str:
    return next((name.removeprefix(prefix) for prefix in _DERIVED if name.startswith(prefix)), name)[:_STEM]


def family(rule: Rule) -> Family:
    return rule.policy.name, _stem(rule.name)


class Verdicts:
    def __init__(self) -> None:
        self._shared: dict[Any, Any] = {}
        self._without_facts: dict[tuple[Plan, tuple[int, ...]], Verdict | None] = {}
        self._spot = lru_cache(maxsize=4096)(_spot)

    def of(self, decision: Decision) -> Verdict | None:
        """None if no rule applied."""
        plan, by_rule = decision.plan, decision.by_rule
        facts: list[Fact] = []
        # For each rule: 0 passed, 1 did not apply, 2 was skipped by a condition, 3 found something.
        states = []
        for rule in plan.rules if by_rule else ():
            findings = by_rule.get(rule)
            if not findings:
                states.append(0 if findings is None else 1)
                continue
            kept = [self._fact(each, plan) for each in findings if each.result != "skip" or each.exception]
            states.append(3 if kept else 2)
            facts += kept
        key = plan, tuple(states)
        if key not in self._without_facts:
            rules = list(zip(plan.rules, states or [0] * len(plan.rules), strict=True))
            sets = [frozenset(family(rule) for rule, state in rules if state == wanted) for wanted in (0, 2, 3)]
            self._without_facts[key] = Verdict((), Coverage(*sets)) if any(sets) else None
        verdict = self._without_facts[key]
        if not facts or verdict is None:
            return verdict
        facts.sort(key=lambda fact: (fact.rule.policy.name, fact.rule.name))
        return self.share(Verdict(tuple(facts), verdict.coverage))

    def share(self, value: _T) -> _T:
        """An equal value that is already in memory, if there is a recent one."""
        if len(self._shared) > _MAX_SHARED:
            self._shared.clear()
        found: _T = self._shared.setdefault(value, value)
        return found

    def _fact(self, finding: Finding, plan: Plan) -> Fact:
        share = self.share
        field, spot = self._spot(finding.path, plan.pod_path or ())
        texts = map(share, (finding.found, finding.fix, finding.container))
        ephemeral = plan.pod_path == () and (finding.item or finding.path)[:2] == ("spec", "ephemeralContainers")
        named = (finding.rule, finding.result, finding.action, share(finding.message), field)
        rest = (finding.exception, spot, ephemeral, finding.is_about_one)
        return share(Fact(*named, *texts, *rest))  # type: ignore[call-arg, arg-type]


def _spot(path: Path, pod_path: Path) -> tuple[str, str]:
    """The field, and the same without the way to the pod and without positions, which an injected sidecar shifts."""
    inner = path[len(pod_path) :] if path[: len(pod_path)] == pod_path else path
    return format_path(path), format_path(tuple(step for step in inner if type(step) is not int))
