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
        try:
            value = _put(value, _steps(text), new, ())
        except ValueError as error:
            message, help = error.args
            raise place.at(text).error(message, help, key=True) from None
    return value


def _steps(text: str) -> list[re.Match[str]]:
    steps, position = [], 0
    while step := _STEP.match("." + text, position):
        steps.append(step)
        position = step.end()
    if position <= len(text) or len(steps) > MAX_DEPTH:
        raise ValueError("not a path", 'write spec.containers.0.image or metadata.labels."example.com/team"')
    return steps


def _put(holder: JSON, steps: Sequence[re.Match[str]], new: JSON, at: Path) -> JSON:
    """A copy of `holder`, which is at `at`, with `new` at the end of `steps`. Raises `ValueError(message, help)`."""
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
            raise ValueError(f"{here} has no item {text}", f"items count from 0, and {len(holder)} adds one")
    elif type(holder) is dict and not step["index"]:
        key, present = text, text in holder
    else:
        help = f"name an item: {here}.0.{text}" if type(holder) is list else ""
        raise ValueError(f'{here} is of type {type_name(holder)}, and has no "{text}"', help)
    if new is None and not present:
        help = suggest(text, holder) if type(holder) is dict else ""
        raise ValueError(f"there is no {format_path((*at, key))} to remove", help)
    copy: JSON = holder.copy()
    if len(steps) > 1:
        new = _put(copy[key] if present else None, steps[1:], new, (*at, key))
    if new is None:
        del copy[key]
    elif type(copy) is list and not present:
        copy.append(new)
    else:
        copy[key] = new
    return copy
