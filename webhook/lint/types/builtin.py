"""The types of Kubernetes's own objects, from the schema table."""

from collections.abc import Callable
from functools import cache, partial
from typing import Final

from webhook.kube.schema.table import TypeDefinition, definition_of
from webhook.lint.types.values import ANY, TypeUnion, one, union

_SCALARS: Final = {"integer": "number", "boolean": "boolean", "string": "string", "bytes": "string"}
#: The schema calls these optional, but an object that a cluster takes has them.
_THERE_ANYWAY: Final = frozenset(
    "apiVersion kind image imagePullPolicy reference username group version resource selector "  # noqa: SIM905
    "ObjectMeta.name ObjectMeta.namespace ObjectMeta.uid ObjectMeta.creationTimestamp ObjectMeta.generation "
    "PodExecOptions.container ServicePort.targetPort HTTPIngressPath.path".split()
)
_RESOURCES: Final = ("cpu", "memory", "storage", "ephemeral-storage")
METADATA: Final = "meta.v1.ObjectMeta"


@cache
def of_type(name: str, exact: bool = True) -> TypeUnion:
    """A type in the table's notation.

    Within a type that the table has not observed, such as a status, `exact` is false and only fields and their JSON
    types are claimed: the API server validates few of a status's enums, and its usual fields are not known.
    """
    if name[0] == "[":
        return one("array", rest=of_type(name[1:], exact), origin="schema")
    if name[0] == "{":
        rest = of_type(name[1:], exact)
        usual = {key: rest.or_null().with_gap(key) for key in _RESOURCES if exact and name == "{quantity"}
        return one("object", name="ResourceList" if usual else "", fields=usual, rest=rest, origin="schema")
    if name in ("quantity", "time"):
        return one("string", name=name if exact or name == "time" else "", origin="schema")
    if name == "port":
        return union([of_type("integer"), of_type("string")])
    if name in _SCALARS:
        return one(_SCALARS[name], origin="schema")
    return ANY if name == "any" else _structure(name, exact or name == METADATA)


def _structure(name: str, exact: bool) -> TypeUnion:
    definition, short_name = definition_of(name), name.rpartition(".")[2]
    fields: dict[str, TypeUnion | Callable[[], TypeUnion]] = {}
    for key, marked in definition.all_fields().items():
        if exact and definition.defaults is not None:
            fields[key] = _exact_field(short_name, definition, key, marked)
        else:
            fields[key] = _optional(marked.removesuffix("?"))
    if definition.status:
        fields["status"] = partial(_optional, definition.status)
    return one("object", name=short_name, fields=fields, origin="schema")


def _optional(name: str) -> TypeUnion:
    return of_type(name, exact=False).or_null()


def _exact_field(owner: str, definition: TypeDefinition, key: str, marked: str) -> TypeUnion:
    name = marked.removesuffix("?")
    keeps_zero, is_list = name != marked, name[0] == "["
    value = of_type(name)
    if enum := tuple(definition.enums.get(key, ())):
        value = value.changed(rest=value.items().changed(values=enum)) if is_list else value.changed(values=enum)
    # The table does not show that this zero is kept, since the server clears the field of a new object.
    if not keeps_zero and (name in _SCALARS or name[0] in "[{") and key != "deletionGracePeriodSeconds":
        value = value.changed(dropped=True)
    always = key in (definition.defaults or ()) or (keeps_zero and is_list) or {key, f"{owner}.{key}"} & _THERE_ANYWAY
    return value.or_null().with_gap("" if always else key)
