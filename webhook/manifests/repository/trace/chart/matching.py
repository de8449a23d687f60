"""Follows a field of a rendered object down its template's outline, while only one part can have printed it."""

import re
from itertools import chain, takewhile
from typing import Final

from webhook.base.data import JSON, Path, dig
from webhook.base.text import as_text
from webhook.documents import Location
from webhook.manifests.repository.trace.chart.outline import ACTION, Part
from webhook.manifests.repository.trace.chart.values import Defaults
from webhook.manifests.repository.trace.placed import OPAQUE, Placed

#: Text that is not simply a value: a block, a flow collection, an anchor, a tag or an escape.
_NOT_PLAIN: Final = re.compile(r"^[|>{\[&*!]|\\|''|\$\{|\n|\s#|^[\"']").search
_NAME: Final = ("metadata", "name")


class DocumentFinder:
    """Tells which document of a template printed an object, without trying each of a long template's."""

    def __init__(self, documents: list[Part]) -> None:
        # An `include` on its own may print whole objects.
        self._documents = [] if any(map(_is_only_actions, documents)) else documents
        self._by_kind: dict[str, set[Part]] = {}
        #: By the text that their name must end with, which may be empty.
        self._by_ending: dict[str, set[Part]] = {}
        for document in self._documents:
            for pattern in [_pattern(each, of_string=True) for each in _written_for(document, _NAME)] or [""]:
                self._by_ending.setdefault(pattern.rpartition(ACTION)[2], set()).add(document)
        self._lengths = set(map(len, self._by_ending))

    def find(self, actual: JSON) -> Part | None:
        kind, name = repr(dig(actual, ("kind",))), dig(actual, _NAME)
        if kind not in self._by_kind:
            self._by_kind[kind] = {
                each for each in self._documents if _may_have(each, actual, ("kind",), required=True)
            }
        found = self._by_kind[kind]
        if len(found) > 1:
            if type(name) is str:
                endings = (name[len(name) - length :] for length in self._lengths)
                found = found & {each for ending in endings for each in self._by_ending.get(ending, ())}
            found = {each for each in found if _may_have(each, actual, _NAME)}
        return next(iter(found)) if len(found) == 1 else None


def find_field(document: Part, actual: JSON, path: Path) -> tuple[int, Location | None]:
    """The template's line, or 0, and the place in the values if the line prints one of them."""
    part = document
    for position, step in enumerate(path):
        rest = path[position:]
        if part.text:
            return part.line, _place_in_values(part, actual, rest)
        if dig(actual, (step,)) is None:
            return _line_of(part), _place_of_absent(part, actual, rest)
        child = _item(part, actual, step) if type(step) is int else _key(part, actual, str(step))
        if child is None:
            return 0, None
        if child.is_open:
            return child.line, _place_in_values(child, actual, rest)
        part, actual = child, dig(actual, (step,))
    printers = _printed(part)
    source = printers[0] if len(printers) == 1 and printers[0].is_open else part
    return _line_of(part), _place_in_values(source, actual, ())


def _printed(part: Part) -> list[Part]:
    return [child for child in part.children if child.printed is not False]


def _line_of(part: Part) -> int:
    return part.line or next((each.line for each in _printed(part) if not each.is_open), 0)


def _is_only_actions(document: Part) -> bool:
    return bool(_printed(document)) and all(each.is_open for each in _printed(document))


def _key(part: Part, actual: JSON, key: str) -> Part | None:
    found = [each for each in _printed(part) if each.key == key and _may_print(each, actual[key])]
    if not any(each.printed for each in found):
        found += _open_parts(part, actual, key)
    return found[0] if len(found) == 1 else None


def _item(part: Part, actual: JSON, index: int) -> Part | None:
    children = _printed(part)
    certain = list(takewhile(lambda each: each.is_item and each.printed, children))
    if index < len(certain):
        return certain[index]
    items = [each for each in children[len(certain) :] if each.is_item]
    found = [each for each in items if _may_print(each, actual[index]) and _may_have(each, actual[index], ("name",))]
    found += _open_parts(part, actual, index)
    if len(found) > 1 and len(certain) + len(items) == len(actual) and all(each.printed for each in items):
        return items[index - len(certain)]
    return found[0] if len(found) == 1 else None


