"""The state of one pass over stored objects, by one policy set or by two that are compared."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from webhook.audit.model import Audit, Gap
from webhook.audit.scan.digests import Digests
from webhook.audit.scan.grouping import Grouping
from webhook.audit.scan.namespaces import Namespaces
from webhook.audit.scan.next_pods import POD, NextPods
from webhook.audit.scan.owners import Key, Owner
from webhook.base.data import Object
from webhook.engine.lookups import Source
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import KindPattern, Rule

#: Is told what is being read, how many objects of it are done, and how many it has (0 if that is not known).
OnProgress: TypeAlias = Callable[[str, int, int], object]


def stored_kinds(rule: Rule) -> list[KindPattern]:
    """The kinds that a rule matches as whole, stored objects."""
    return [kind for kind in rule.scope.kinds if not kind.subresource.strip("*")]


def why_not_auditable(rule: Rule) -> str:
    """Why stored objects are not enough to run a rule. Empty if they are."""
    if rule.needs_live_request:
        return f"{rule.needs_live_request}, so it needs a live request"
    if not stored_kinds(rule):
        return "matches only subresources, which are not stored"
    if "CREATE" not in rule.scope.operations:
        return f"matches only {' and '.join(sorted(rule.scope.operations))}, so it needs a live request"
    return ""


class Side:
    """One policy set of a scan, and what it has found."""

    def __init__(self, policies: PolicySet) -> None:
        self.policies = policies
        # Of two exceptions for one finding, the one that lasts longer counts as in use.
        exceptions = sorted(policies.exceptions, key=lambda each: -(each.expires or math.inf))
        self.auditable = PolicySet((rule for rule in policies.rules if not why_not_auditable(rule)), exceptions)
        self.grouping = Grouping()


class Scan:
    """What a pass has learnt so far. A source adds objects to it through a `KindScan` for each kind.

    `observe` is called with every object, and its controller if it has one. Writing exceptions needs that.
    """

    def __init__(
        self,
        policy_sets: Sequence[PolicySet],
        namespaces: Namespaces,
        observe: Callable[[Key, Object, Owner | None], object] | None = None,
    ) -> None:
        self.sides = [Side(each) for each in policy_sets]
        self.namespaces = namespaces
        self.observe = observe
        self.digests = Digests()
        self.gaps: list[Gap] = []
        #: The controller of each ReplicaSet, Job and ReplicationController that has one.
        self.parents: dict[Key, Owner] = {}
        #: The group and kind of each list that could not be read to its end.
        self.unlisted: set[tuple[str, str]] = set()
        #: The namespaces in which an object was seen.
        self.occupied: set[str] = set()
        #: The controllers that were seen to have a dependent which is not history.
        self.running: set[Key] = set()
        #: By exception, the controllers whose pods it matches, although their templates lack its containers.
        self.for_injected: dict[str, set[Key]] = {}

    def begin(self, saw_all: Callable[[KindPattern], bool], fetch: Callable[[Source], Iterable[Object]]) -> None:
        """The source calls this first.

        `saw_all` says, once the scan is over, whether the source had every object of a kind. `fetch` gives the objects
        from which a new pod gets its defaults, such as LimitRanges.
        """
        self.saw_all = saw_all
        self.next_pods = NextPods({path for side in self.sides for path in side.auditable.plan(POD).reads()}, fetch)

    @property
    def rules(self) -> Iterator[Rule]:
        return (rule for side in self.sides for rule in side.auditable.rules)

    def finish(self, subject: str, time: float) -> list[Audit]:
        """An audit for each policy set."""
        audits = []
        for side in self.sides:
            audit = side.grouping.finish(self.parents, self.running, side.policies.rules, subject, time)
            reasons = ((rule, why_not_auditable(rule)) for rule in side.policies.rules)
            audit.gaps = [*self.gaps, *(Gap("rule", rule.full_name, reason) for rule, reason in reasons if reason)]
            audits.append(audit)
        return audits
