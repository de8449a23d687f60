"""Reading and adding to JSON data that may have unknown values, or the wrong shape. No argument is changed."""

from collections.abc import Callable

from webhook.base.data import JSON, OTHER_KEYS, Object, Path, Unknown, dig


def edited(value: JSON, path: Path, change: Callable[[JSON], JSON]) -> JSON:
    """`value` with `change` applied at `path`, making missing maps. An unknown or a non-map on the way stops it."""
    holders = []
    old = value
    for step in path:
        holder = {} if old is None else old
        if type(holder) is not dict or (step not in holder and OTHER_KEYS in holder):
            return value
        holders.append((holder, step))
        old = holder.get(step)
    new = change(old)
    if new is old:
        return value
    for holder, step in reversed(holders):
        new = {**holder, step: new}
    return new


def each_edited(holder: Object, key: str, change: Callable[[Object], JSON]) -> Object:
    """`holder` with `change` applied to each map in the list under `key`."""
    if type(items := holder.get(key)) is not list:
        return holder
    return {**holder, key: [change(item) if type(item) is dict else item for item in items]}


def defaulted(value: JSON, path: Path, default: JSON) -> JSON:
    return edited(value, path, lambda own: default if own is None else own)


def appended(holder: JSON, key: str, item: Object, unknown: Unknown | None = None) -> JSON:
    """The map `holder` with `item` added to the list under `key`. With `unknown`, the item may or may not be there."""
    if unknown:
        item = dict.fromkeys(item, unknown)
    if type(holder) is not dict:
        return {key: [item]} if holder is None else holder
    items = holder.get(key)
    if items is None and (key in holder or OTHER_KEYS not in holder):
        items = []
    return {**holder, key: [*items, item]} if type(items) is list else holder


def items_at(value: JSON, *path: str) -> list[JSON]:
    """The items of the list at `path`. An unknown list is one unknown item."""
    items = dig(value, path)
    return items if type(items) is list else [items] if type(items) is Unknown else []
