"""Finds the few of a rule's exceptions whose names and namespaces fit a request, however many there are."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from webhook.engine.request import Request
from webhook.kube.glob import fixed_ends, has_wildcard
from webhook.kyverno import model
from webhook.kyverno.match import name_of

#: A namespace, or None for any, and the start of a name.
_Key: TypeAlias = tuple[str | None, str]


class MatchIndex:
    """The positions of some `match` blocks, by what they ask of a request before anything that can raise."""

    def __init__(self, matches: Iterable[model.Match]) -> None:
        self._positions: dict[_Key, list[int]] = {}
        self._lengths: dict[str | None, set[int]] = {}
        for position, match in enumerate(matches):
            for each in match.any or match.filters[:1]:
                for namespace, start in _keys(each.resources):
                    self._positions.setdefault((namespace, start), []).append(position)
                    self._lengths.setdefault(namespace, set()).add(len(start))

    def find(self, request: Request) -> list[int]:
        name, found = name_of(request), set[int]()
        for namespace in (request.namespace, None):
            for length in self._lengths.get(namespace, ()):
                found.update(self._positions.get((namespace, name[:length]), ()))
        return sorted(found)


def _keys(resources: model.Resources) -> Iterator[_Key]:
    starts = {fixed_ends(glob)[0] for glob in resources.names or [resources.name]}
    namespaces = resources.namespaces
    # Several of each are filed by name alone, so that the index is no larger than the exceptions.
    exact = namespaces and not any(map(has_wildcard, namespaces)) and 1 in (len(starts), len(namespaces))
    return ((namespace, start) for namespace in (namespaces if exact else [None]) for start in starts)
