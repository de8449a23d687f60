"""The API version in which a rule reads a kind, where its policy names none."""

from collections.abc import Collection
from typing import Final

from msgspec import structs

from webhook.data import Path
from webhook.engine.rule import PREFERRED, KindPattern, Scope
from webhook.kube.versions import AUTOSCALER

_VERSION_FIELDS: Final = {("object", "apiVersion"), ("request", "kind", "version"), ("request", "resource", "version")}
_AUTOSCALER_V1: Final = {"targetCPUUtilizationPercentage", "currentCPUUtilizationPercentage"}
_AUTOSCALER_V2: Final = {"metrics", "behavior", "currentMetrics", "conditions"}


def with_versions(scope: Scope, reads: Collection[Path]) -> Scope:
    """The scope of a rule that reads these paths, with each `PREFERRED` version settled as far as they tell.

    A rule that asks which version was sent gets the object as sent. An autoscaler is v2, unless the rule was
    written for v1.
    """
    fields = {path[2] for path in reads if len(path) > 2 and path[0] == "object" and path[1] in ("spec", "status")}

    def settled(kind: KindPattern) -> KindPattern:
        if kind.version != PREFERRED:
            return kind
        if not _VERSION_FIELDS.isdisjoint(reads):
            return structs.replace(kind, version="*")
        if kind.group in ("*", AUTOSCALER[0]) and kind.kind == AUTOSCALER[1]:
            version = "v1" if fields & _AUTOSCALER_V1 and not fields & _AUTOSCALER_V2 else "v2"
            return KindPattern(*AUTOSCALER, kind.subresource, version)
        return kind

    return structs.replace(scope, kinds=tuple(map(settled, scope.kinds)))
