"""From the kinds that policies match to the resources, and the versions of them, that the API server must send."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from itertools import product
from typing import Final, NamedTuple

from msgspec import structs

from webhook.base.errors import ClusterError
from webhook.cluster.claims import UNDISCOVERED, Want
from webhook.cluster.discovery import Discovery, Resource
from webhook.engine.policy_set import PolicySet, can_change
from webhook.engine.target import KindPattern
from webhook.kube.glob import has_wildcard
from webhook.kube.kinds import EVENT_GROUPS, GROUP_OF, NAMESPACED, plural
from webhook.kube.subresources import LABEL_SUBRESOURCES, WHOLE_OBJECT
from webhook.kube.wildcards import ONLY_BY_NAME

#: The HTTP statuses with which admission turns a write down.
REFUSED: Final = (400, 403, 422)
_BUILT_IN_GROUPS: Final = frozenset(group for group, _ in NAMESPACED)


class Matched(NamedTuple):
    """A kind and an operation that some policy matches."""

    kind: KindPattern
    operation: str
    #: Only the writes that change `metadata.labels`.
    labels_only: bool = False
    #: It is for the mutating webhook.
    mutating: bool = False


def matched(policies: PolicySet) -> dict[Matched, set[str]]:
    """Everything that the policies match at admission, each with the names of the policies that match it."""
    found: dict[Matched, set[str]] = {}
    for rule in filter(lambda rule: rule.admission, policies.rules):
        matches = [Matched(kind, operation) for kind in rule.scope.kinds for operation in rule.scope.operations]
        matches += [Matched(kind, "UPDATE", kind.subresource in LABEL_SUBRESOURCES) for kind in policies.indirect(rule)]
        for match in matches:
            found.setdefault(match, set()).add(rule.policy.name)
    for rule in policies.mutating.rules:
        for kind, operation in product(rule.scope.kinds, rule.scope.operations):
            if can_change(rule, operation, kind.subresource):
                found.setdefault(Matched(kind, operation, mutating=True), set()).add(rule.policy.name)
    return found


def _needs_discovery(kind: KindPattern) -> bool:
    """Whether only the cluster can say what the kind's resource is called, or which version to register."""
    built_in = (kind.group, kind.kind) in NAMESPACED or (kind.group == "*" and kind.kind in GROUP_OF)
    return kind.converts or not (built_in or has_wildcard(kind.kind))


def wants_of(match: Matched, served: Discovery) -> set[Want]:
    kind = match.kind
    subresource = "*" if has_wildcard(kind.subresource) else kind.subresource
    return {
        Want(group, resource, subresource, match.operation, version, match.labels_only)
        for group, resource, version in _resources(kind, served)
    }


def _is_unserved(kind: KindPattern, served: Discovery) -> bool:
    """Whether the cluster has the kind, but not in the version that the pattern reads."""
    known = _reads_one_version(kind) and served.find(kind.group, kind.kind)
    return bool(known) and not served.find(kind.group, kind.kind, kind.version)


def _reads_one_version(kind: KindPattern) -> bool:
    """Whether the version matters to the rule. It does not for a Scale, which is the same for every parent."""
    return kind.converts and kind.subresource in ("*", *WHOLE_OBJECT)


def _resources(kind: KindPattern, served: Discovery) -> Iterator[tuple[str, str, str]]:
    """Each group, resource and version to register for a kind."""
    group = "*" if has_wildcard(kind.group) else kind.group
    if has_wildcard(kind.kind):
        yield group, "*", "*"
    elif kind.kind == "Event" and group in EVENT_GROUPS:
        yield group, "events", "v1"
    elif not _needs_discovery(kind):
        yield group, plural(kind.kind), "*"
    else:
        known = [r for r in served.resources if r.kind == kind.kind and group in ("*", r.group)]
        yield from ((r.group, r.name, _version(kind, r, served)) for r in known)
        if group == "*" or not known:
            # Until its CRD is installed, only the whole group is sure to take in the first object of the kind.
            whole = group != "*" and group not in _BUILT_IN_GROUPS
            yield group, "*" if whole else plural(kind.kind), UNDISCOVERED


