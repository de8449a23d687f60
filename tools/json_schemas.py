"""Writes the JSON Schemas of Admit's files from their models: `python tools/json_schemas.py`."""

import json
from pathlib import Path
from typing import Any

import msgspec

from webhook.check.settings import Settings
from webhook.policy.model import Policy, PolicyException
from webhook.testing.model import Test

FOLDER = Path(__file__).parents[1] / "schemas"
MODELS = {
    "policy.schema.json": Policy,
    "exception.schema.json": PolicyException,
    "test.schema.json": Test,
    "settings.schema.json": Settings,
}
# The draft that editors support best.
_DRAFT = {"$schema": "http://json-schema.org/draft-07/schema#"}


def schema_of(model: type) -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([model], ref_template="#/definitions/{name}")
    return {**_DRAFT, **definitions.pop(model.__name__), "definitions": definitions}


def any_kind() -> dict[str, Any]:
    cases = [
        {"if": {"properties": {"kind": {"const": model.__name__}}, "required": ["kind"]}, "then": {"$ref": file}}
        for file, model in MODELS.items()
    ]
    kinds = {"kind": {"enum": [model.__name__ for model in MODELS.values()]}}
    return {**_DRAFT, "title": "Admit", "type": "object", "required": ["kind"], "properties": kinds, "allOf": cases}


def generated() -> dict[Path, str]:
    schemas = {file: schema_of(model) for file, model in MODELS.items()} | {"admit.schema.json": any_kind()}
    return {FOLDER / file: json.dumps(schema, indent=2) + "\n" for file, schema in schemas.items()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
