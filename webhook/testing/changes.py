"""A case's `set`: small changes to a base object, by path."""

import re
from collections.abc import Sequence
from typing import Final

from webhook.base.data import JSON, Object, Path, format_path, type_name
from webhook.base.text import suggest
from webhook.documents.limits import MAX_DEPTH
from webhook.documents.place import Place

# YAML allows no brackets in a key between { and }, so an index may also be written `.0`.
_STEP: Final = re.compile(r'\."(?P<quoted>[^"]+)"|\[(?P<index>[0-9]{1,9})\]|\.(?P<plain>[^.\["\]\s]+)')


def changed(value: Object, changes: Object, place: Place) -> Object:
    """A copy of `value` with the changes made in order. It shares the parts that do not change."""
    for text, new in changes.items():
        where = place.at(text)
        value = _put(value, _steps(text, where), new, (), where)
    return value


def _steps(text: str, place: Place) -> list[re.Match[str]]:
    steps, position = [], 0
    while step := _STEP.match("." + text, position):
        steps.append(step)
        position = step.end()
    if position <= len(text) or len(steps) > MAX_DEPTH:
        help = 'write spec.containers.0.image or metadata.labels."example.com/team"'
        raise place.error("not a path", help, key=True)
    return steps


def _put(holder: JSON, steps: Sequence[re.Match[str]], new: JSON, at: Path, place: Place) -> JSON:
    """A copy of `holder`, which is at `at`, with `new` at the end of `steps`. Mistakes are reported at `place`."""
    step = steps[0]
    text = step["quoted"] or step["index"] or step["plain"]
    numeric = not step["quoted"] and text.isascii() and text.isdigit() and len(text) < 10
    here = format_path(at) or "the object"
    if holder is None:
        holder = [] if numeric else {}
    key: str | int
    if type(holder) is list and numeric:
        key, present = int(text), int(text) < len(holder)
        if int(text) > len(holder):
            raise place.error(f"{here} has no item {text}", f"items count from 0, and {len(holder)} adds one", key=True)
    elif type(holder) is dict and not step["index"]:
        key, present = text, text in holder
    else:
        help = f"name an item: {here}.0.{text}" if type(holder) is list else ""
        raise place.error(f'{here} is of type {type_name(holder)}, and has no "{text}"', help, key=True)
    if new is None and not present:
        help = suggest(text, holder) if type(holder) is dict else ""
        raise place.error(f"there is no {format_path((*at, key))} to remove", help, key=True)
    copy: JSON = holder.copy()
    if len(steps) > 1:
        new = _put(copy[key] if present else None, steps[1:], new, (*at, key), place)
    if new is None:
        del copy[key]
    elif type(copy) is list and not present:
        copy.append(new)
    else:
        copy[key] = new
    return copy
