"""Decides the stored objects of one kind, and the pods that they would make next, and adds the results to a scan."""

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Final, TypeAlias

from msgspec import structs

from webhook.audit.output.policy_reports import FLAVOURS
from webhook.audit.scan.digests import Digest
from webhook.audit.scan.next_pods import (
    INTERMEDIATE,
    POD,
    exceptions_for_other_containers,
    may_differ_from_running,
)
from webhook.audit.scan.owners import BETWEEN, DEPENDENTS, Key, Owner, controller_of, is_history
from webhook.audit.scan.scan import Scan, Side
from webhook.base.data import Object, dig
from webhook.base.memo import memoize
from webhook.engine.decide import decide
from webhook.engine.lookups import Lookups, UnknownError
from webhook.engine.plan import Plan, pod_path_of
from webhook.engine.policy_set import PolicySet
from webhook.engine.request import Request
from webhook.engine.rule import Rule
from webhook.engine.target import Target
from webhook.kube.glob import has_wildcard
from webhook.kube.kinds import stored_group
from webhook.manifests.manifest import Manifest
from webhook.manifests.simulate.conversion import event_in_group
from webhook.manifests.simulate.defaults import UID
from webhook.manifests.simulate.filling import text_of
from webhook.manifests.simulate.versions import converted_plans

#: The kinds of policy reports. Only a policy that names them audits them, or reports about reports would never end.
_REPORTS: Final = frozenset((each.group, each.kind_in(place)) for each in FLAVOURS.values() for place in ("", "any"))
_REQUEST_FIELDS: Final[Object] = {"uid": UID, "dryRun": False}
#: Gives an object in another version, or raises `UnknownError`.
_Convert: TypeAlias = Callable[[Object, str], Object]
#: `KindScan.decide` or `KindScan.rehearse`.
Visit: TypeAlias = Callable[[Key, Object, Lookups], None]


