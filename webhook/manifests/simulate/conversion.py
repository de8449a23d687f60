"""An object in another API version, where that can be worked out without a cluster."""

from webhook.base.data import Object, dig
from webhook.engine.lookups import UnknownError
from webhook.kube.kinds import NAMESPACED, split_api_version
from webhook.kube.versions import AUTOSCALER, preferred_version
from webhook.manifests.simulate.autoscaler import V1, V2, to_v1, to_v2
from webhook.manifests.simulate.filling import maps_in


def served_versions(definition: Object) -> list[str]:
    """`definition` is the `spec` of a CustomResourceDefinition."""
    return [
        each["name"] for each in maps_in(definition, "versions") if each.get("served") and type(each.get("name")) is str
    ]


def preferred_of(group: str, kind: str, definition: Object) -> str:
    """The version that a cluster prefers for a kind. Empty where that is not known."""
    return "v2" if (group, kind) == AUTOSCALER else preferred_version(served_versions(definition))


def convert(value: Object, version: str, definition: Object) -> Object:
    """The object as the API server gives it in `version`. Raises `UnknownError`.

    `definition` is the `spec` of the kind's CustomResourceDefinition, or empty.
    """
    (group, own), kind = split_api_version(value["apiVersion"]), value["kind"]
    wanted = f"{group}/{version}".lstrip("/")
    if (group, kind) == AUTOSCALER and {value["apiVersion"], wanted} <= {V1, V2}:
        # Even its own version is reached through v2, which rewrites the annotations.
        return to_v2(value) if wanted == V2 else to_v1(to_v2(value))
    if version == own:
        return value
    hint = f"write the object as {wanted}"
    if not definition:
        if (group, kind) not in NAMESPACED:
            hint += f", or pass --cluster the CustomResourceDefinition of {kind}"
    elif missing := {own, version}.difference(served_versions(definition)):
        hint = f"the CustomResourceDefinition of {kind} does not serve {' or '.join(sorted(missing))}"
    elif dig(definition, ("conversion", "strategy")) in (None, "None"):
        return {**value, "apiVersion": wanted}
    else:
        hint = f"only its conversion webhook can tell: {hint}"
    raise UnknownError(f"the {kind} as {wanted}", hint)
