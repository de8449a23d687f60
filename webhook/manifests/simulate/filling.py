"""What the code that fills in defaults shares. A default that depends on an unknown value is itself unknown."""

from collections.abc import Callable
from typing import Protocol

from webhook.base.data import JSON, OTHER_KEYS, Object, Unknown, dig
from webhook.kube.pod_plugins import OtherObjects
from webhook.kube.schema.crd import CustomKind


class Supplied(OtherObjects, Protocol):
    """The other objects of a dry run, from which some defaults come. `SuppliedObjects` implements it."""

    def custom_kind(self, group: str, kind: str) -> CustomKind | None: ...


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
    """The map at `path`. If it is missing or unknown, a new map, so that the caller can write to it regardless."""
    found = dig(value, path)
    return found if type(found) is dict else {}


def maps_in(value: Object, *keys: str) -> list[Object]:
    """The items that are maps, of the lists under `keys`."""
    return [item for key in keys if type(items := value.get(key)) is list for item in items if type(item) is dict]


def text_of(value: JSON) -> str:
    """A string, and for anything else, such as an unknown value, the empty one."""
    return value if type(value) is str else ""
