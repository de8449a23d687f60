"""Where each value of a chunk is written. A reader's spans say less: they hide aliases, merges and repeated keys."""

from json import JSONDecodeError

from webhook.base.data import JSON
from webhook.documents.by_line import read_numbered
from webhook.documents.editing.layout.from_events import yaml_layout
from webhook.documents.editing.layout.from_json import JsonNode
from webhook.documents.editing.layout.from_lines import LineBlock, line_layout
from webhook.documents.editing.layout.nodes import Entry, Node
from webhook.documents.from_json import parse_json
from webhook.documents.from_yaml import parse_yaml
from webhook.documents.reader import starts_as_json
from webhook.documents.source import SourceText

__all__ = ["Entry", "JsonNode", "LineBlock", "Node", "read_layout"]


def read_layout(text: str) -> list[tuple[JSON, Node]]:
    """The value and the node of each document of a chunk that is known to be readable."""
    numbered = read_numbered(text)
    if value := numbered.value:
        return [(value, line_layout(text, value, numbered.numbers))]
    source = SourceText(text, "")
    if starts_as_json(text):
        try:
            return [(value, JsonNode(text, span[1], span[2])) for value, span in parse_json(source, strict=False)]
        except JSONDecodeError:
            pass  # Text that starts like JSON may still be YAML.
    found = zip(parse_yaml(source, strict=False, positions=False), yaml_layout(text), strict=True)
    return [(value, node) for (value, _), node in found if value is not None]
