"""Indirect writes: labels and annotations changed through `status`, and replicas through `scale`.

A rule that reads what such a write changes decides it as an update of the object itself, though it does not name the
subresource.
"""

from collections.abc import Collection, Iterable
from typing import Final

from msgspec import structs

from webhook.base.changes import Change, applied
from webhook.base.data import EACH_VALUE, JSON, OTHER_KEYS, Object, Path, Unknown, dig, overlaps
from webhook.engine.lookups import UnknownError
from webhook.engine.request import Request
from webhook.engine.rule import Roads, Scope
from webhook.engine.target import KindPattern
from webhook.kube.glob import glob_match, has_wildcard
from webhook.kube.kinds import NAMESPACED
from webhook.kube.subresources import METADATA_SUBRESOURCES, NETWORK_ANNOTATIONS, SCALABLE, SYSTEM_USERS

LABELS: Final = ("metadata", "labels")
#: Where a Scale has the number of replicas, as do the built-in kinds that it can belong to.
REPLICAS: Final = ("spec", "replicas")
ANNOTATIONS: Final = ("metadata", "annotations")
#: With a prefix as one more step, the field that stands for every annotation whose key starts with that.
BY_PREFIX: Final = (*ANNOTATIONS, EACH_VALUE)
#: The prefixes of a rule to which any annotation may matter.
ANY_KEY: Final = ("",)


def reads_every_annotation(read: Path) -> bool:
    """Whether one of `Rule.reads` takes in annotations whose keys it does not spell out."""
    return overlaps(read[1:], ANNOTATIONS) and not _is_plain(read[:4], 4)


def metadata_roads(scope: Scope, reads: Collection[Path], prefixes: Collection[str] = ANY_KEY) -> Roads:
    """The subresources that can change the labels, or an annotation, that a rule with this scope and these reads sees.

    Where the reads take in every annotation, only those matter whose keys start with one of `prefixes`.
    """
    fields: set[tuple[object, Path]] = {(path[0], LABELS) for path in reads if overlaps(path[1:], LABELS)}
    fields |= {(path[0], path[1:4]) for path in reads if path[1:3] == ANNOTATIONS and _is_plain(path[:4], 4)}
    fields |= {(path[0], (*BY_PREFIX, each)) for path in filter(reads_every_annotation, reads) for each in prefixes}
    return joined(
        {KindPattern(*(owner or (kind.group, kind.kind)), subresource, kind.version): frozenset({field})}
        for kind in _updated_kinds(scope)
        for root, field in fields
        if root == "object"
        or (root == "pod" and _takes_in(kind, "", "Pod"))
        or (root == "namespaceObject" and _takes_in(kind, "", "Namespace"))
        for subresource, owner in METADATA_SUBRESOURCES.items()
        if owner is None or _takes_in(kind, *owner)
    )


def scale_roads(scope: Scope, reads: Collection[Path]) -> Roads:
    """The `scale` subresources that may set a field which a rule with this scope and these reads sees.

    For a custom kind that can be any field of its `spec`. Only its CRD tells which, if any.
    """
    fields = frozenset(path[1:] for path in reads if path[:2] == ("object", "spec") and _is_plain(path, 3))
    roads: dict[KindPattern, frozenset[Path]] = {}
    for kind in _updated_kinds(scope) if fields else ():
        if not has_wildcard(kind.kind) and (kind.group, kind.kind) not in NAMESPACED:
            roads[structs.replace(kind, subresource="scale")] = fields
        if REPLICAS in fields:
            roads |= {KindPattern(*each, "scale"): frozenset({REPLICAS}) for each in SCALABLE if _takes_in(kind, *each)}
    return roads


def prefixes_in(several: Iterable[Roads]) -> set[str]:
    """The prefixes of annotations for which there are roads."""
    fields = (field for roads in several for each in roads.values() for field in each)
    return {str(field[-1]) for field in fields if field[:-1] == BY_PREFIX}


def joined(several: Iterable[Roads]) -> Roads:
    result: dict[KindPattern, frozenset[Path]] = {}
    for roads in several:
        for kind, fields in roads.items():
            result[kind] = fields.union(result.get(kind, ()))
    return result


def as_direct_update(request: Request, fields: Collection[Path]) -> Request | None:
    """The update of the object itself that has the effect of this request. None if it changes none of `fields`."""
    partial = request.partial
    if request.target.subresource != "scale":
        if not any(_changes(request, field) for field in fields):
            return None
        new, old = request.whole_objects()
    else:
        # A Scale leaves out a zero, which the object itself keeps.
        counts = [dig(scale, REPLICAS) or 0 for scale in (request.object, request.old_object)]
        built_in = (request.target.group, request.target.kind) in SCALABLE
        field = REPLICAS if built_in else request.lookups.replicas_field(request.target)
        if counts[0] == counts[1] or field not in fields:
            return None
        try:
            parent = request.labelled_object()
        except UnknownError as doubt:
            parent, partial = _outline(request, field, doubt), True
        if parent is None:
            return None
        new, old = (applied(parent, [Change("set", field, count)]) for count in counts)
    target = structs.replace(request.target, subresource="")
    others = {key: value for key, value in request.fields.items() if key != "kind"}
    return request.replace(target=target, object=new, old_object=old, fields=others, partial=partial)


def _changes(request: Request, field: Path) -> bool:
    """Whether a write changes labels or annotations. The webhook's match condition makes the same test.

    A prefix leaves out what Kubernetes and network plugins write for every pod and node, which must not wait for Admit.
    """
    if field[:-1] != BY_PREFIX:
        return bool(_at(request.object, field) != _at(request.old_object, field))
    new, old = (dig(side, ANNOTATIONS) or {} for side in (request.object, request.old_object))
    if new == old or str(dig(request.field("userInfo"), ("username",))).startswith(SYSTEM_USERS):
        return False
    if type(new) is not dict or type(old) is not dict:
        return True
    keys = (key for key in new.keys() | old.keys() if key.startswith(field[-1]))
    return any(new.get(key) != old.get(key) and not key.startswith(NETWORK_ANNOTATIONS) for key in keys)


def _at(value: JSON, field: Path) -> JSON:
    """The API server stores no empty map of labels. An empty annotation it does store."""
    found = dig(value, field)
    return None if found == {} else found


def _outline(request: Request, field: Path, doubt: UnknownError) -> Object:
    """A stand-in for a parent that cannot be read: what the request tells of it, with all else unknown."""

    def known(path: Path, fields: Object) -> Object:
        return {**fields, OTHER_KEYS: Unknown(path, doubt.hint)}

    holders: Object = {}
    for end in range(len(field) - 1, 0, -1):
        holders = {str(field[end - 1]): known(field[:end], holders)}
    target = request.target
    metadata = known(("metadata",), {"name": request.name, "namespace": request.namespace})
    return known((), {"apiVersion": target.api_version, "kind": target.kind, "metadata": metadata, **holders})


def _is_plain(path: Path, shortest: int) -> bool:
    """Whether a path is only keys, and at least so many."""
    return len(path) >= shortest and all(type(step) is str for step in path)


def _updated_kinds(scope: Scope) -> list[KindPattern]:
    return [kind for kind in scope.kinds if not kind.subresource and "UPDATE" in scope.operations]


def _takes_in(kind: KindPattern, group: str, name: str) -> bool:
    return glob_match(kind.group, group) and glob_match(kind.kind, name)
