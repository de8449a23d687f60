"""From the kinds that policies match to the resources, and the versions of them, that the API server must send."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from webhook.cluster.discovery import Discovery, Resource
from webhook.cluster.records import UNDISCOVERED, Want
from webhook.engine.policy_set import PolicySet
from webhook.engine.rule import KindPattern
from webhook.kube.glob import has_wildcard
from webhook.kube.kinds import GROUP_OF, NAMESPACED, plural
from webhook.kube.subresources import LABEL_SUBRESOURCES, WHOLE_OBJECT
from webhook.server.routes import EVENT_GROUPS

_BUILT_IN_GROUPS: Final = frozenset(group for group, _ in NAMESPACED)


class Match(NamedTuple):
    """A kind and an operation that some policy matches."""

    kind: KindPattern
    operation: str
    #: Only the writes that change `metadata.labels`.
    labels_only: bool = False


def matched(policies: PolicySet) -> dict[Match, set[str]]:
    """Everything that the policies match at admission, each with the names of the policies that match it."""
    found: dict[Match, set[str]] = {}
    for rule in filter(lambda rule: rule.admission, policies.rules):
        matches = [Match(kind, operation) for kind in rule.scope.kinds for operation in rule.scope.operations]
        matches += [Match(kind, "UPDATE", kind.subresource in LABEL_SUBRESOURCES) for kind in policies.indirect(rule)]
        for match in matches:
            found.setdefault(match, set()).add(rule.policy.name)
    return found


def needs_discovery(kind: KindPattern) -> bool:
    return kind.converts or _is_custom(kind)


def wants_of(match: Match, served: Discovery) -> set[Want]:
    kind = match.kind
    subresource = "*" if has_wildcard(kind.subresource) else kind.subresource
    return {
        Want(group, resource, subresource, match.operation, version, match.labels_only)
        for group, resource, version in _resources(kind, served)
    }


def is_unserved(kind: KindPattern, served: Discovery) -> bool:
    """Whether the cluster has the kind, but not in the version that the pattern reads."""
    known = _reads_one_version(kind) and served.find(kind.group, kind.kind)
    return bool(known) and not served.find(kind.group, kind.kind, kind.version)


def _is_custom(kind: KindPattern) -> bool:
    """Whether the kind is not built in, so that only the cluster can say what its resource is called."""
    built_in = (kind.group, kind.kind) in NAMESPACED or (kind.group == "*" and kind.kind in GROUP_OF)
    return not built_in and not has_wildcard(kind.kind)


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
    elif not needs_discovery(kind):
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
    pinned = _reads_one_version(kind) and not is_unserved(kind, served)
    return (kind.version or preferred.version) if pinned else "*"
