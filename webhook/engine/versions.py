"""The API version in which a rule reads a kind, where its policy names none."""

from collections.abc import Collection
from typing import Final

from msgspec import structs

from webhook.base.data import Path
from webhook.engine.rule import Scope
from webhook.engine.target import PREFERRED, KindPattern
from webhook.kube.kinds import AUTOSCALER

_VERSION_FIELDS: Final = {("object", "apiVersion"), ("request", "kind", "version"), ("request", "resource", "version")}
#: Annotations are not among these, since a version keeps there what it has no field for.
_ALIKE: Final = {
    ("object", "kind"),
    ("pod", "metadata", "labels"),  # Every selector reads these, in case the kind has a pod template.
    *(("object", "metadata", key) for key in ("name", "generateName", "namespace", "labels")),
}
_AUTOSCALER_ALIKE: Final = {("object", "spec", key) for key in ("scaleTargetRef", "minReplicas", "maxReplicas")}
_AUTOSCALER_V1: Final = {"targetCPUUtilizationPercentage", "currentCPUUtilizationPercentage"}
_AUTOSCALER_V2: Final = {"metrics", "behavior", "currentMetrics", "conditions"}


def with_versions(scope: Scope, reads: Collection[Path]) -> Scope:
    """The scope of a rule that reads these paths, with each `PREFERRED` version settled as far as they tell.

    A rule gets the object as sent if it asks which version that was, or reads only what every version has alike.
    Otherwise an autoscaler is v2, unless the rule was written for v1.
    """
    differing = {path[:3] for path in reads if path and path[0] in ("object", "pod")} - _ALIKE
    fields = {path[2] for path in reads if len(path) > 2 and path[0] == "object" and path[1] in ("spec", "status")}

    def settled(kind: KindPattern) -> KindPattern:
        if kind.version != PREFERRED:
            return kind
        is_autoscaler = kind.group in ("*", AUTOSCALER[0]) and kind.kind == AUTOSCALER[1]
        if not _VERSION_FIELDS.isdisjoint(reads) or differing <= (_AUTOSCALER_ALIKE if is_autoscaler else set()):
            return structs.replace(kind, version="*")
        if is_autoscaler:
            version = "v1" if fields & _AUTOSCALER_V1 and not fields & _AUTOSCALER_V2 else "v2"
            return KindPattern(*AUTOSCALER, kind.subresource, version)
        return kind

    return structs.replace(scope, kinds=tuple(map(settled, scope.kinds)))