class KindScan:
    """Decides objects of one kind and version, by the rules that match it and that no other version has `taken`.

    With `convert`, the rules that read another version, or an Event's other group, run too. Without it, they are left
    to the list of that.
    """

    def __init__(
        self, scan: Scan, target: Target, taken: Collection[Rule] = (), convert: _Convert | None = None
    ) -> None:
        self.target = target
        self.api_version = structs.replace(target, version=target.preferred or target.version).api_version
        self.group_kind = target.group, target.kind
        self._stored_group = stored_group(*self.group_kind)
        self._scan, self._convert = scan, convert
        self._work: list[tuple[Side, Plan]] = []
        #: Each rule that is left to another version, with that version.
        self.left: dict[Rule, str] = {}
        for side in scan.sides:
            rules = [rule for rule in side.auditable.every_rule if rule not in taken and self._matches(rule)]
            for version, plan in PolicySet(rules).plans(target).items() if rules else ():
                if not (convert or version == target.version):
                    self.left |= dict.fromkeys(plan.rules, version)
                elif plan.rules:
                    self._work.append((side, plan))
            if convert and target.kind == "Event":
                plans = converted_plans(PolicySet(side.auditable.every_rule), target)
                self._work += [(side, plan) for plan in plans if plan.target.group != target.group]
        self._unconverted = memoize(lambda plan: PolicySet(plan.rules).plan(target))
        self.plans = [plan for _, plan in self._work]
        #: Mutation needs the whole of each object.
        self.is_mutated = any(side.mutating.plan(target).rules for side in scan.sides)
        custom = [each for rule in scan.rules for each in rule.pod_paths]
        makes = (POD, INTERMEDIATE.get(self.group_kind, POD))
        is_ruled = any(rule.scope.selects(made) for rule in scan.rules for made in makes)
        predicts = is_ruled and (convert or target.preferred == target.version)
        #: The path of the kind's pod template, if it is a controller and some rule is about what it makes.
        self.template_path = pod_path_of(target, custom) if predicts else None
        #: The path of the kind's pod or pod template, if it has one and the scan keeps images.
        self.images_path = pod_path_of(target, custom) if scan.images else None
        self._decides_pods_too = all(self._is_decided_alike(side, makes) for side in scan.sides)

    def _is_decided_alike(self, side: Side, makes: Iterable[Target]) -> bool:
        """Whether each rule about what this kind makes is also about this kind, and cannot tell the two apart."""
        own = {rule for each, plan in self._work if each is side and plan.target == self.target for rule in plan.rules}
        # A CronJob's pods take their host name from a Job, whose name the engine does not predict.
        return self.target.kind != "CronJob" and all(
            rule in own and rule.reads_only_pod_spec and not rule.scope.applies
            for made in makes
            for rule in (*side.auditable.plan(made).rules, *side.mutating.plan(made).rules)
        )

    def _matches(self, rule: Rule) -> bool:
        kinds = [kind for kind in rule.scope.kinds if kind.matches(self.target)]
        return any(not has_wildcard(kind.kind) for kind in kinds) if self.group_kind in _REPORTS else bool(kinds)

    def key(self, obj: Object) -> Key | None:
        """An object's key, or None if it is outside the part of the cluster that is audited."""
        metadata = obj["metadata"]
        namespace = sys.intern(text_of(metadata.get("namespace")))
        name = text_of(metadata.get("name")) or text_of(metadata.get("generateName"))
        if not namespace and self._scan.namespaces.is_release_object(self.target, name):
            return None
        place = name if self.target.is_namespace else namespace
        return (*self.group_kind, namespace, name) if place in self._scan.namespaces else None

    def decide(self, key: Key, obj: Object, lookups: Lookups, manifest: Manifest | None = None) -> None:
        """Decides an object as if it were being created. `manifest` gives its place, if it comes from a dump.

        If a look-up raises `Pending`, nothing has been counted, so the call can be repeated.
        """
        scan, metadata = self._scan, obj["metadata"]
        _, kind, namespace, name = key
        owner = controller_of(metadata, namespace) if self.group_kind in DEPENDENTS else None
        history = owner is not None and is_history(kind, obj)
        if self.target.is_namespace:
            namespace = name
        digests = [
            (side, self._digest(side, *self._in_version(plan, obj), namespace, name, lookups))
            for side, plan in self._work
        ]
        predicts = self.template_path and not history and self._needs_predicting(key, obj, digests)
        predicted = list(self._predict(key, obj, lookups)) if predicts else []

        scan.occupied.add(namespace)
        if owner:
            owner = scan.digests.share(owner)
            if self.group_kind in BETWEEN:
                scan.parents[key] = owner
            if not history:
                scan.running.add(owner.key)
        if scan.lineage:
            scan.lineage.observe(key, obj, owner)
        itself = Owner((self._stored_group, kind, key[2], name), self.api_version, text_of(metadata.get("uid")))
        if scan.images and self.images_path is not None and not (history and kind == "ReplicaSet"):
            # An old ReplicaSet has the images of an earlier rollout, which the workload no longer runs.
            scan.images.observe(owner or itself, dig(obj, self.images_path))

        def place(digest: Digest) -> tuple[str, int]:
            # Finding the line is slow, so only an object with findings gets one.
            return (manifest.file, manifest.line if digest.findings else 0) if manifest else ("", 0)

        for side, digest in digests:
            if digest and owner:
                side.grouping.add_dependent(owner, key, history, digest, *place(digest))
            elif digest:
                side.grouping.add_top(itself, digest, *place(digest))
        always = bool(predicted) and may_differ_from_running(obj)
        for side, made, digest in predicted:
            side.grouping.add_predicted(itself, made, always, digest, *place(digest))

    def rehearse(self, key: Key, obj: Object, lookups: Lookups) -> None:
        """Starts fetching what deciding an object will ask of registries. Nothing is counted."""
        assert self._scan.registries
        namespace, name = key[3 if self.target.is_namespace else 2], key[3]
        for side, plan in self._work:
            plan, converted = self._in_version(plan, obj)
            request = Request(plan.target, converted, None, namespace, name, lookups, _REQUEST_FIELDS)
            self._scan.registries.rehearse(partial(decide, side.auditable, request, plan))

    def _in_version(self, plan: Plan, obj: Object) -> tuple[Plan, Object]:
        """The plan, and the object in the version that it reads. If that fails, a plan whose rules give `unknown`."""
        if plan.target.group != self.target.group:
            return plan, event_in_group(obj, plan.target.group)
        if plan.target.version == self.target.version:
            return plan, obj
        assert self._convert
        try:
            return plan, self._convert(obj, plan.target.version)
        except UnknownError:
            return self._unconverted(plan), obj

    def _digest(
        self, side: Side, plan: Plan, obj: Object, namespace: str, name: str, lookups: Lookups
    ) -> Digest | None:
        request = Request(plan.target, obj, None, namespace, name, lookups, _REQUEST_FIELDS)
        if side.mutating.rules and side.mutating.plan(plan.target).rules:
            from webhook.audit.scan.mutations import decide_stored  # Most audits do without.

            return self._scan.digests.of(decide_stored(side.auditable, request, plan))
        return self._scan.digests.of(decide(side.auditable, request, plan))

    def _needs_predicting(self, key: Key, obj: Object, digests: list[tuple[Side, Digest | None]]) -> bool:
        """Whether a controller's next pod could show something that neither its running pods nor its `digests` do."""
        scan = self._scan
        if key in scan.running and not may_differ_from_running(obj):
            return False
        if not self._decides_pods_too or scan.excepts_containers or any(each and each.findings for _, each in digests):
            return True
        return not scan.next_pods.is_predictable(dig(obj, self.template_path or ()), self.target)

    def _predict(self, key: Key, obj: Object, lookups: Lookups) -> Iterator[tuple[Side, str, Digest]]:
        """The kind and the digest of each object that a controller would make next."""
        scan, namespace, path = self._scan, key[2], self.template_path or ()
        for target, made in scan.next_pods.made_by(obj, self.target, path, namespace, lookups.now()):
            name = text_of(made["metadata"].get("name"))
            for side in scan.sides:
                if digest := self._digest(side, side.auditable.plan(target), made, namespace, name, lookups):
                    yield side, target.kind, digest
                if target is POD and side.auditable.exceptions:
                    request = Request(target, made, None, namespace, name, lookups, _REQUEST_FIELDS)
                    for exception in exceptions_for_other_containers(side.auditable, request):
                        scan.for_injected.setdefault(exception, set()).add(key)
