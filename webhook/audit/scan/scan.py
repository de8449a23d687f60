"""One pass over stored objects: the rules that it can run, of one policy set or two, and what it has learnt so far."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from webhook.audit.scan.digests import Digests
from webhook.audit.scan.grouping import Grouping
from webhook.audit.scan.images import Images
from webhook.audit.scan.lineage import Lineage
from webhook.audit.scan.namespaces import Namespaces
from webhook.audit.scan.next_pods import (
    POD,
    NextPods,
)
from webhook.audit.scan.owners import Key, Owner
from webhook.base.data import Object
from webhook.engine.lookups import Source
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import Rule
from webhook.engine.target import KindPattern
from webhook.reports.model import Gap

if TYPE_CHECKING:
    from webhook.registry.lookups.background import BackgroundImages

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
    """The rules of one policy set that an audit can run, and what they have found."""

    def __init__(self, policies: PolicySet, mutates: bool) -> None:
        # Of two exceptions for one finding, the one that lasts longer counts as in use.
        exceptions = sorted(policies.exceptions, key=lambda each: -(each.expires or math.inf))
        rules = (rule for rule in policies.rules if not why_not_auditable(rule))
        mutators = (each for each in policies.mutators if mutates and each.admission and not why_not_auditable(each))
        self.auditable = PolicySet(rules, exceptions, mutators=mutators)
        #: The rules whose changes to objects are predicted.
        self.mutating = self.auditable.mutating if mutates else PolicySet(())
        self.grouping = Grouping()


class Scan:
    """What one pass has learnt so far. A source adds objects to it through a `KindScan` for each kind."""

    def __init__(
        self, policy_sets: Sequence[PolicySet], namespaces: Namespaces, lineage: Lineage | None, mutates: bool = True
    ) -> None:
        self.sides = [Side(each, mutates) for each in policy_sets]
        self.rules = [rule for side in self.sides for rule in side.auditable.every_rule]
        self.mutates = mutates
        self.namespaces = namespaces
        self.lineage = lineage
        self.images: Images | None = None
        #: With `--registry`, what rules ask about images.
        self.registries: BackgroundImages | None = None
        #: Some exception is for certain containers, so the next pod of every idle controller must be looked at.
        entries = (entry for one in policy_sets for each in one.exceptions for entry in each.entries)
        self.excepts_containers = any(entry.containers or entry.images for entry in entries)
        self.digests = Digests(for_exceptions=lineage is not None)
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
        """A source calls this first. `saw_all` tells if it has a kind in full, and `fetch` lists a kind's objects."""
        self.saw_all = saw_all
        reads = {path for side in self.sides for path in side.auditable.plan(POD).reads()}
        reads |= {path for side in self.sides for path in side.mutating.plan(POD).reads()}
        kinds = {kind for side in self.sides for kind in side.auditable.pod_sources}
        self.next_pods = NextPods(reads, kinds, fetch)