def _open_parts(part: Part, actual: JSON, step: str | int) -> list[Part]:
    """The actions that may have printed a key or an item. One whose values have it is taken before the others."""
    actions = [each for each in _printed(part) if each.is_open]
    holders = [each for each in actions if (whole := _whole_value(each)) and _has(whole, actual, step)]
    return holders or [each for each in actions if not _prints_just_a_value(each)]


def _has(values: Placed, actual: JSON, step: str | int) -> bool:
    if type(step) is str or values.value is OPAQUE:
        return values.value is OPAQUE or step in values.fields
    name = dig(actual, (step, "name"))
    return any(name in (None, item["name"].value) for item in values.items)


def _whole_value(part: Part) -> Placed | None:
    """The one map or list of the values from which a part is printed."""
    if part.text == ACTION and len(part.values) == 1 and not (part.is_open and part.key):
        return None if part.values[0].text else part.values[0]
    return None


def _prints_just_a_value(part: Part) -> bool:
    return _whole_value(part) is not None and None not in part.exact


def _may_have(part: Part, actual: JSON, keys: tuple[str, ...], required: bool = False) -> bool:
    """Whether what is written for a field, if anything is, fits what was printed."""
    found = _written_for(part, keys)
    return any(_may_print(each, dig(actual, keys)) for each in found) if found else not required


def _written_for(part: Part, keys: tuple[str, ...]) -> list[Part]:
    found = [part]
    for key in keys:
        found = [child for each in found for child in _printed(each) if child.key == key]
    return found


def _pattern(part: Part, of_string: bool) -> str:
    """The scalar that a part prints, with `ACTION` for each piece that is not known. Empty if it could be anything."""
    text = part.text.partition(" #")[0].strip().strip("\"'")
    if text.count(ACTION) == len(part.exact) and of_string:
        known = [each.text if each and type(each.value) is str else ACTION for each in part.exact]
        text = "".join(chain.from_iterable(zip(text.split(ACTION), [*known, ""], strict=True))).strip()
    return "" if _NOT_PLAIN(text) else text


def _may_print(part: Part, actual: JSON) -> bool:
    if type(actual) not in (str, int, bool) or not (text := _pattern(part, type(actual) is str)):
        return True
    printed = as_text(actual)
    if ACTION not in text:
        # A number or a boolean has several spellings.
        return text == printed or (type(actual) is not str and text not in ("true", "false") and not text.isdecimal())
    first, *middle, last = text.split(ACTION)
    return printed.startswith(first) and printed.endswith(last) and all(each in printed for each in middle)


def _place_in_values(part: Part, actual: JSON, path: Path) -> Location | None:
    if path or type(actual) in (dict, list):
        whole = _whole_value(part)
        return whole.locate(actual, path) if whole else None
    text = as_text(actual)
    # An empty value, such as a tag that defaults to the chart's version, is there to be filled in.
    used = [each for each in part.values if each.value in (OPAQUE, "") or (each.text and each.text in text)]
    # Of an image's repository and tag, say, one that was overridden, and else the last.
    overridden = [each for each in used if not isinstance(each.place.document, Defaults)]
    return (overridden or used)[-1].place.locate() if used else None


def _place_of_absent(part: Part, actual: JSON, path: Path) -> Location | None:
    """Where in the values a field would go, if the template passes on all of the map that lacks it."""
    keyed = [child for child in part.children if child.key == path[0]]
    if len(keyed) == 1:
        actual, path = None, path[1:]
    holders = [keyed[0], *keyed[0].children] if len(keyed) == 1 else part.children
    passing = [each for each in holders if (each.is_open or each in keyed) and _prints_just_a_value(each)]
    return passing[0].values[0].locate(actual, path) if len(passing) == 1 else None
