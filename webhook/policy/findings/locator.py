"""Finds the path of a forEach item, or of an item of a forbidden list, after a rule has failed on it.

The analysis of reads gives the lists that an item can come from. A map or a list is found there by identity, and so
exactly. A scalar is found by value, and may be in several places.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Final, TypeAlias

from msgspec import Struct

from webhook.base.data import EACH_VALUE, JSON, Path, Unknown, Wildcard, dig, expand
from webhook.base.memo import BoundedCache
from webhook.engine.containers import container_path
from webhook.engine.request import Request
from webhook.expr.reads import Origins
from webhook.kube.workloads import CONTAINER_LISTS
from webhook.policy.expression import Expression

#: Where to search: whether from the pod or from the object, the steps before the first wildcard, and the rest.
_Route: TypeAlias = tuple[bool, Path, Path]
#: What an entry of the index costs of the budget, which thereby bounds its memory.
_ENTRY_STEPS: Final = 10


class Locator:
    """Finds items with given origins. On first use for a request, it indexes all that lies at those origins."""

    def __init__(self, origins: frozenset[Path], entries: bool) -> None:
        #: The items are made by items(), and stand for the entries of a map.
        self.entries = entries
        #: The origins that lie in the object. If there are none, as for params, an item has no path.
        self.patterns = tuple(sorted({path for path in map(object_path, origins) if path}, key=_container_order))
        self._routes: BoundedCache[tuple[Path | None, Path], list[_Route]] = BoundedCache(256)

    def locate(self, request: Request, item: JSON, within: Path) -> Sequence[Path]:
        """Each path that holds the item; only those beneath `within`, if there are any."""
        index: dict[object, list[Path]] | None = request.memo.get((self, within))
        if index is None:
            index = request.memo[self, within] = self._index(request, within)
        if type(item) is not dict:
            paths = index.get(_identity(item))
        else:
            paths = index.get((item.get("key"), _identity(item.get("value"))) if self.entries else id(item))
        return paths or (self.locate(request, item, ()) if within else ())

    def locate_each(self, request: Request, items: Sequence[JSON], within: Path) -> list[Path] | None:
        """A path of its own for each item, or () for an `Unknown`. None if it is unclear which item stands where."""
        options = [() if type(item) is Unknown else self.locate(request, item, within) for item in items]
        # Equal items share one list of paths. They can be dealt out only if there are as many items as paths.
        left = Counter(map(id, options))
        for item, paths in zip(items, options, strict=True):
            if type(item) is not Unknown and left[id(paths)] != len(paths):
                return None
        dealers = {id(paths): iter(paths) for paths in options}
        return [next(dealers[id(paths)], ()) for paths in options]

    def _index(self, request: Request, within: Path) -> dict[object, list[Path]]:
        pod_path = request.pod_path or ()
        routes = self._routes.get((pod_path, within))
        if routes is None:
            routes = self._routes.keep((pod_path, within), self._find_routes(pod_path, within))
        index: dict[object, list[Path]] = {}
        for in_pod, start, rest in routes:
            if (found := dig(request.pod if in_pod else request.subject, start)) is not None:
                for path, value in expand(found, rest, pod_path + start if in_pod else start):
                    request.spend(_ENTRY_STEPS)
                    key = id(value) if type(value) is dict else _identity(value)
                    index.setdefault((*path[-1:], key) if self.entries else key, []).append(path)
        if routes and routes[0][0] != routes[-1][0]:
            # `pod` and `object` can lead to the same path.
            return {key: list(dict.fromkeys(paths)) for key, paths in index.items()}
        return index

    def _find_routes(self, pod_path: Path, within: Path) -> list[_Route]:
        routes = []
        for origin in self.patterns:
            in_pod = origin[0] == "pod"
            start = pod_path if in_pod else ()
            if _starts_with(pattern := (*start, *origin[1:]), within):
                pattern = (*within, *pattern[len(within) :])[len(start) :]
                split = next((i for i, step in enumerate(pattern) if type(step) is Wildcard), len(pattern))
                routes.append((in_pod, pattern[:split], pattern[split:]))
        return routes


_shared_locator = lru_cache(maxsize=256)(Locator)


def locator_for(item: Origins) -> Locator:
    """The locator of such items. Rules that loop over the same lists share one, and so index a request once."""
    entries = set(item.fields) == {"key", "value"} and item.fields["key"].types == {"string"} and not item.paths
    return _shared_locator(item.fields["value"].paths if entries else item.paths, entries)


class Loop(Struct):
    name: str
    source: Expression
    locator: Locator
    #: The position of the enclosing loop whose item holds this loop's items, if there is one.
    parent: int | None
    #: The loop visits all that its locator searches: its source has no filter or slice.
    takes_all: bool


def locate_bindings(
    request: Request, loops: Sequence[Loop], bindings: Sequence[JSON], caller: object
) -> tuple[list[Path | None], Path]:
    """The path of each loop's item, where it has one, and the path of the one item that a finding is about.

    Equal scalars fail alike, so repeated calls by one `caller` deal out their paths in turn.
    """
    found: list[Path | None] = []
    item: Path = ()
    unrelated = False
    for loop in loops:
        if not loop.locator.patterns:
            found.append(None)
            continue
        value = bindings[len(found)]
        within = () if loop.parent is None else found[loop.parent]
        paths = loop.locator.locate(request, value, within or ())
        if len(paths) < 2:
            path = paths[0] if paths else None
        elif loop.takes_all and within is not None and loop is loops[-1]:
            turn = request.memo[caller, id(paths)] = request.memo.get((caller, id(paths)), -1) + 1
            path = paths[turn % len(paths)]
        else:
            path = None if type(value) in (dict, list) else _common_start(request, paths)
        found.append(path)
        if not item:
            item = path or ()
        elif path and path[: len(item)] != item:
            unrelated = True
    return found, main_item(request, found) if unrelated else item


def main_item(request: Request, paths: Sequence[Path | None]) -> Path:
    """The container that some of these paths lie in, or else the first path. () if they lie in several containers."""
    containers = {container_path(request, path) for path in paths if path} - {()}
    if len(containers) > 1:
        return ()
    return containers.pop() if containers else next(filter(None, paths), ())


def object_path(origin: Path) -> Path | None:
    """An origin as a path from `object` or `pod`, if it can lie in the new or the old object."""
    if origin[:1] == ("request",):
        origin = origin[1:] or ("object",)
    if origin[0] in ("object", "oldObject", EACH_VALUE):
        return ("object", *origin[1:])
    return ("pod", *origin[1:]) if origin[0] in ("pod", "oldPod") else None


def _common_start(request: Request, paths: Sequence[Path]) -> Path:
    """The deepest path that holds all of an index's `paths`. It is remembered, since each equal item asks."""
    start: Path | None = request.memo.get((_common_start, id(paths)))
    if start is None:
        length = next((i for i, steps in enumerate(zip(*paths, strict=False)) if len(set(steps)) > 1), None)
        start = request.memo[_common_start, id(paths)] = min(paths, key=len)[:length]
    return start


def _identity(value: JSON) -> object:
    # Whether equal scalars are one Python object depends on the decoder, which must not change a finding.
    return id(value) if type(value) in (dict, list) else (type(value), value)


def _container_order(pattern: Path) -> list[str]:
    """Sorts the lists of containers as `containers` joins them."""
    return [str(CONTAINER_LISTS.index(step) if step in CONTAINER_LISTS else step) for step in pattern]


def _starts_with(pattern: Path, path: Path) -> bool:
    fits = (step == wanted or type(wanted) is Wildcard for step, wanted in zip(path, pattern, strict=False))
    return len(pattern) >= len(path) and all(fits)
