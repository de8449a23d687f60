"""Reads a CustomResourceDefinition. Any input is safe: a part that makes no sense counts as absent."""

from msgspec import Struct

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, dig


class CustomType(Struct):
    """One node of a custom kind's OpenAPI schema."""

    #: OpenAPI's name for it, or `int-or-string`. Empty if it may be anything.
    type: str = ""
    format: str = ""
    enum: list[JSON] = []
    nullable: bool = False
    properties: dict[str, "CustomType"] = {}
    #: The defaults of its properties.
    defaults: Object = {}
    #: The type of a list's items, or of a map's values under other keys. None for a map that has only `properties`.
    rest: "CustomType | None" = None

    def with_defaults(self, value: JSON) -> JSON:
        """`value` with its defaults, and without the nulls that the schema does not allow. Changes no argument."""
        if type(value) is list and self.rest:
            return [self.rest.with_defaults(item) for item in value]
        if type(value) is not dict:
            return value
        known = self.properties
        filled = {k: v for k, v in value.items() if v is not None or k not in known or known[k].nullable}
        if OTHER_KEYS not in value:
            filled = self.defaults | filled
        return {k: each.with_defaults(v) if (each := known.get(k, self.rest)) else v for k, v in filled.items()}


class CustomKind:
    def __init__(self, crd: Object) -> None:
        self.group: str = _part(crd, str, "spec", "group")
        self.kind: str = _part(crd, str, "spec", "names", "kind")
        self.resource: str = _part(crd, str, "spec", "names", "plural")
        #: `Namespaced` or `Cluster`. Empty if the definition does not say.
        self.scope: str = _part(crd, str, "spec", "scope")
        #: Without a conversion webhook, its versions differ only in `apiVersion`.
        self.has_conversion_webhook = dig(crd, ("spec", "conversion", "strategy")) not in (None, "None")
        self._versions = {_part(each, str, "name"): each for each in _part(crd, list, "spec", "versions")}
        self.served = [name for name, each in self._versions.items() if name and each.get("served", True)]
        self._types: dict[str, CustomType] = {}

    def replicas_field(self, version: str) -> Path:
        """The field that the `scale` subresource sets. Empty if the version has none."""
        return tuple(_part(self._versions, str, version, "subresources", "scale", "specReplicasPath").split(".")[1:])

    def type_in(self, version: str) -> CustomType:
        """The type of the whole object. Schemas can be large, so each is read when it is first asked for."""
        if version not in self._types:
            self._types[version] = _read_type(dig(self._versions, (version, "schema", "openAPIV3Schema")))
        return self._types[version]


def _part(holder: JSON, expected: type, *path: str) -> JSON:
    """The value at `path` if it has the `expected` type, and otherwise that type's empty value."""
    found = dig(holder, path)
    return found if type(found) is expected else expected()


def _read_type(schema: JSON) -> CustomType:
    if type(schema) is not dict:
        return CustomType()
    written = _part(schema, dict, "properties")
    result = CustomType(
        type="int-or-string" if schema.get("x-kubernetes-int-or-string") else _part(schema, str, "type"),
        format=_part(schema, str, "format"),
        enum=_part(schema, list, "enum"),
        nullable=bool(schema.get("nullable")),
        properties={key: _read_type(each) for key, each in written.items()},
        defaults={key: each["default"] for key, each in written.items() if type(each) is dict and "default" in each},
    )
    is_open = schema.get("x-kubernetes-preserve-unknown-fields") or schema.get("x-kubernetes-embedded-resource")
    if "items" in schema or schema.get("additionalProperties") or is_open or not written:
        result.rest = _read_type(schema.get("items") or schema.get("additionalProperties"))
    return result
