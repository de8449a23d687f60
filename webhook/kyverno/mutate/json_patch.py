"""Applies a JSON Patch with Kyverno's leniencies: missing parents, negative indexes, and removing what is not there."""

import re
from typing import Final

from jsonpatch import JsonPatchException, apply_patch
from jsonpointer import JsonPointer, JsonPointerException

from webhook.base.data import JSON, Object
from webhook.expr.budget import Context
from webhook.expr.errors import EvaluationError
from webhook.expr.functions.standard import weigh

#: Each operation, with the members that it needs besides `path`.
_OPERATIONS: Final = {"add": "value", "remove": "", "replace": "value", "move": "from", "copy": "from", "test": "value"}
_INDEX: Final = re.compile(r"[-+]?[0-9]{1,18}").fullmatch
#: One that starts no escape stands for itself.
_LONE_TILDE: Final = re.compile("~(?![01])")


class _Absent(Exception):
    """A pointer leads to nothing."""


def mistake_in(operations: JSON) -> str:
    """What makes a value no JSON Patch. Empty if it is one."""
    if type(operations) is not list or any(type(each) is not dict for each in operations):
        return "a JSON patch is a list of operations"
    for each in operations:
        needed = _OPERATIONS.get(str(each.get("op")))
        if needed is None:
            return f"op must be one of {', '.join(_OPERATIONS)}"
        if needed and needed not in each:
            return f'the operation {each["op"]} needs "{needed}"'
        for key in ("path", "from") if needed == "from" else ("path",):
            if type(each.get(key)) is not str or each[key][:1] not in ("", "/"):
                return f'"{key}" must be a string that starts with /'
    return ""


def apply_operations(resource: JSON, operations: list[Object], budget: Context) -> JSON:
    """A new object, which shares with the old one what has not changed. Raises `EvaluationError`."""
    for operation in operations:
        try:
            resource = _apply(resource, operation, budget)
        except (_Absent, JsonPatchException, JsonPointerException, TypeError):
            # The library's own messages quote the object.
            fault = "it has another value" if operation["op"] == "test" else "the object has no such place"
            raise EvaluationError(f"cannot {operation['op']} {operation['path']}: {fault}") from None
    return resource


def _apply(resource: JSON, operation: Object, budget: Context) -> JSON:
    action = operation["op"]
    if action in ("move", "copy"):
        # As two steps, since an index in `path` counts in the list as the removal has left it.
        _, _, value = _reach(resource, operation["from"], "copy", budget)
        if action == "move":
            resource = _apply(resource, {"op": "remove", "path": operation["from"]}, budget)
        operation = {"op": "add", "path": operation["path"], "value": value}
    try:
        own, pointer, _ = _reach(
            resource, operation["path"], "insert" if action in ("move", "copy") else action, budget
        )
    except _Absent:
        if action == "remove" or (action == "test" and operation["value"] is None):
            return resource
        raise
    weigh(budget, operation.get("value"))
    return apply_patch(own, [{**operation, "path": pointer}], in_place=True)


def _reach(resource: JSON, path: str, action: str, budget: Context) -> tuple[JSON, JsonPointer, JSON]:
    """A copy of the object that may be changed at `path`, the standard pointer to that place, and what is there.

    For `add`, missing parents are created. It and `insert` are the actions whose place may be empty.
    """
    steps = JsonPointer(_LONE_TILDE.sub("~0", path)).parts
    root = holder = _copied(resource, budget)
    for depth, step in enumerate(steps):
        is_last = depth == len(steps) - 1
        inserts, creates = is_last and action in ("add", "insert"), not is_last and action == "add"
        key: str | int = step
        if type(holder) is list:
            if is_last and action == "remove" and not _INDEX(step):
                raise JsonPointerException("not an index")
            key = len(holder) if inserts and step == "-" else _index(step, len(holder) + inserts)
            steps[depth] = str(key)
            if creates:
                _pad(holder, key + 1, budget)
        elif type(holder) is not dict:
            raise _Absent
        if inserts:
            break
        if creates and (holder.get(key) if type(holder) is dict else holder[key]) is None:
            holder[key] = _parent_of(steps[depth + 1], budget)
        if key not in (holder if type(holder) is dict else range(len(holder))):
            raise _Absent
        if not is_last:
            holder[key] = _copied(holder[key], budget)
        holder = holder[key]
    return root, JsonPointer.from_parts(steps), holder


def _index(step: str, places: int) -> int:
    """An index into a list that has so many places. A negative one counts from the end."""
    if not _INDEX(step) or int(step) < -places:
        raise _Absent
    return int(step) + places if int(step) < 0 else int(step)


def _copied(value: JSON, budget: Context) -> JSON:
    if type(value) not in (dict, list):
        return value
    budget.spend(1 + len(value) // 8)
    return value.copy()


def _parent_of(step: str, budget: Context) -> JSON:
    if step != "-" and not _INDEX(step):
        return {}
    return _pad([], 0 if step == "-" else int(step), budget)


def _pad(items: list[JSON], length: int, budget: Context) -> list[JSON]:
    budget.spend(max(0, length - len(items)))
    items += [None] * (length - len(items))
    return items
