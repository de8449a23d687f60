"""The types of Kubernetes's own objects, from the table that dry runs use to decode them."""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Final

import msgspec

from webhook.kube.kinds import split_api_version
from webhook.kube.schema.decode import shape_table
from webhook.lint.openapi import of_schema
from webhook.lint.values import ANY, Value, one, union

_SCALARS: Final = {"integer": "number", "boolean": "boolean", "string": "string", "bytes": "string"}
_STREAMS: Final = {"stdin": "boolean", "stdout": "boolean", "stderr": "boolean", "tty": "boolean"}
_HEAD: Final = {"apiVersion": "string", "kind": "string"}
#: What a review holds that no manifest does, in the table's notation.
_OF_REVIEWS: Final[dict[str, dict[str, str]]] = {
    "core.v1.PodExecOptions": {**_HEAD, **_STREAMS, "container": "string", "command": "[string?"},
    "core.v1.PodAttachOptions": {**_HEAD, **_STREAMS, "container": "string"},
    "core.v1.PodPortForwardOptions": {**_HEAD, "ports": "[integer"},
    "core.v1.ProxyOptions": {**_HEAD, "path": "string"},
    "authentication.v1.UserInfo": {"username": "string", "uid": "string", "groups": "[string?", "extra": "{[string"},
    "meta.v1.GroupVersionKind": dict.fromkeys(("group", "version", "kind"), "string?"),
    "meta.v1.GroupVersionResource": dict.fromkeys(("group", "version", "resource"), "string?"),
    # CreateOptions, UpdateOptions and DeleteOptions in one.
    "meta.v1.Options": {
        **_HEAD,
        "dryRun": "[string",
        "fieldManager": "string",
        "fieldValidation": "string",
        "gracePeriodSeconds": "integer?",
        "ignoreStoreReadErrorWithClusterBreakingPotential": "boolean?",
        "orphanDependents": "boolean?",
        "preconditions": "any",
        "propagationPolicy": "string?",
    },
}
#: The schema calls these optional, but an object that a cluster takes has them.
_THERE_ANYWAY: Final = frozenset(
    "apiVersion kind image imagePullPolicy reference username group version resource selector "  # noqa: SIM905
    "ObjectMeta.name ObjectMeta.namespace ObjectMeta.uid ObjectMeta.creationTimestamp ObjectMeta.generation "
    "PodExecOptions.container ServicePort.targetPort HTTPIngressPath.path".split()
)
_PROFILES: Final = "RuntimeDefault Localhost Unconfined"
_PROTOCOLS: Final = "TCP UDP SCTP"
_ENUMS: Final = {
    "AppArmorProfile.type": _PROFILES,
    "Container.imagePullPolicy": "Always IfNotPresent Never",
    "ContainerPort.protocol": _PROTOCOLS,
    "CronJobSpec.concurrencyPolicy": "Allow Forbid Replace",
    "DeploymentStrategy.type": "Recreate RollingUpdate",
    "EphemeralContainer.imagePullPolicy": "Always IfNotPresent Never",
    "HTTPIngressPath.pathType": "Exact Prefix ImplementationSpecific",
    "NetworkPolicyPort.protocol": _PROTOCOLS,
    "PersistentVolumeSpec.persistentVolumeReclaimPolicy": "Retain Delete Recycle",
    "PodOS.name": "linux windows",
    "PodSpec.dnsPolicy": "ClusterFirst ClusterFirstWithHostNet Default None",
    "PodSpec.restartPolicy": "Always OnFailure Never",
    "RoleRef.kind": "Role ClusterRole",
    "SeccompProfile.type": _PROFILES,
    "SecurityContext.procMount": "Default Unmasked",
    "ServicePort.protocol": _PROTOCOLS,
    "ServiceSpec.externalTrafficPolicy": "Cluster Local",
    "ServiceSpec.type": "ClusterIP NodePort LoadBalancer ExternalName",
    "Subject.kind": "User Group ServiceAccount",
    "Taint.effect": "NoSchedule PreferNoSchedule NoExecute",
    "Toleration.effect": "NoSchedule PreferNoSchedule NoExecute",
}
_RESOURCES: Final = ("cpu", "memory", "storage", "ephemeral-storage")


def of_kind(group: str, kind: str) -> dict[str, Value]:
    """A built-in kind in each of its stable versions. Empty for any other kind."""
    return {version: of_shape(name) for version, name in _versions().get((group, kind), {}).items()}


@cache
def _versions() -> dict[tuple[str, str], dict[str, str]]:
    versions: dict[tuple[str, str], dict[str, str]] = {}
    for key, name in shape_table().kinds.items():
        api_version, kind = key.split()
        group, version = split_api_version(api_version)
        versions.setdefault((group, kind), {})[version] = name
    return versions


@cache
def of_shape(shape: str) -> Value:
    if shape[0] == "[":
        return one("array", rest=of_shape(shape[1:]), origin="schema")
    if shape[0] == "{":
        rest = of_shape(shape[1:])
        usual = {key: rest.or_null().with_gap(key) for key in _RESOURCES if shape == "{quantity"}
        return one("object", name="ResourceList" if usual else "", fields=usual, rest=rest, origin="schema")
    if shape in ("quantity", "time"):
        return one("string", name=shape, origin="schema")
    if shape == "port":
        return union([of_shape("integer"), of_shape("string")])
    if shape in _SCALARS:
        return one(_SCALARS[shape], origin="schema")
    if shape in _OF_REVIEWS:
        return _structure(shape, _OF_REVIEWS[shape], {})
    raw = shape_table().types.get(shape)
    return _structure(shape, *msgspec.json.decode(raw)) if raw else ANY


def _structure(full_name: str, written: dict[str, str], defaults: dict[str, object]) -> Value:
    name = full_name.rpartition(".")[2]
    fields: dict[str, Value | Callable[[], Value]] = {}
    for key, marked in written.items():
        shape = marked.removesuffix("?")
        value = of_shape(shape)
        if values := _ENUMS.get(f"{name}.{key}"):
            value = value.changed(values=tuple(values.split()))
        # The table has no word on the zeros of metadata, which the server fills in itself.
        if shape == marked and (shape in _SCALARS or shape[0] in "[{") and key != "deletionGracePeriodSeconds":
            value = value.changed(dropped=True)
        always = key in defaults or (shape != marked and shape[0] == "[") or {key, f"{name}.{key}"} & _THERE_ANYWAY
        fields[key] = value.or_null().with_gap("" if always else key)
    if written.get("status") == "any":
        fields["status"] = partial(of_model, full_name, "status")
    return one("object", name=name, fields=fields, origin="schema")


@cache
def of_model(full_name: str, key: str = "") -> Value:
    """What the table leaves out, from lightkube's models. They are slow to import, and few rules need them."""
    group, version, name = full_name.split(".")
    try:
        model = getattr(importlib.import_module(f"lightkube.models.{group}_{version}"), name)
    except (ImportError, AttributeError):
        return ANY
    if key:
        model = next((field.type for field in msgspec.structs.fields(model) if field.name == key), object)
    schema = msgspec.json.schema(model)
    return of_schema(schema, schema.get("$defs", {}), {"ObjectMeta": of_shape("meta.v1.ObjectMeta")}).or_null()
