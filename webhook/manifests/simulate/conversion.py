"""An object in another API version, where that can be worked out without a cluster."""

from webhook.base.data import Object
from webhook.engine.lookups import UnknownError
from webhook.kube.kinds import NAMESPACED, join_api_version, split_api_version
from webhook.kube.schema.crd import CustomKind
from webhook.kube.versions import AUTOSCALER, preferred_version
from webhook.manifests.simulate.autoscaler import V1, V2, to_v1, to_v2


def preferred_of(group: str, kind: str, custom: CustomKind | None) -> str:
    """The version that a cluster prefers for a kind. Empty where that is not known."""
    return "v2" if (group, kind) == AUTOSCALER else preferred_version(custom.served if custom else ())


def convert(value: Object, version: str, custom: CustomKind | None) -> Object:
    """The object as the API server gives it in `version`. Raises `UnknownError`."""
    (group, own), kind = split_api_version(value["apiVersion"]), value["kind"]
    wanted = join_api_version(group, version)
    if (group, kind) == AUTOSCALER and {value["apiVersion"], wanted} <= {V1, V2}:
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
