"""From the kinds that policies match to the resources, and the versions of them, that the API server must send."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import Final, NamedTuple, TypeAlias

from msgspec import structs

from webhook.base.data import Path
from webhook.cluster.claims import UNDISCOVERED, Want
from webhook.cluster.discovery import Discovery, Resource
from webhook.engine.indirect import BY_PREFIX, LABELS
from webhook.engine.mutator import can_change
from webhook.engine.policy_set import PolicySet
from webhook.engine.target import KindPattern
from webhook.kube.glob import has_wildcard
from webhook.kube.kinds import EVENT_GROUPS, GROUP_OF, NAMESPACED, plural
from webhook.kube.subresources import SCALABLE, WHOLE_OBJECT

_BUILT_IN_GROUPS: Final = frozenset(group for group, _ in NAMESPACED)
#: No object has an annotation with any other key.
_ANNOTATION_KEY: Final = re.compile(r"[A-Za-z0-9./_-]{1,317}").fullmatch
#: See `ServedKinds.scaled`.
Scaled: TypeAlias = Mapping[tuple[str, str, str], Path]


class Matched(NamedTuple):
    """A kind and an operation that some policy matches."""

    kind: KindPattern
    operation: str
    #: For a subresource that no rule names: only the writes that change one of these fields of the object itself.
    changing: frozenset[Path] = frozenset()
    #: It is for the mutating webhook.
    mutating: bool = False

    @property
    def is_custom_scale(self) -> bool:
        """Whether a CRD has to tell if anything is to be sent."""
        kind = self.kind
        return bool(self.changing) and kind.subresource == "scale" and (kind.group, kind.kind) not in SCALABLE

    @property
    def reads_one_version(self) -> bool:
        """Whether the version matters. It does not to a rule on a Scale, which is the same for every parent."""
        return self.kind.converts and (bool(self.changing) or self.kind.subresource in ("*", *WHOLE_OBJECT))


def matched(policies: PolicySet) -> dict[Matched, set[str]]:
    """Everything that the policies match at admission, each with the names of the policies that match it."""
    found: dict[Matched, set[str]] = {}
    for rule in filter(lambda rule: rule.admission, policies.rules):
        matches = [Matched(kind, operation) for kind in rule.scope.kinds for operation in rule.scope.operations]
        matches += [Matched(kind, "UPDATE", fields) for kind, fields in policies.indirect(rule).items()]
        for match in matches:
            found.setdefault(match, set()).add(rule.policy.name)
    for rule in policies.mutating.rules:
        for kind, operation in product(rule.scope.kinds, rule.scope.operations):
            if can_change(rule, operation, kind.subresource):
                found.setdefault(Matched(kind, operation, mutating=True), set()).add(rule.policy.name)
    return found


def needs_discovery(kind: KindPattern) -> bool:
    """Whether only the cluster can say what the kind's resource is called, or which version to register."""
    built_in = (kind.group, kind.kind) in NAMESPACED or (kind.group == "*" and kind.kind in GROUP_OF)
    return kind.converts or not (built_in or has_wildcard(kind.kind))


def may_be_custom(kind: KindPattern) -> bool:
    """Whether a CRD could change what has to be registered for the kind."""
    return needs_discovery(kind) and (kind.group, kind.kind) not in NAMESPACED


def wants_of(match: Matched, served: Discovery, scaled: Scaled) -> set[Want]:
    subresource = "*" if has_wildcard(match.kind.subresource) else match.kind.subresource
    wants = {
        Want(group, name, subresource, match.operation, version) for group, name, version in _resources(match, served)
    }
    if subresource in ("", "*") and _is_awaited(match.kind, served):
        wants.add(Want("*", "*", "", match.operation, kind=match.kind.kind))
    if match.is_custom_scale:
        setting = [key for key, field in scaled.items() if field in match.changing]
        sent = {(group, name, each) for group, name, version in setting for each in (version, "*")}
        return {want for want in wants if (want.group, want.resource, want.version) in sent}
    if not match.changing or subresource == "scale":
        return wants
    return {each for want in wants for field in match.changing if (each := _changing(want, field))}


def _changing(want: Want, field: Path) -> Want | None:
    """The want, for only the writes that change the labels or some annotations. None if no write can."""
    key = str(field[-1])
    if field == LABELS:
        return structs.replace(want, labels_only=True)
    if field[:-1] == BY_PREFIX:
        return structs.replace(want, annotation_glob=f"{key}*") if not key or _ANNOTATION_KEY(key) else None
    return structs.replace(want, annotation=key) if _ANNOTATION_KEY(key) else None


def depend_on_definitions(matches: Iterable[Matched], served: Discovery) -> set[str]:
    """The names of the CRDs whose change could leave writes unsent: by taking a version away, or through `scale`."""
    return {
        f"{resource}.{group}"
        for match in matches
        if match.reads_one_version or match.is_custom_scale
        for group, resource, version in _resources(match, served)
        if version != UNDISCOVERED and group not in _BUILT_IN_GROUPS
    }


def is_unserved(match: Matched, served: Discovery) -> bool:
    """Whether the cluster has the kind, but not in the version that is read."""
    kind = match.kind
    known = match.reads_one_version and served.find(kind.group, kind.kind)
    return bool(known) and not served.find(kind.group, kind.kind, kind.version)


def _is_awaited(kind: KindPattern, served: Discovery) -> bool:
    """Whether a kind is not installed, and neither its group nor its resource can be told from its name."""
    unplaced = has_wildcard(kind.group) and not has_wildcard(kind.kind) and kind.kind not in GROUP_OF
    return unplaced and all(resource.kind != kind.kind for resource in served.resources)


def _resources(match: Matched, served: Discovery) -> Iterator[tuple[str, str, str]]:
    """Each group, resource and version to register for a kind."""
    kind = match.kind
    group = "*" if has_wildcard(kind.group) else kind.group
    if has_wildcard(kind.kind):
        yield group, "*", "*"
    elif kind.kind == "Event" and group in EVENT_GROUPS:
        yield group, "events", "v1"
    elif not needs_discovery(kind):
        yield group, plural(kind.kind), "*"
    else:
        known = [r for r in served.resources if r.kind == kind.kind and group in ("*", r.group)]
        yield from ((r.group, r.name, _version(match, r, served)) for r in known)
        if group == "*" or not known:
            # Until its CRD is installed, only the whole group is sure to take in the first object of the kind.
            whole = group != "*" and group not in _BUILT_IN_GROUPS
            names = {"*"} if whole else {plural(kind.kind), *(r.name for r in known)}
            yield from ((group, name, UNDISCOVERED) for name in names)


def _version(match: Matched, preferred: Resource, served: Discovery) -> str:
    """The version to register. One that is not served would be sent nothing, so `*` is, and the rule denies."""
    pinned = match.reads_one_version and not is_unserved(match, served)
    return (match.kind.version or preferred.version) if pinned else "*"
