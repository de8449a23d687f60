"""One pass over stored objects, from a cluster or a dump, by one policy set or by two that are compared."""

import math
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Final, TypeAlias

from msgspec import Struct, structs

from webhook.audit.dependents import (
    INTERMEDIATE,
    POD,
    for_other_containers,
    may_differ_from_running,
    next_dependents,
    pod_defaults,
)
from webhook.audit.every_container import add_later_containers
from webhook.audit.grouping import Grouping, Top
from webhook.audit.model import Audit, Gap
from webhook.audit.namespaces import Namespaces
from webhook.audit.output.policy_reports import FLAVOURS
from webhook.audit.owners import BETWEEN, DEPENDENTS, Key, Owner, controller_of, is_history, text
from webhook.audit.verdicts import Digest, Digests
from webhook.base.data import Object
from webhook.engine.decide import decide
from webhook.engine.lookups import Lookups, Source, UnknownError
from webhook.engine.policy_set import Plan, PolicySet, pod_path_of
from webhook.engine.request import Request, Target
from webhook.engine.rule import KindPattern, Rule
from webhook.kube.glob import has_wildcard
from webhook.manifests.simulate.defaults import UID
from webhook.manifests.simulate.lookups import OfflineLookups

#: Only a policy that names these audits them, or reports about reports would never end.
_REPORTS: Final = frozenset((each.group, each.kind_in(place)) for each in FLAVOURS.values() for place in ("", "any"))
_FIELDS: Final[Object] = {"uid": UID, "dryRun": False}
#: From an object and a version, to the object in that version. Raises `UnknownError`.
Convert: TypeAlias = Callable[[Object, str], Object]


def plain_kinds(rule: Rule) -> list[KindPattern]:
    """The kinds that a rule matches as whole, stored objects."""
    return [kind for kind in rule.scope.kinds if not kind.subresource.strip("*")]


def why_not_auditable(rule: Rule) -> str:
    if rule.needs_live_request:
        return f"{rule.needs_live_request}, so it needs a live request"
    if not plain_kinds(rule):
        return "matches only subresources, which are not stored"
    if "CREATE" not in rule.scope.operations:
        return f"matches only {' and '.join(sorted(rule.scope.operations))}, so it needs a live request"
    return ""


class Side(Struct):
    """One policy set, and what it has found."""

    policies: PolicySet
    #: Without the rules that need a live request.
    auditable: PolicySet
    grouping: Grouping

    @classmethod
    def of(cls, policies: PolicySet) -> "Side":
        # Of two exceptions for one finding, the one that lasts longer is the one in use.
        exceptions = sorted(policies.exceptions, key=lambda each: -(each.expires or math.inf))
        rules = (rule for rule in policies.rules if not why_not_auditable(rule))
        return cls(policies, PolicySet(rules, exceptions), Grouping())


class Scan:
    """`observe`, given to write exceptions, is shown every object, with its controller if it is a dependent."""

    def __init__(
        self,
        policy_sets: Sequence[PolicySet],
        namespaces: Namespaces,
        observe: Callable[[Key, Object, Owner | None], object] | None = None,
    ) -> None:
        self.sides = [Side.of(each) for each in policy_sets]
        self.namespaces = namespaces
        self.observe = observe
        self.parents: dict[Key, Owner] = {}
        self.gaps: list[Gap] = []
        #: The group and kind of what could not be listed to the end.
        self.unlisted: set[tuple[str, str]] = set()
        #: The namespaces in which an object was seen.
        self.occupied: set[str] = set()
        #: The controllers that were seen to have a dependent which is not history.
        self.running: set[Key] = set()
        #: By exception, the controllers whose pods it matches, although their templates lack its containers.
        self.for_injected: dict[str, set[Key]] = {}
        #: Whether the source had every object of a kind. It and `defaults` are set by the source.
        self.saw_all: Callable[[KindPattern], bool] = lambda kind: False
        self.defaults = OfflineLookups()
        self.digests = Digests()

    def take_defaults_from(self, fetch: Callable[[Source], Iterable[Object]]) -> None:
        """Say where the objects are that give a predicted pod its defaults."""
        self.defaults = pod_defaults({path for side in self.sides for path in side.auditable.plan(POD).reads()}, fetch)

    @property
    def rules(self) -> Iterator[Rule]:
        return (rule for side in self.sides for rule in side.auditable.rules)

    def finish(self, subject: str, time: float) -> list[Audit]:
        """One for each policy set."""
        audits = []
        for side in self.sides:
            audit = side.grouping.finish(self.parents, self.running, side.policies.rules, subject, time)
            reasons = ((rule, why_not_auditable(rule)) for rule in side.policies.rules)
            audit.gaps = [*self.gaps, *(rule_gap(rule, reason) for rule, reason in reasons if reason)]
            audits.append(audit)
        return audits


def rule_gap(rule: Rule, reason: str) -> Gap:
    return Gap("rule", f"{rule.policy.name}/{rule.name}", reason)


