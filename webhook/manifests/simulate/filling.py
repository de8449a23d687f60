"""Filling in an object that may have holes: a default that depends on a hole is itself a hole."""

from collections.abc import Callable

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig


def derive(target: Object, key: str, compute: Callable[..., JSON], *sources: str) -> None:
    """If `key` is surely absent, compute it from the values of the keys `sources`. None leaves it absent."""
    if key in target or OTHER_KEYS in target:
        return
    values = []
    for source in sources:
        if type(value := target.get(source)) is Unknown:
            target[key] = value
            return
        values.append(value)
    if (default := compute(*values)) is not None:
        target[key] = default


def section(value: JSON, *path: str) -> Object:
    """The map at `path`. Where there is none, or a hole, a map that leads nowhere, so that writing to it is safe."""
    found = dig(value, path)
    return found if type(found) is dict else {}


def maps_in(value: Object, *keys: str) -> list[Object]:
    """The items that are maps, of the lists under `keys`."""
    return [item for key in keys if type(items := value.get(key)) is list for item in items if type(item) is dict]
