"""One pass over stored objects, from a cluster or a dump, by one policy set or by two that are compared."""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Final

from msgspec import Struct

from webhook.audit.every_container import add_later_containers
from webhook.audit.owners import BETWEEN, DEPENDENTS, Key, Owner, controller_of, is_history, text
from webhook.audit.tally import Tally, Top
from webhook.audit.verdicts import Verdicts
from webhook.data import Object
from webhook.engine.decide import decide
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request, Target
from webhook.engine.rule import KindPattern, Rule
from webhook.engine.world import World
from webhook.kube.glob import compile_globs, has_wildcard
from webhook.kube.kinds import KIND_OF
from webhook.manifests.defaults import UID
from webhook.reports.audit_result import Audit, Gap
from webhook.reports.policy_reports import FLAVOURS
from webhook.server.live.webhook_rules import NOISE

#: Only a policy that names these audits them. The webhook is not sent the noise for a wildcard either, and reports
#: about reports would never end.
_ONLY_BY_NAME: Final = frozenset(
    {(each[0], KIND_OF[each]) for each in NOISE}
    | {(flavour.group, flavour.kind_in(place)) for flavour in FLAVOURS.values() for place in ("", "any")}
)
_FIELDS: Final[Object] = {"uid": UID, "dryRun": False}


class Namespaces:
    """The part of a cluster to audit."""

    def __init__(self, only: Collection[str] = (), excluded: Collection[str] = ()) -> None:
        self.only = sorted(set(only))
        self._globs = sorted(set(excluded))
        self._excluded = compile_globs(excluded)

    def describe(self, source: str) -> str:
        parts = (("namespaces", self.only), ("without", self._globs))
        return "; ".join([source, *(f"{word} {', '.join(names)}" for word, names in parts if names)])

    def __contains__(self, name: str) -> bool:
        """The name is empty for a cluster-scoped object."""
        return (not self.only or name in self.only) and not (name and self._excluded(name))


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
    auditable: tuple[Rule, ...]
    tally: Tally


class Scan:
    """`observe`, given to write exceptions, is shown every object, with its controller if it is a dependent."""

    def __init__(
        self,
        policy_sets: Sequence[PolicySet],
        namespaces: Namespaces,
        observe: Callable[[Key, Object, Owner | None], object] | None = None,
    ) -> None:
        self.sides = [
            Side(each, tuple(rule for rule in each.rules if not why_not_auditable(rule)), Tally())
            for each in policy_sets
        ]
        self.namespaces = namespaces
        self.observe = observe
        self.parents: dict[Key, Owner] = {}
        self.gaps: list[Gap] = []
        #: The group and kind of what could not be listed to the end.
        self.unlisted: set[tuple[str, str]] = set()
        #: The namespaces in which an object was seen.
        self.occupied: set[str] = set()
        self.verdicts = Verdicts()

    @property
    def rules(self) -> Iterator[Rule]:
        return (rule for side in self.sides for rule in side.auditable)

    def finish(self, subject: str, time: float) -> list[Audit]:
        """One for each policy set."""
        audits = []
        for side in self.sides:
            audit = side.tally.finish(self.parents, side.policies.rules, subject, time)
            reasons = ((rule, why_not_auditable(rule)) for rule in side.policies.rules)
            audit.gaps = [*self.gaps, *(rule_gap(rule, reason) for rule, reason in reasons if reason)]
            audits.append(audit)
        return audits


def rule_gap(rule: Rule, reason: str) -> Gap:
    return Gap("rule", f"{rule.policy.name}/{rule.name}", reason)


class Kind:
    """Judges the objects of one kind in one version, by the rules that match it and are not `taken`."""

    def __init__(self, scan: Scan, target: Target, taken: Collection[Rule] = ()) -> None:
        self.target = target
        self.api_version = f"{target.group}/{target.version}".lstrip("/")
        self.group_kind = target.group, target.kind
        self._scan = scan
        self._dependent = self.group_kind in DEPENDENTS
        self._work = []
        for side in scan.sides:
            if rules := [rule for rule in side.auditable if rule not in taken and self._matches(rule)]:
                policies = PolicySet(rules, side.policies.exemptions)
                self._work.append((policies, policies.plan(target), side.tally))
        self.plans = [plan for _, plan, _ in self._work]

    def _matches(self, rule: Rule) -> bool:
        kinds = [kind for kind in rule.scope.kinds if kind.matches(self.target)]
        return any(not has_wildcard(kind.kind) for kind in kinds) if self.group_kind in _ONLY_BY_NAME else bool(kinds)

    def key(self, obj: Object) -> Key | None:
        """None if the object is outside the namespaces that are audited."""
        metadata = obj["metadata"]
        namespace = sys.intern(text(metadata.get("namespace")))
        name = text(metadata.get("name")) or text(metadata.get("generateName"))
        place = name if self.group_kind == ("", "Namespace") else namespace
        return (*self.group_kind, namespace, name) if place in self._scan.namespaces else None

    def judge(self, key: Key, obj: Object, world: World, file: str = "", line: Callable[[], int] = int) -> None:
        """Judges it as if it were being created. If the world raises `Pending`, nothing has been counted."""
        scan, metadata = self._scan, obj["metadata"]
        namespace, name = (key[3], key[3]) if self.group_kind == ("", "Namespace") else key[2:]
        verdicts = []
        for policies, plan, _ in self._work:
            request = Request(self.target, obj, None, namespace, name, world, _FIELDS)
            decision = decide(policies, request, plan)
            if scan.observe:
                add_later_containers(decision, policies, request)
            verdicts.append(scan.verdicts.of(decision))
        scan.occupied.add(namespace)
        owner = controller_of(metadata, key[2]) if self._dependent else None
        if owner:
            owner = scan.verdicts.share(owner)
            if self.group_kind in BETWEEN:
                scan.parents[key] = owner
        if scan.observe:
            scan.observe(key, obj, owner)
        for (_, _, tally), verdict in zip(self._work, verdicts, strict=True):
            if verdict is None:
                continue
            at = line() if verdict.facts else 0
            if owner:
                tally.add_member(owner, key, is_history(key[1], obj), verdict, file, at)
            else:
                tally.add_top(key, Top(self.api_version, text(metadata.get("uid")), file, at, (verdict,)))
