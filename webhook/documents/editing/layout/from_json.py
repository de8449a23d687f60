"""The layout of JSON, found a level at a time. libyaml refuses some JSON, such as escaped emoji."""

from webhook.documents.editing.layout.nodes import Entry, Node
from webhook.documents.from_json import scan_members


class JsonNode(Node):
    def __init__(self, text: str, start: int, end: int) -> None:
        first = text[start]
        super().__init__("map" if first == "{" else "list" if first == "[" else "scalar", start, end)
        self.flow = first in "{["
        self._text = text

    def entries(self) -> list[Entry]:
        if self.flow and not self.members:
            text = self._text
            self.members = [
                Entry(key, at, text.rfind(":", at, start) + 1 or at, JsonNode(text, start, end))
                for key, at, start, end in scan_members(text, self.start)
            ]
        return self.members
