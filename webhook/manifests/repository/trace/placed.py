"""A value in which every part knows where it is written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, Final

from webhook.base.data import JSON, Path, Unknown, dig
from webhook.base.text import as_text
from webhook.documents import Location
from webhook.documents.place import Place

#: The value of a node that something has set, to what is not known.
OPAQUE: Final = object()
#: Flux's variables and kustomize's own.
_VARIABLE: Final = re.compile(r"\$[{(]").search


class Placed:
    """A map of nodes, a list of nodes, or a scalar. It can be read as any of them, and is empty if it is another."""

    __slots__ = ("place", "removed", "value")

    def __init__(self, value: JSON, place: Place) -> None:
        self.place = place
        self.value: Any = value
        #: By key, the place of the patch that took it out of this map.
        self.removed: dict[str, Place] = {}
        if type(value) is dict:
            self.value = {key: Placed(each, place.at(key)) for key, each in value.items()}
        elif type(value) is list:
            self.value = [Placed(each, place.at(index)) for index, each in enumerate(value)]

    @property
    def fields(self) -> dict[str, Placed]:
        return self.value if type(self.value) is dict else {}

    @property
    def items(self) -> list[Placed]:
        return self.value if type(self.value) is list else []

    @property
    def is_scalar(self) -> bool:
        return type(self.value) not in (dict, list)

    @property
    def text(self) -> str:
        return "" if self.value is OPAQUE or not self.is_scalar else as_text(self.value)

    def __getitem__(self, key: str) -> Placed:
        """A field, or a null in the place where it would be."""
        return self.fields.get(key) or Placed(None, self.place.at(key))

    def texts(self) -> dict[str, str]:
        return {key: each.text for key, each in self.fields.items()}

    def copy(self) -> Placed:
        twin = Placed(None, self.place)
        if type(self.value) is dict:
            twin.value = {key: each.copy() for key, each in self.fields.items()}
        else:
            twin.value = self.value if self.is_scalar else [each.copy() for each in self.items]
        return twin

    def remove(self, key: str, by: Place) -> None:
        if self.fields.pop(key, None):
            self.removed[key] = by

    def maps_at(self, keys: Iterable[str], create: bool = False) -> list[Placed]:
        """The maps that keys lead to, through every item of the lists on the way. `create` adds those missing."""
        found = [self]
        for key in keys:
            for each in found:
                if create and each[key].value is None:
                    each.fields[key] = Placed({}, each.place.at(key))
            found = [item for each in found for item in each[key].items or [each[key]] if type(item.value) is dict]
        return found

    def walk(self) -> Iterator[Placed]:
        yield self
        for child in self.items or self.fields.values():
            yield from child.walk()

    def locate(self, actual: JSON, path: Path) -> Location | None:
        """Where the field at `path` of `actual` is set, if this node is what `actual` was made from and agrees."""
        node = self
        for position, step in enumerate(path):
            if node.value is OPAQUE or _VARIABLE(node.text):
                return node.place.locate()
            found = dig(actual, (step,))
            child = node._item(actual, step) if type(step) is int else node.fields.get(str(step))
            if child is None:
                if found is not None and type(found) is not Unknown:
                    return None
                if type(step) is str and step in node.removed:
                    return node.removed[step].locate()
                return node.place.at(*path[position:]).locate()
            node, actual = child, found
        return node.place.locate() if node._could_be(actual) else None

    def _item(self, actual: JSON, index: int) -> Placed | None:
        """The item that became `actual[index]`: by its name, if it has one, as lists may have been reordered."""
        items = self.items
        is_aligned = type(actual) is list and 0 <= index < len(actual) == len(items)
        name = dig(actual, (index, "name"))
        if is_aligned and items[index]["name"].value == name:
            return items[index]
        named = [each for each in items if name is not None and each["name"].value == name]
        if len(named) == 1:
            return named[0]
        return items[index] if is_aligned and items[index]["name"]._could_be(name) else None

    def _could_be(self, actual: JSON) -> bool:
        if self.value is OPAQUE or type(actual) is Unknown or _VARIABLE(self.text):
            return True
        if not self.is_scalar:
            return type(actual) is type(self.value) or not (self.value or actual)
        if self.value == actual or self.text == as_text(actual):
            return True
        # A reference to another object gets that object's prefix, suffix and hash.
        is_name = any(str(key).endswith(("name", "Name")) for key in self.place.path[-1:])
        return is_name and type(actual) is str and bool(self.text) and self.text in actual