class Kind:
    """Judges the objects of one kind that come in one version, by the rules that match it and are not `taken`.

    With `convert`, the rules that read another version are judged too. Otherwise they are left to that version's list.
    """

    def __init__(
        self, scan: Scan, target: Target, taken: Collection[Rule] = (), convert: Convert | None = None
    ) -> None:
        self.target = target
        self.api_version = structs.replace(target, version=target.preferred or target.version).api_version
        self.group_kind = target.group, target.kind
        self._scan, self._convert = scan, convert
        self._dependent = self.group_kind in DEPENDENTS
        self._work: list[tuple[Side, Plan]] = []
        #: Each rule that is left to another version, with that version.
        self.left: dict[Rule, str] = {}
        for side in scan.sides:
            rules = [rule for rule in side.auditable.rules if rule not in taken and self._matches(rule)]
            for version, plan in PolicySet(rules).plans(target).items() if rules else ():
                if not (convert or version == target.version):
                    self.left |= dict.fromkeys(plan.rules, version)
                elif plan.rules:
                    self._work.append((side, plan))
        self.plans = [plan for _, plan in self._work]
        custom = (each for rule in scan.rules for each in rule.pod_paths)
        makes = (POD, INTERMEDIATE.get(self.group_kind, POD))
        is_ruled = any(rule.scope.selects(made) for rule in scan.rules for made in makes)
        predicts = is_ruled and (convert or target.preferred == target.version)
        #: Where it has its pod template, if it is a controller and some rule is about what it makes.
        self.template_path = pod_path_of(target, custom) if predicts else None

    def _matches(self, rule: Rule) -> bool:
        kinds = [kind for kind in rule.scope.kinds if kind.matches(self.target)]
        return any(not has_wildcard(kind.kind) for kind in kinds) if self.group_kind in _REPORTS else bool(kinds)

    def key(self, obj: Object) -> Key | None:
        """None if the object is outside the part of the cluster that is audited."""
        metadata = obj["metadata"]
        namespace = sys.intern(text(metadata.get("namespace")))
        name = text(metadata.get("name")) or text(metadata.get("generateName"))
        if not namespace and self._scan.namespaces.is_release_object(self.target, name):
            return None
        place = name if self.target.is_namespace else namespace
        return (*self.group_kind, namespace, name) if place in self._scan.namespaces else None

    def judge(self, key: Key, obj: Object, lookups: Lookups, file: str = "", line: Callable[[], int] = int) -> None:
        """Judges it as if it were being created. If the lookups raises `Pending`, nothing has been counted."""
        scan, metadata = self._scan, obj["metadata"]
        namespace, name = (key[3], key[3]) if self.target.is_namespace else key[2:]
        owner = controller_of(metadata, key[2]) if self._dependent else None
        history = owner is not None and is_history(key[1], obj)
        digests = [
            (side, self._digest(side, *self._in_version(plan, obj), namespace, name, lookups))
            for side, plan in self._work
        ]
        predicted = list(self._predict(key, obj, lookups)) if self.template_path and not history else []
        scan.occupied.add(namespace)
        if owner:
            owner = scan.digests.share(owner)
            if self.group_kind in BETWEEN:
                scan.parents[key] = owner
            if not history:
                scan.running.add(owner.key)
        if scan.observe:
            scan.observe(key, obj, owner)
        uid = text(metadata.get("uid"))
        for side, digest in digests:
            if digest is None:
                continue
            at = line() if digest.findings else 0
            if owner:
                side.grouping.add_member(owner, key, history, digest, file, at)
            else:
                side.grouping.add_top(key, Top(self.api_version, uid, file, at, (digest,)))
        for side, kind, digest in predicted:
            at, always = line() if digest.findings else 0, may_differ_from_running(obj)
            side.grouping.add_predicted(Owner(key, self.api_version, uid), kind, always, digest, file, at)

    def _in_version(self, plan: Plan, obj: Object) -> tuple[Plan, Object]:
        """The object as the plan's rules read it. If it cannot be converted, a plan that finds them `unknown`."""
        if plan.target.version == self.target.version:
            return plan, obj
        assert self._convert
        try:
            return plan, self._convert(obj, plan.target.version)
        except UnknownError:
            return _unconverted(plan, self.target), obj

    def _digest(
        self, side: Side, plan: Plan, obj: Object, namespace: str, name: str, lookups: Lookups
    ) -> Digest | None:
        request = Request(plan.target, obj, None, namespace, name, lookups, _FIELDS)
        decision = decide(side.auditable, request, plan)
        if self._scan.observe:
            add_later_containers(decision, side.auditable, request)
        return self._scan.digests.of(decision)

    def _predict(self, key: Key, obj: Object, lookups: Lookups) -> Iterator[tuple[Side, str, Digest]]:
        """The digests on what a controller would make next, unless what it has made already shows that."""
        scan, namespace = self._scan, key[2]
        if key in scan.running and not may_differ_from_running(obj):
            return
        path = self.template_path or ()
        for target, made in next_dependents(obj, self.target, path, namespace, scan.defaults, lookups.now()):
            name = text(made["metadata"].get("name"))
            for side in scan.sides:
                plan = side.auditable.plan(target)
                if digest := self._digest(side, plan, made, namespace, name, lookups):
                    yield side, target.kind, digest
                if target is POD and side.auditable.exceptions:
                    request = Request(target, made, None, namespace, name, lookups, _FIELDS)
                    for exception in for_other_containers(side.auditable, request):
                        scan.for_injected.setdefault(exception, set()).add(key)


@lru_cache(maxsize=256)
def _unconverted(plan: Plan, target: Target) -> Plan:
    return PolicySet(plan.rules).plan(target)
