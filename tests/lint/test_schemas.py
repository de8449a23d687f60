"""The JSON Schemas are current, and agree with the loader on what is a valid file."""

import copy
import json
import runpy

import pytest
from jsonschema import Draft7Validator
from referencing import Registry, Resource

from tests.support import ROOT
from webhook.base.errors import InputError
from webhook.documents import Document, find_files, read_file
from webhook.documents.convert import convert

GENERATOR = runpy.run_path(str(ROOT / "tools/json_schemas.py"))
SCHEMAS = {file.name: json.loads(file.read_text()) for file in (ROOT / "schemas").glob("*.json")}
REGISTRY = Registry().with_resources((name, Resource.from_contents(schema)) for name, schema in SCHEMAS.items())
FILE_OF = {model.__name__: file for file, model in GENERATOR["MODELS"].items()}
SPECS = {
    "Policy": {"match": {"kinds": ["Pod"]}, "rules": [{"name": "a", "assert": "object"}]},
    "PolicyException": {"policies": ["a"], "match": {"names": ["b"]}, "reason": "c"},
    "Test": {"object": "pod.yaml", "cases": [{"name": "a", "expect": "pass"}]},
}
BROKEN = {
    "unknown-key": ("Policy", {"rule": []}),
    "unknown-action": ("Policy", {"action": "Enforce"}),
    "kinds-as-text": ("Policy", {"match": {"kinds": "Pod"}}),
    "no-assert": ("Policy", {"rules": [{"name": "a"}]}),
    "name-with-space": ("Policy", {"rules": [{"name": "a b", "assert": "object"}]}),
    "containers-in-policy": ("Policy", {"match": {"kinds": ["Pod"], "containers": ["a"]}}),
    "empty-reason": ("PolicyException", {"reason": ""}),
    "no-policies": ("PolicyException", {"policies": []}),
    "no-cases": ("Test", {"cases": []}),
    "unknown-outcome": ("Test", {"cases": [{"name": "a", "expect": "deny"}]}),
}


def complaints(value, file):
    return [error.message for error in Draft7Validator(SCHEMAS[file], registry=REGISTRY).iter_errors(value)]


def test_files_are_current():
    generated = {path.name: json.loads(text) for path, text in GENERATOR["generated"]().items()}
    assert generated == SCHEMAS, "run: python tools/json_schemas.py"
    for schema in SCHEMAS.values():
        Draft7Validator.check_schema(schema)


def test_bundled_files_and_examples_are_valid():
    files = find_files(folder for folder in (ROOT / "policies", ROOT / "examples") if folder.is_dir())
    values = [(file, document.value) for file in files for document in read_file(file)]
    ours = [
        (file, value) for file, value in values if type(value) is dict and value.get("apiVersion") == "admit.dev/v1"
    ]
    assert {"Policy", "Test"} <= {value["kind"] for _, value in ours}
    assert {file: found for file, value in ours if (found := complaints(value, "admit.schema.json"))} == {}


@pytest.mark.parametrize(("kind", "change"), BROKEN.values(), ids=BROKEN)
def test_what_the_loader_refuses_is_invalid(kind, change):
    value = {"apiVersion": "admit.dev/v1", "kind": kind, "metadata": {"name": "a"}, "spec": copy.deepcopy(SPECS[kind])}
    assert complaints(value, FILE_OF[kind]) == complaints(value, "admit.schema.json") == []
    value["spec"] |= change
    assert complaints(value, FILE_OF[kind]) and complaints(value, "admit.schema.json")
    with pytest.raises(InputError):
        convert(Document(value, "a.yaml"), GENERATOR["MODELS"][FILE_OF[kind]])
