"""The types of the names that a policy's expressions start from."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Final

from msgspec import structs

from webhook.base.data import Object, dig
from webhook.engine.rule import PREFERRED, KindPattern, Scope
from webhook.kube.glob import glob_match
from webhook.kube.kinds import NAMESPACED
from webhook.kube.versions import preferred_version
from webhook.kube.workloads import POD_PATHS
from webhook.lint.builtin import of_kind, of_model, of_shape
from webhook.lint.openapi import of_schema
from webhook.lint.values import ANY, NULL, Value, list_of, of_data, one, union
from webhook.policy.match import ALL_OPERATIONS
from webhook.policy.names import Names

#: The subresources whose reviews hold something other than their parent.
_OPTIONS: Final = {
    "exec": "core.v1.PodExecOptions",
    "attach": "core.v1.PodAttachOptions",
    "portforward": "core.v1.PodPortForwardOptions",
    "proxy": "core.v1.ProxyOptions",
    "binding": "core.v1.Binding",
}
_MODELS: Final = {
    "scale": "autoscaling.v1.Scale",
    "eviction": "policy.v1.Eviction",
    "token": "authentication.v1.TokenRequest",
}
_SCHEMA: Final = ("schema", "openAPIV3Schema")
_ALWAYS_NULL: Final = Value((NULL,))


class Catalog:
    """The schema of each kind: the built-in ones, and those of the CustomResourceDefinitions that were given."""

    def __init__(self, crds: Iterable[Object]) -> None:
        self.crds = {(str(dig(crd, ("spec", "group"))), str(dig(crd, ("spec", "names", "kind")))): crd for crd in crds}
        self._custom = cache(self._of_crd)

    def of(self, pattern: KindPattern) -> Value:
        if pattern.subresource in _OPTIONS:
            return of_shape(_OPTIONS[pattern.subresource])
        if pattern.subresource in _MODELS:
            return of_model(_MODELS[pattern.subresource]).not_null()
        if "*" in pattern.subresource:
            return ANY
        schemas = [
            schema
            for versions in self.versions(pattern)
            for name, schema in versions.items()
            if glob_match(pattern.version or preferred_version(versions), name)
        ]
        return union(schemas) if schemas else _with_metadata(ANY)

    def versions(self, pattern: KindPattern) -> list[dict[str, Value]]:
        """For each known kind that fits the pattern, the schema of each version that is served."""
        if built_in := of_kind(pattern.group, pattern.kind):
            return [built_in]
        return [self._custom(key) for key in self.crds if key[1] == pattern.kind and pattern.group in ("*", key[0])]

    def _of_crd(self, key: tuple[str, str]) -> dict[str, Value]:
        versions = dig(self.crds[key], ("spec", "versions"))
        return {
            str(dig(each, ("name",))): _with_metadata(of_schema(dig(each, _SCHEMA), {}, {}), key[1])
            for each in (versions if type(versions) is list else ())
            if dig(each, ("served",)) is not False
        }


def _with_metadata(body: Value, name: str = "") -> Value:
    text = of_shape("string")
    head = {"apiVersion": text, "kind": text, "metadata": of_shape("meta.v1.ObjectMeta")}
    if body.kinds != {"object"}:
        return one("object", fields=head, rest=ANY, origin="schema")
    return body.changed(name=name, fields={**body.present[0].fields, **head})


def names_of(scope: Scope, declared: Names, custom: Collection[KindPattern], catalog: Catalog) -> dict[str, Value]:
    """All but the variables and the forEach bindings. `custom` are the kinds that were added to `Workload`."""
    subject = union(_told_apart(catalog.of(kind), kind) for kind in scope.kinds)
    names = {
        "object": _only_for(subject, scope, {"CREATE", "UPDATE", "CONNECT"}),
        "oldObject": _only_for(subject, scope, {"UPDATE", "DELETE"}),
        "namespaceObject": of_shape("core.v1.Namespace").or_null() if in_namespaces(scope.kinds) else _ALWAYS_NULL,
        "params": of_data(declared.params, "params"),
    }
    if {"CREATE", "UPDATE"} <= scope.operations:
        names["oldObject"] = names["oldObject"].with_gap("oldObject")
    names["request"] = _request(names["object"], names["oldObject"])
    containers = list_of(union(map(of_shape, ("core.v1.Container", "core.v1.EphemeralContainer"))))
    pods = ["core.v1.Pod" if kind.kind == "Pod" else "core.v1.PodTemplateSpec" for kind in scope.kinds]
    names["pod"] = union(map(of_shape, [*pods, *(["core.v1.Pod"] if KindPattern("*", "*") in scope.kinds else [])]))
    workloads = {*POD_PATHS, *((kind.group, kind.kind) for kind in custom)}
    always_pods = all((kind.group, kind.kind) in workloads for kind in scope.kinds)
    names["containers"] = containers if always_pods else containers.or_null()
    if not always_pods:
        names["pod"] = names["pod"].or_null()
    for name, source in declared.data.items():
        each = catalog.of(KindPattern(source.group, source.kind, version=PREFERRED))
        names[name] = each.or_null() if source.name else list_of(each)
    return names


def in_namespaces(kinds: Iterable[KindPattern]) -> bool:
    return any(NAMESPACED.get((kind.group, kind.kind), True) or kind.kind == "Namespace" for kind in kinds)


def _told_apart(value: Value, kind: KindPattern) -> Value:
    """Fixes `kind`, so that comparing it with a misspelt one shows."""
    if "*" in kind.kind or kind.subresource in _OPTIONS or kind.subresource in _MODELS or not value.known:
        return value
    fixed = one("string", values=(kind.kind,), origin="schema")
    return Value(tuple(structs.replace(each, fields={**each.fields, "kind": fixed}) for each in value.present))


def _only_for(subject: Value, scope: Scope, operations: set[str]) -> Value:
    return subject.or_null() if scope.operations & operations else _ALWAYS_NULL


def _request(new: Value, old: Value) -> Value:
    shapes = {
        **dict.fromkeys(("uid", "name", "namespace", "subResource", "requestSubResource"), "string"),
        **dict.fromkeys(("kind", "requestKind"), "meta.v1.GroupVersionKind"),
        **dict.fromkeys(("resource", "requestResource"), "meta.v1.GroupVersionResource"),
        "dryRun": "boolean",
        "options": "meta.v1.Options",
        "userInfo": "authentication.v1.UserInfo",
    }
    fields = {key: of_shape(shape).or_null() for key, shape in shapes.items()}
    fields |= {key: fields[key].changed(dropped=True) for key in ("namespace", "subResource", "requestSubResource")}
    operation = one("string", values=tuple(sorted(ALL_OPERATIONS)), origin="schema")
    return one("object", fields={**fields, "operation": operation, "object": new, "oldObject": old}, origin="schema")
