"""An object as the API server gives it in another API version or, for an Event, in the other API group."""

from typing import Final

from webhook.base.data import Object
from webhook.engine.lookups import UnknownError
from webhook.kube.kinds import AUTOSCALER, NAMESPACED, join_api_version, preferred_version, split_api_version
from webhook.kube.schema.crd import CustomKind
from webhook.kube.schema.decode import conform

#: By the field of a core Event, its name in events.k8s.io, where that differs.
_EVENT_FIELDS: Final = {
    "count": "deprecatedCount",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "involvedObject": "regarding",
    "lastTimestamp": "deprecatedLastTimestamp",
    "message": "note",
    "reportingComponent": "reportingController",
    "source": "deprecatedSource",
}


def preferred_for(group: str, kind: str, custom: CustomKind | None) -> str:
    """The version that a cluster prefers for a kind. Empty where that is not known."""
    return "v2" if (group, kind) == AUTOSCALER else preferred_version(custom.served if custom else ())


def in_version(value: Object, version: str, custom: CustomKind | None) -> Object:
    """The object in a version of its group. Raises `UnknownError` if only a cluster can tell."""
    (group, own), kind = split_api_version(value["apiVersion"]), value["kind"]
    wanted = join_api_version(group, version)
    if (group, kind) == AUTOSCALER:
        from webhook.manifests.simulate.autoscaler import V1, V2, to_v1, to_v2  # Most checks have none.

        if {value["apiVersion"], wanted} <= {V1, V2}:
            # Even its own version is reached through v2, which rewrites the annotations.
            return to_v2(value) if wanted == V2 else to_v1(to_v2(value))
    if version == own:
        return value
    hint = f"write the object as {wanted}"
    if not custom:
        if (group, kind) not in NAMESPACED:
            hint += f", or pass --cluster the CustomResourceDefinition of {kind}"
    elif missing := {own, version}.difference(custom.served):
        hint = f"the CustomResourceDefinition of {kind} does not serve {' or '.join(sorted(missing))}"
    elif not custom.has_conversion_webhook:
        return {**value, "apiVersion": wanted}
    else:
        hint = f"only its conversion webhook can tell: {hint}"
    raise UnknownError(f"the {kind} as {wanted}", hint)


def event_in_group(value: Object, group: str) -> Object:
    """An Event of one of the two groups that serve it, as one of `group`, the other."""
    names = _EVENT_FIELDS if group else {new: core for core, new in _EVENT_FIELDS.items()}
    renamed = {names.get(key, key): item for key, item in value.items()}
    return conform(renamed | {"apiVersion": join_api_version(group, "v1")}, [])
