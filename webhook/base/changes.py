"""Changes to JSON data: making them, and finding those that lead from one value to another."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Literal, TypeAlias

from msgspec import Struct

from webhook.base.data import JSON, Object, Path, format_path, type_name


class Change(Struct, frozen=True):
    """One change to a field. In a series, each path refers to the value as the changes before it left it.

    `set` creates the maps on its way that are missing or null. `insert` puts an item into a list at the index that ends
    its path, and creates the list too. `remove` does nothing if the field is not there.
    """

    op: Literal["set", "insert", "remove"]
    path: Path
    value: JSON = None


#: By the id of each map or list that `applied` copied: the copy, its original, and for a list the index that each of
#: its items had there, or None for a new one.
Copies: TypeAlias = dict[int, tuple[JSON, JSON, list[int | None]]]


class ChangeError(ValueError):
    """A change whose path does not fit the value, such as a key of a string or an index past the end of a list."""


def applied(value: JSON, changes: Iterable[Change], copies: Copies | None = None) -> JSON:
    """`value` after the changes. Only the maps and lists on their paths are copied: the rest is shared."""
    copies = {} if copies is None else copies
    for change in changes:
        if change.op == "remove" and not _has(value, change.path):
            continue
        if not change.path:
            if change.op != "set":
                raise ChangeError(f"cannot {change.op} a whole document")
            value = change.value
            continue
        holder = value = _own(value, change, 0, copies)
        for depth, step in enumerate(change.path[:-1], 1):
            member = holder.get(step) if type(holder) is dict else holder[step]
            holder[step] = member = _own(member, change, depth, copies)
            holder = member
        last: JSON = change.path[-1]
        indexes = copies[id(holder)][2]
        if change.op == "set":
            holder[last] = change.value
        elif change.op == "insert":
            holder.insert(last, change.value)
            indexes.insert(last, None)
        else:
            del holder[last]
            if type(holder) is list:
                del indexes[last]
    return value


def _has(value: JSON, path: Path) -> bool:
    for step in path:
        if step not in (value if type(value) is dict else range(len(value)) if type(value) is list else ()):
            return False
        value = value[step]
    return True


def _own(holder: JSON, change: Change, depth: int, copies: Copies) -> JSON:
    """The map or list to which a step of the change's path applies, as a copy that may be changed."""
    step = change.path[depth]
    if type(holder) is not dict or type(step) is int or change.op == "insert":
        holder = _fitting(holder, change, depth)
    if id(holder) not in copies:
        original, holder = holder, holder.copy()
        copies[id(holder)] = holder, original, list(range(len(holder))) if type(holder) is list else []
    return holder


def _fitting(holder: JSON, change: Change, depth: int) -> JSON:
    """The holder, or an empty one if it is missing. Raises `ChangeError` if that step of the path does not fit it."""
    step = change.path[depth]
    inserts = change.op == "insert" and depth == len(change.path) - 1
    kind = list if type(step) is int else dict
    if holder is None:
        holder = kind()
    if type(holder) is not kind:
        fault = f"is of type {type_name(holder)}, not {type_name(kind())}"
    elif inserts and kind is dict:
        fault = "takes an item at an index, not at a key"
    elif type(step) is int and not 0 <= step < len(holder) + inserts:
        fault = f"has no item {step}"
    else:
        return holder
    name = format_path(change.path[:depth]) or "the document"
    raise ChangeError(f"cannot {change.op} {format_path(change.path)}: {name} {fault}")


def in_order(changes: Iterable[Change]) -> list[Change]:
    """Changes whose paths are all for one value, as a series. Items leave their lists last, so that the paths hold."""
    series, leaving = list[Change](), list[Change]()
    for change in changes:
        (leaving if removes_an_item(change) else series).append(change)
    return series + sorted(leaving, key=lambda each: [(type(step) is int, step) for step in each.path], reverse=True)


def removes_an_item(change: Change) -> bool:
    return change.op == "remove" and type(change.path[-1]) is int


def same(old: JSON, new: JSON) -> bool:
    """Whether two values are equal as JSON, in which `true` is not 1."""
    if old is new:
        return True
    if old != new:
        return False
    if type(old) is dict:
        return all(same(member, new[key]) for key, member in old.items())
    if type(old) is list:
        return all(map(same, old, new))
    return (type(old) is bool) == (type(new) is bool)


def difference(old: JSON, new: JSON, at: Path = ()) -> list[Change]:
    """The changes that turn `old` into `new`, each as deep as it can be. None relies on a map or list being created."""
    if old is new:
        return []
    changes = []
    if type(old) is type(new) is dict:
        changes += [Change("remove", (*at, key)) for key in old if key not in new]
        for key, member in new.items():
            if key not in old:
                changes.append(Change("set", (*at, key), member))
            elif old[key] is not member:
                changes += difference(old[key], member, (*at, key))
    elif type(old) is type(new) is list:
        index = 0
        for before, after in paired(old, new):
            if after is None:
                changes.append(Change("remove", (*at, index)))
                continue
            if before is None:
                changes.append(Change("insert", (*at, index), new[after]))
            else:
                changes += difference(old[before], new[after], (*at, index))
            index += 1
    elif not same(old, new):
        changes.append(Change("set", at, new))
    return changes


def json_patch(changes: Iterable[Change]) -> list[Object]:
    """The JSON Patch for what `difference` gave."""
    patch: list[Object] = []
    for change in changes:
        pointer = "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in change.path)
        if change.op == "remove":
            patch.append({"op": "remove", "path": pointer})
        else:
            replaces = change.op == "set" and type(change.path[-1]) is int
            patch.append({"op": "replace" if replaces else "add", "path": pointer, "value": change.value})
    return patch


def paired(old: list[JSON], new: list[JSON]) -> Iterator[tuple[int | None, int | None]]:
    """The index of each item before and after a list changed, in order, with None where it is new or gone."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if not _is_still(old[n], new[n])), shorter)
    tail = next((n for n in range(shorter - head) if not _is_still(old[~n], new[~n])), shorter - head)
    before, after = range(head, len(old) - tail), range(head, len(new) - tail)
    yield from zip(range(head), range(head), strict=True)
    if before and after and len(before) + len(after) > 2:
        from difflib import SequenceMatcher  # Few lists change in several places, so start-up does not pay for it.

        labels = [_label(old[n]) for n in before], [_label(new[n]) for n in after]
        for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, *labels).get_opcodes():
            yield from zip_longest(before[old_start:old_end], after[new_start:new_end])
    else:
        yield from zip_longest(before, after)
    yield from zip(range(before.stop, len(old)), range(after.stop, len(new)), strict=True)


def _is_still(old: JSON, new: JSON) -> bool:
    return old is new or _label(old) == _label(new)


def _label(item: JSON) -> str:
    """What tells an item from the others of its list: its name if it has one, and else all of it."""
    return repr(item.get("name", item) if type(item) is dict else item)
