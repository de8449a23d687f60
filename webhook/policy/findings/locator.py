"""Where in the object a value stands. Passing keeps no paths, so a failure looks its items up afterwards."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Final

from webhook.base.data import EACH_VALUE, JSON, Path, Wildcard, dig, expand
from webhook.engine.request import Request
from webhook.expr.reads import Origins
from webhook.kube.workloads import CONTAINER_LISTS

_MAX_ROUTES: Final = 256
#: What a place in the index costs of the budget, which so bounds its memory.
_ENTRY_STEPS: Final = 10


class Locator:
    """Finds an item of a list in the object, among the places that the analysis says it can come from."""

    def __init__(self, origins: frozenset[Path], entries: bool) -> None:
        #: The items are made by items(), and stand for the entries of a map.
        self.entries = entries
        self.patterns = tuple(sorted({path for path in map(object_path, origins) if path}, key=_as_listed))
        self._routes: dict[tuple[Path | None, Path], list[tuple[bool, Path, Path]]] = {}

    def locate(self, request: Request, item: JSON, within: Path) -> Sequence[Path]:
        """Each place that holds it. Those beneath `within`, if there are any."""
        index: dict[object, list[Path]] | None = request.memo.get((self, within))
        if index is None:
            index = request.memo[self, within] = self._index(request, within)
        if type(item) is not dict:
            paths = index.get(_identity(item))
        else:
            paths = index.get((item.get("key"), _identity(item.get("value"))) if self.entries else id(item))
        return paths or (self.locate(request, item, ()) if within else ())

    def _index(self, request: Request, within: Path) -> dict[object, list[Path]]:
        routes = self._routes.get((request.pod_path, within))
        if routes is None:
            if len(self._routes) > _MAX_ROUTES:
                self._routes.clear()
            routes = self._routes[request.pod_path, within] = self._route(request.pod_path or (), within)
        index: dict[object, list[Path]] = {}
        for in_pod, start, rest in routes:
            if (found := dig(request.pod if in_pod else request.subject, start)) is not None:
                for path, value in expand(found, rest, (*(request.pod_path or ()), *start) if in_pod else start):
                    request.spend(_ENTRY_STEPS)
                    key = id(value) if type(value) is dict else _identity(value)
                    index.setdefault((*path[-1:], key) if self.entries else key, []).append(path)
        if routes and routes[0][0] != routes[-1][0]:
            # `pod` and `object` can lead to the same place.
            return {key: list(dict.fromkeys(paths)) for key, paths in index.items()}
        return index

    def _route(self, pod_path: Path, within: Path) -> list[tuple[bool, Path, Path]]:
        """Each place to search: whether it starts at the pod, and its path, split before the first wildcard."""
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
    """Loops over the same items share one, and so share its search of a request."""
    entries = set(item.fields) == {"key", "value"} and item.fields["key"].types == {"string"} and not item.origins
    return _shared_locator(item.fields["value"].origins if entries else item.origins, entries)


def object_path(origin: Path) -> Path | None:
    """An origin as a path from `object` or `pod`, if it can lie in the new or the old object."""
    if origin[:1] == ("request",):
        origin = origin[1:] or ("object",)
    if origin[0] in ("object", "oldObject", EACH_VALUE):
        return ("object", *origin[1:])
    return origin if origin[0] == "pod" else None


def shared_start(paths: Sequence[Path]) -> Path:
    length = next((i for i, steps in enumerate(zip(*paths, strict=False)) if len(set(steps)) > 1), None)
    return min(paths, key=len)[:length]


def _identity(value: JSON) -> object:
    # Whether equal scalars are one Python object depends on the decoder, which must not change a finding.
    return id(value) if type(value) in (dict, list) else (type(value), value)


def _as_listed(pattern: Path) -> list[str]:
    return [str(CONTAINER_LISTS.index(step) if step in CONTAINER_LISTS else step) for step in pattern]


def _starts_with(pattern: Path, path: Path) -> bool:
    fits = (step == wanted or type(wanted) is Wildcard for step, wanted in zip(path, pattern, strict=False))
    return len(pattern) >= len(path) and all(fits)
