"""Types from a JSON Schema, such as a CustomResourceDefinition holds. What makes no sense in one counts as unknown."""

from typing import Final

from webhook.base.data import JSON, Object
from webhook.lint.values import ANY, NULL, Value, one, union

_SCALARS: Final = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean"}


def of_schema(schema: JSON, definitions: Object, resolved: dict[str, Value]) -> Value:
    """`resolved` holds the definitions that are already known, and gains the others."""
    if type(schema) is not dict:
        return ANY
    if (name := str(schema.get("$ref", "")).rpartition("/")[2]) in definitions:
        if name not in resolved:
            resolved[name] = ANY
            resolved[name] = of_schema(definitions[name], definitions, resolved).changed(name=name)
        return resolved[name]
    kind = str(schema.get("type", ""))
    if schema.get("x-kubernetes-int-or-string"):
        return union([one("number", origin="schema"), one("string", origin="schema")])
    if kind in _SCALARS:
        values = tuple(schema["enum"]) if type(schema.get("enum")) is list else ()
        name = "time" if kind == "string" and schema.get("format") == "date-time" else ""
        return one(_SCALARS[kind], name=name, values=values, origin="schema")
    if kind == "array":
        return one("array", rest=of_schema(schema.get("items"), definitions, resolved), origin="schema")
    if kind == "object":
        return _map(schema, definitions, resolved)
    if kind == "null":
        return Value((NULL,))
    options = schema.get("anyOf")
    return union(of_schema(each, definitions, resolved) for each in options) if type(options) is list else ANY


def _map(schema: Object, definitions: Object, resolved: dict[str, Value]) -> Value:
    properties = schema["properties"] if type(schema.get("properties")) is dict else {}
    fields = {key: of_schema(each, definitions, resolved).or_null() for key, each in properties.items()}
    rest = None
    if schema.get("x-kubernetes-preserve-unknown-fields") or schema.get("x-kubernetes-embedded-resource"):
        rest = ANY
    elif schema.get("additionalProperties") or not fields:
        rest = of_schema(schema.get("additionalProperties"), definitions, resolved)
    return one("object", fields=fields, rest=rest, origin="schema")
