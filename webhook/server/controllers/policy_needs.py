"""Checking policies against the cluster: whether Admit may read what they need, and which API versions they see."""

from collections.abc import Iterable, Iterator
from typing import Final

from msgspec import Struct

from webhook.base.data import Path
from webhook.cluster.discovery import Discovery, Resource, no_such_kind
from webhook.cluster.lookups.fetching import REFUSAL, OwnSecrets
from webhook.cluster.lookups.watched import how_to_grant
from webhook.cluster.served import ServedKinds
from webhook.daemon.jobs import Signal, pause
from webhook.engine.lookups import Source
from webhook.engine.rule import Rule
from webhook.engine.target import PREFERRED, KindPattern, Target
from webhook.kube.subresources import REVIEW_BODIES, SCALABLE
from webhook.server.controllers.base import Controller, Replica

_ACCESS_REVIEWS: Final = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_JOB: Final = "check what policies read"
#: RBAC can change at any time, so the check is repeated, and sooner while something is missing.
_SECONDS_WHILE_MISSING: Final = 5
_SECONDS_OTHERWISE: Final = 30


class Needs(Struct):
    """What one policy needs of the cluster."""

    sources: set[Source] = set()
    #: The subresources whose parents it reads, each with an operation that it matches. For a custom kind's
    #: `scale` that it does not name, the fields of which that must set one.
    parents: set[tuple[KindPattern, str, frozenset[Path]]] = set()
    #: The kinds that it reads in one version of several.
    versioned: set[KindPattern] = set()


class Remarks(Struct):
    """What a policy's author should be told about the cluster."""

    #: Why requests will fail the policy whatever they hold, and what to do about it.
    missing: list[str] = []
    notes: list[str] = []


class _Read(Struct, frozen=True):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""


def needs_of(rules: Iterable[Rule]) -> dict[str, Needs]:
    """The needs of each policy that has any, by its name."""
    found: dict[str, Needs] = {}
    for rule in rules:
        if rule.admission:
            needs = found.setdefault(rule.policy.name, Needs())
            needs.sources.update(rule.sources)
            for kind in rule.parents:
                certain = kind in rule.scope.kinds or (kind.group, kind.kind) in SCALABLE
                fields = frozenset() if certain else rule.indirect[kind]
                needs.parents.update((kind, operation, fields) for operation in rule.scope.operations)
            needs.versioned.update(kind for kind in rule.scope.kinds if kind.converts)
    return {name: needs for name, needs in found.items() if needs != Needs()}


class PolicyNeeds(Controller):
    def __init__(self, replica: Replica, own_secrets: OwnSecrets) -> None:
        super().__init__(replica)
        #: What the last check found, by policy name.
        self.remarks: dict[str, Remarks] = {}
        #: Sent after `remarks` changes.
        self.changed = Signal()
        self._own_secrets = own_secrets
        self._needs: dict[str, Needs] = {}
        self._checked = self._needs
        replica.store.changed.listen(self._follow)
        replica.served.changed.listen(self._wake.set)
        replica.jobs.start(_JOB, self._run)

    @property
    def current(self) -> bool:
        """Whether `remarks` is about the policies in force."""
        return self._checked is self._needs

    def missing(self) -> dict[str, str]:
        """By policy name, why its requests will fail whatever they hold."""
        return {name: "; ".join(each.missing) for name, each in self.remarks.items() if each.missing}

    def _follow(self) -> None:
        if (needs := needs_of(self._replica.store.current.policies.every_rule)) != self._needs:
            self._needs = needs
            self._wake.set()

    async def check(self, policies: dict[str, Needs]) -> dict[str, Remarks]:
        """Ask the cluster whether it meets each policy's needs. Raises `ClusterError`."""
        if not policies:
            return {}
        discovery = await self._replica.served.refresh()
        allowed: dict[_Read, bool] = {}
        remarks = {}
        for name, needs in policies.items():
            reasons = set()
            reads = {_Read("get", resource) for resource in _parents(needs, self._replica.served)}
            for source in needs.sources:
                if self._own_secrets.include(source):
                    reasons.add((REFUSAL, "read them from another namespace"))
                elif resource := discovery.find(source.group, source.kind):
                    reads.add(_Read("list", resource, source.namespace if resource.namespaced else "", source.name))
                else:
                    reasons.add((no_such_kind(source.group, source.kind), "install its CRD"))
            for read in reads:
                if read not in allowed:
                    allowed[read] = await self._may(read)
                if not allowed[read]:
                    reasons.add((f"Admit may not {read.verb} {read.resource}", how_to_grant(read.resource)))
            missing = [
                f"{why}, so each request that needs such objects fails the policy; {fix}" for why, fix in reasons
            ]
            notes = {note for kind in needs.versioned for note in _version_notes(kind, discovery)}
            remarks[name] = Remarks(sorted(missing), sorted(notes))
        return remarks

    async def _may(self, read: _Read) -> bool:
        attributes = {"verb": read.verb, "group": read.resource.group, "resource": read.resource.name}
        attributes |= {"namespace": read.namespace, "name": read.name}
        review = await self._client.request("POST", _ACCESS_REVIEWS, {"spec": {"resourceAttributes": attributes}})
        return bool(review["status"]["allowed"])

    async def _run(self) -> None:
        while True:
            needs = self._needs
            remarks = await self.check(needs)
            before, self.remarks, self._checked = self.remarks, remarks, needs
            self._monitor.job(_JOB)
            if remarks != before:
                self._report(before)
                self.changed.send()
            missing = any(each.missing for each in remarks.values())
            await pause(self._wake, _SECONDS_WHILE_MISSING if missing else _SECONDS_OTHERWISE)

    def _report(self, before: dict[str, Remarks]) -> None:
        monitor = self._monitor
        monitor.missing_data.clear()
        for name, remarks in self.remarks.items():
            said = before.get(name, Remarks())
            if remarks.missing:
                monitor.missing_data.labels(name).set(1)
            for error in set(remarks.missing).difference(said.missing):
                monitor.log.event("policy_missing_data", policy=name, error=error)
            for note in set(remarks.notes).difference(said.notes):
                monitor.log.event("policy_warning", policy=name, warning=note)


def _parents(needs: Needs, served: ServedKinds) -> Iterator[Resource]:
    """The resources whose objects the policy reads as the parents of subresources."""
    for resource in served.discovery.resources if needs.parents else ():
        scaled = {field for key, field in served.scaled.items() if key[:2] == (resource.group, resource.name)}
        for name in REVIEW_BODIES.keys() & resource.subresources:
            operation = REVIEW_BODIES[name].operation
            target = Target(operation, resource.group, resource.version, resource.kind, resource.name, name)
            read = (fields for kind, matched, fields in needs.parents if matched == operation and kind.matches(target))
            if any(not fields or fields & scaled for fields in read):
                yield resource


def _version_notes(kind: KindPattern, discovery: Discovery) -> Iterator[str]:
    by_group: dict[str, list[str]] = {}
    for resource in discovery.versions:
        if resource.kind == kind.kind and kind.group in ("*", resource.group):
            by_group.setdefault(resource.group, []).append(resource.version)
    for group, versions in by_group.items():
        served = f"the cluster serves {kind.kind}.{group} as {', '.join(versions)}"
        if kind.version == PREFERRED and len(versions) > 1:
            other = f"{kind.kind}.{versions[1]}.{group}"
            yield f"{served}, and the policy sees every one as {versions[0]}; to name another version, write {other}"
        elif kind.version not in (PREFERRED, *versions):
            yield f"{served}, and not as {kind.version}, so the policy can judge none and passes none"
