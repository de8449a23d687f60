"""What the one reader of CustomResourceDefinitions takes from them."""

import pytest

from webhook.base.data import OTHER_KEYS
from webhook.kube.schema.crd import CustomKind

SIZE = {"type": "integer", "default": 1}
PART = {"type": "object", "properties": {"size": SIZE, "note": {"type": "string", "nullable": True}}}


def widget(schema):
    versions = [{"name": "v1", "schema": {"openAPIV3Schema": schema}}, {"name": "v0", "served": False}, "junk"]
    names = {"kind": "Widget", "plural": "widgetry"}
    return CustomKind({"spec": {"group": "a.example", "names": names, "scope": "Cluster", "versions": versions}})


def test_names_and_versions():
    kind = widget({})
    assert (kind.group, kind.kind, kind.resource, kind.scope) == ("a.example", "Widget", "widgetry", "Cluster")
    assert (kind.served, kind.has_conversion_webhook) == (["v1"], False)


@pytest.mark.parametrize(
    ("schema", "value", "expected"),
    [
        pytest.param(PART, {}, {"size": 1}, id="absent"),
        pytest.param(PART, {"size": None, "note": None}, {"size": 1, "note": None}, id="only-nullable-nulls-stay"),
        pytest.param(PART, {OTHER_KEYS: "?"}, {OTHER_KEYS: "?"}, id="not-surely-absent"),
        pytest.param({"type": "array", "items": PART}, [{}, {"size": 0}], [{"size": 1}, {"size": 0}], id="items"),
        pytest.param({"type": "object", "additionalProperties": PART}, {"a": {}}, {"a": {"size": 1}}, id="map"),
        pytest.param({"properties": {"a": PART | {"default": {}}}}, {}, {"a": {"size": 1}}, id="within-a-default"),
        pytest.param({"properties": ["junk"], "items": 1}, {"a": None}, {"a": None}, id="junk"),
    ],
)
def test_defaults(schema, value, expected):
    assert widget(schema).type_in("v1").with_defaults(value) == expected


def test_only_an_open_map_takes_other_keys():
    assert widget(PART).type_in("v1").rest is None
    assert widget(PART | {"x-kubernetes-preserve-unknown-fields": True}).type_in("v1").rest is not None
