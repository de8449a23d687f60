"""Indirect writes: labels changed through `status`, and replicas through `scale`.

A rule that reads what such a write changes decides it as an update of the object itself, though it does not name the
subresource.
"""

from collections.abc import Collection
from typing import Final

from msgspec import structs

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown, dig, overlaps
from webhook.engine.lookups import UnknownError
from webhook.engine.request import Request
from webhook.engine.rule import Scope
from webhook.engine.target import KindPattern
from webhook.kube.glob import glob_match
from webhook.kube.subresources import LABEL_SUBRESOURCES, SCALABLE

_LABELS: Final = ("metadata", "labels")
_REPLICAS: Final = ("spec", "replicas")


def label_subresources(scope: Scope, reads: Collection[Path]) -> list[KindPattern]:
    """The subresources that can change labels which a rule with this scope and these reads looks at."""
    roots = {path[0] for path in reads if overlaps(path[1:], _LABELS)}
    return [
        KindPattern(*(owner or (kind.group, kind.kind)), subresource, kind.version)
        for kind in _updated_kinds(scope)
        if "object" in roots
        or ("pod" in roots and _takes_in(kind, "", "Pod"))
        or ("namespaceObject" in roots and _takes_in(kind, "", "Namespace"))
        for subresource, owner in LABEL_SUBRESOURCES.items()
        if owner is None or _takes_in(kind, *owner)
    ]


def scale_subresources(scope: Scope, reads: Collection[Path]) -> list[KindPattern]:
    """The `scale` subresources of the built-in kinds whose `spec.replicas` a rule in this scope reads."""
    if ("object", *_REPLICAS) not in reads:
        return []
    kinds = _updated_kinds(scope)
    return [KindPattern(*each, "scale") for each in SCALABLE if any(_takes_in(kind, *each) for kind in kinds)]


def as_direct_update(request: Request) -> Request | None:
    """The update of the object itself that has the effect of this request. None if it has none on what rules read."""
    scaling = request.target.subresource == "scale"
    changed = _REPLICAS if scaling else _LABELS
    if (dig(request.object, changed) or None) == (dig(request.old_object, changed) or None):
        return None
    new, old = request.whole_objects()
    partial = request.partial
    if scaling:
        try:
            parent = request.labelled_object()
        except UnknownError as doubt:
            parent, partial = _outline(request, doubt), True
        if parent is None:
            return None
        # A Scale leaves out a zero, which the object itself keeps.
        new, old = (
            {**parent, "spec": {**parent.get("spec", {}), "replicas": dig(scale, _REPLICAS) or 0}}
            for scale in (new, old)
        )
    target = structs.replace(request.target, subresource="")
    fields = {key: value for key, value in request.fields.items() if key != "kind"}
    return request.replace(target=target, object=new, old_object=old, fields=fields, partial=partial)


def _outline(request: Request, doubt: UnknownError) -> Object:
    """A stand-in for a parent that cannot be read: what the request tells of it, with all else unknown."""

    def known(path: Path, **fields: JSON) -> Object:
        return {**fields, OTHER_KEYS: Unknown(path, doubt.hint)}

    target = request.target
    metadata = known(("metadata",), name=request.name, namespace=request.namespace)
    return known((), apiVersion=target.api_version, kind=target.kind, metadata=metadata, spec=known(("spec",)))


def _updated_kinds(scope: Scope) -> list[KindPattern]:
    return [kind for kind in scope.kinds if not kind.subresource and "UPDATE" in scope.operations]


def _takes_in(kind: KindPattern, group: str, name: str) -> bool:
    return glob_match(kind.group, group) and glob_match(kind.kind, name)