def _version(kind: KindPattern, preferred: Resource, served: Discovery) -> str:
    """The version to register. One that is not served would be sent nothing, so `*` is, and the rule denies."""
    pinned = _reads_one_version(kind) and not _is_unserved(kind, served)
    return (kind.version or preferred.version) if pinned else "*"


class Refusals:
    """The wants that a cluster refuses, so that the rest can be registered. `try_out` is a dry run of some wants.

    GKE Autopilot, for one, refuses a whole configuration for one rule on `*`, nodes or a few other resources.
    """

    def __init__(
        self, try_out: Callable[[list[Want]], Awaitable[object]], discover: Callable[[], Awaitable[Discovery]]
    ) -> None:
        self._try_out = try_out
        self._discover = discover
        self.accepted: set[Want] = set()
        #: The refused wants, each with the API server's reason.
        self.refused: dict[Want, str] = {}

    async def registrable(self, matches: dict[Matched, set[str]]) -> tuple[set[Want], dict[str, str]]:
        """The wants that the cluster accepts for these matches, and by policy name, what is then not enforced."""
        custom = any(_needs_discovery(match.kind) for match in matches)
        served = await self._discover() if custom else Discovery([], [], [])
        by_match = {match: wants_of(match, served) for match in matches}
        await self._learn(by_match.values())
        if self.refused:
            served = await self._discover()
            for wants in by_match.values():
                refused = wants & self.refused.keys()
                wants -= refused
                wants.update(each for want in refused for each in _one_by_one(want, served))
            await self._learn(by_match.values())
        lost: dict[str, set[Want]] = {}
        gaps: dict[str, str] = {}
        for match, policies in matches.items():
            if missing := by_match[match] & self.refused.keys():
                lost |= {policy: lost.get(policy, set()) | missing for policy in policies}
            if _is_unserved(kind := match.kind, served):
                problem = f"the cluster does not serve {kind.kind} as {kind.group}/{kind.version}, so no write of one"
                gaps |= dict.fromkeys(policies, f"{problem} can be judged or pass: name a version that it serves")
        for policy, missing in lost.items():
            names, reason = ", ".join(sorted({str(want) for want in missing})), self.refused[min(missing)]
            gaps[policy] = f"not enforced on {names}: the cluster refuses webhook rules there: {reason}"
        return set().union(*by_match.values()) - self.refused.keys(), gaps

    async def _learn(self, wanted: Iterable[set[Want]]) -> None:
        """Try the wants that are new. Raises if the cluster would refuse even a configuration with no rules."""
        untried = sorted(set().union(*wanted) - self.accepted - self.refused.keys())
        if untried and await self._refusal(untried):
            await self._try_out([])
            await self._search(untried)

    async def _search(self, wants: list[Want]) -> None:
        """Find the refused wants by halving."""
        if not (reason := await self._refusal(wants)):
            return
        if len(wants) == 1:
            self.refused[wants[0]] = reason
        else:
            await self._search(wants[: len(wants) // 2])
            await self._search(wants[len(wants) // 2 :])

    async def _refusal(self, wants: list[Want]) -> str:
        try:
            await self._try_out(wants)
        except ClusterError as error:
            if error.status not in REFUSED:
                raise
            return str(error)
        self.accepted.update(wants)
        return ""


def _one_by_one(want: Want, served: Discovery) -> Iterator[Want]:
    """The want, with any wildcard replaced by the resources that it stands for now."""
    if "*" not in (want.group, want.resource, want.subresource):
        yield want
        return
    for resource in served.resources:
        key = resource.group, resource.name
        if want.covers(*key) and not (want.resource == "*" and key in ONLY_BY_NAME):
            for subresource in ("", *resource.subresources):
                if want.subresource in ("*", subresource):
                    yield structs.replace(want, group=resource.group, resource=resource.name, subresource=subresource)
