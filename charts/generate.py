"""Write the chart's generated files: the values schema from values.yaml, and the CRDs from the policy models."""

import json
from pathlib import Path
from typing import Any

import yaml

CHART = Path(__file__).parent / "admit"
_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def values_schema() -> str:
    text = (CHART / "values.yaml").read_text()
    lines = text.splitlines()

    def describe(node: yaml.Node, value: Any, line: int) -> dict[str, Any]:
        comments: list[str] = []
        while line > 0 and lines[line - 1].lstrip().startswith("#"):
            line -= 1
            comments.insert(0, lines[line].lstrip("# "))
        schema: dict[str, Any] = {"type": _TYPES[type(value)]}
        if prose := " ".join(comment for comment in comments if not comment.startswith("@schema")):
            schema["description"] = prose
        if value and isinstance(value, dict):
            schema["additionalProperties"] = False
            schema["properties"] = {k.value: describe(v, value[k.value], k.start_mark.line) for k, v in node.value}
        for comment in comments:
            if comment.startswith("@schema"):
                schema |= yaml.safe_load(comment.removeprefix("@schema"))
        return schema

    schema = describe(yaml.compose(text), yaml.safe_load(text), 0)
    schema["properties"]["global"] = {"type": "object"}  # Helm adds it when this is a subchart.
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", **schema}, indent=2) + "\n"


def generated() -> dict[Path, str]:
    return {CHART / "values.schema.json": values_schema()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content)
