"""The types of the names that a policy's expressions start from."""

from collections.abc import Collection, Iterable
from typing import Final

from msgspec import structs

from webhook.engine.rule import Scope
from webhook.engine.target import ALL_OPERATIONS, PREFERRED, KindPattern
from webhook.kube.kinds import NAMESPACED
from webhook.kube.subresources import REVIEW_BODIES
from webhook.kube.workloads import POD_PATHS
from webhook.lint.types.catalog import Catalog, of_type
from webhook.lint.types.values import NULL, TypeUnion, list_of, of_data, one, union
from webhook.policy.names import Names

_ALWAYS_NULL: Final = TypeUnion((NULL,))


def names_of(scope: Scope, declared: Names, custom: Collection[KindPattern], catalog: Catalog) -> dict[str, TypeUnion]:
    """The type of each name but variables and forEach items. `custom` are the kinds added to `Workload`."""
    subject = union(_with_fixed_kind(catalog.of(kind), kind) for kind in scope.kinds)
    names = {
        "object": subject.or_null() if scope.operations - {"DELETE"} else _ALWAYS_NULL,
        "oldObject": subject.or_null() if scope.operations & {"UPDATE", "DELETE"} else _ALWAYS_NULL,
        "namespaceObject": of_type("core.v1.Namespace").or_null() if in_namespaces(scope.kinds) else _ALWAYS_NULL,
        "params": of_data(declared.params, "params"),
    }
    if {"CREATE", "UPDATE"} <= scope.operations:
        names["oldObject"] = names["oldObject"].with_gap("oldObject")
    (request,) = of_type("admission.v1.AdmissionRequest").options
    fields = {key: value.with_gap("") for key in request.fields if (value := request.field(key))}
    fields["operation"] = one("string", values=tuple(sorted(ALL_OPERATIONS)), origin="schema")
    fields |= {key: names[key] for key in ("object", "oldObject")}
    names["request"] = one("object", fields=fields, origin="schema")
    containers = list_of(union(map(of_type, ("core.v1.Container", "core.v1.EphemeralContainer"))))
    pods = ["core.v1.Pod" if kind.kind == "Pod" else "core.v1.PodTemplateSpec" for kind in scope.kinds]
    if KindPattern("*", "*") in scope.kinds:
        pods.append("core.v1.Pod")
    names["pod"] = union(map(of_type, pods))
    workloads = {*POD_PATHS, *((kind.group, kind.kind) for kind in custom)}
    always_pods = all((kind.group, kind.kind) in workloads for kind in scope.kinds)
    names["containers"] = containers if always_pods else containers.or_null()
    if not always_pods:
        names["pod"] = names["pod"].or_null()
    for old, new in (("oldPod", "pod"), ("oldContainers", "containers")):
        value = names[new].or_null().with_gap("oldObject") if "CREATE" in scope.operations else names[new]
        names[old] = value if scope.operations & {"UPDATE", "DELETE"} else _ALWAYS_NULL
    for name, source in declared.data.items():
        each = catalog.of(KindPattern(source.group, source.kind, version=PREFERRED))
        names[name] = each.or_null() if source.name else list_of(each)
        if name in declared.index_by:
            names[name] = one("object", rest=list_of(each))
    return names


def in_namespaces(kinds: Iterable[KindPattern]) -> bool:
    return any(NAMESPACED.get((kind.group, kind.kind), True) or kind.kind == "Namespace" for kind in kinds)


def _with_fixed_kind(value: TypeUnion, kind: KindPattern) -> TypeUnion:
    """An object's type with only one value for `kind`, so that a comparison with a misspelt kind is noticed."""
    if "*" in kind.kind or kind.subresource in REVIEW_BODIES or not value.known:
        return value
    fixed = one("string", values=(kind.kind,), origin="schema")
    return TypeUnion(tuple(structs.replace(each, fields={**each.fields, "kind": fixed}) for each in value.present))
