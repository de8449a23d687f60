"""Finds the few exceptions that could cover a request's findings, however many there are.

The index only rules out exceptions that would not have matched. Those that it gives are still tried, in their order.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Final, TypeAlias

from webhook.base.data import Path
from webhook.engine.exceptions import Clue, CompiledException, Cut, Search, Texts

#: By cut, and then by the text that it leaves, the entries that are filed there.
_Shelf: TypeAlias = dict[Cut, dict[str, tuple[CompiledException, ...]]]

#: The shelf of the entries that are not for exactly one namespace.
_ANYWHERE: Final = None
#: An entry is filed under its first clue, unless so many others are there that a later clue tells them apart better.
_CROWD: Final = 4


class ExceptionIndex:
    """Exceptions, with each entry filed under one of its clues. It never changes.

    With `earlier`, only the exceptions in which the two differ are filed or removed.
    """

    def __init__(self, exceptions: Iterable[CompiledException], earlier: "ExceptionIndex | None" = None) -> None:
        self.exceptions = tuple(exceptions)
        self._ranks: dict[CompiledException, int] = dict(zip(self.exceptions, count()))
        if earlier and len(earlier._ranks) > 2 * len(self._ranks):
            earlier = None  # It is less work to start afresh.
        self._shelves: dict[str | None, _Shelf] = dict(earlier._shelves) if earlier else {}
        #: For each later entry of a `match` that is a list: its exception, and its place in the list.
        self._later: dict[CompiledException, tuple[CompiledException, int]] = dict(earlier._later) if earlier else {}
        self._readers: Counter[tuple[tuple[str, str], frozenset[Path]]] = Counter(earlier._readers if earlier else ())
        #: The shelves that are no longer shared with `earlier`.
        self._copied: set[str | None] = set()
        before = earlier._ranks if earlier else {}
        new = [each for each in self._ranks if each not in before]
        if len(before) + len(new) > len(self._ranks):
            for exception in before.keys() - self._ranks.keys():
                self._remove(exception)
        for exception in new:
            self._add(exception)
        #: By policy and rule, as in `CompiledException.rules`: what their exceptions look at.
        self.reads: dict[tuple[str, str], set[Path]] = {}
        for rule, reads in +self._readers:
            self.reads.setdefault(rule, set()).update(reads)

    def find(self, search: Search) -> list[CompiledException]:
        """The entries that may apply: first those that name the request's namespace, each in the given order."""
        namespace = search.request.namespace
        found: set[CompiledException] = set()
        read: dict[Texts, Sequence[str] | None] = {}
        for place in (namespace, _ANYWHERE):
            for (texts_of, start, stop), filed in self._shelves.get(place, {}).items():
                if texts_of not in read:
                    read[texts_of] = texts_of(search)
                if (texts := read[texts_of]) is None:
                    found.update(chain.from_iterable(filed.values()))
                    continue
                search.request.spend(len(texts))
                for text in texts:
                    if entries := filed.get(text[start:stop]):
                        found.update(entries)
        return sorted((each for each in found if not each.namespaces or namespace in each.namespaces), key=self._order)

    def _order(self, entry: CompiledException) -> tuple[bool, int, int]:
        exception, place = self._later.get(entry) or (entry, 0)
        return not entry.namespaces, self._ranks[exception], place

    def _add(self, exception: CompiledException) -> None:
        self._later.update((entry, (exception, place)) for place, entry in enumerate(exception.later_entries, 1))
        for entry in exception.entries:
            shelf = self._own_shelf(entry)
            for cut, text in _least_crowded(shelf, entry):
                filed = shelf.setdefault(cut, {})
                filed[text] = (*filed.get(text, ()), entry)
            if entry.reads:
                self._readers.update((rule, entry.reads) for rule in entry.rules)

    def _remove(self, exception: CompiledException) -> None:
        for entry in exception.entries:
            self._later.pop(entry, None)
            shelf = self._own_shelf(entry)
            for cut, text in chain.from_iterable(_clues(entry)):
                filed = shelf.get(cut, {})
                if others := tuple(each for each in filed.pop(text, ()) if each is not entry):
                    filed[text] = others
                elif not filed:
                    shelf.pop(cut, None)
            if not shelf:
                del self._shelves[_place(entry)]
            if entry.reads:
                self._readers.subtract((rule, entry.reads) for rule in entry.rules)

    def _own_shelf(self, entry: CompiledException) -> _Shelf:
        """The shelf for an entry, which may be changed."""
        place = _place(entry)
        shelf = self._shelves.setdefault(place, {})
        if place not in self._copied:
            self._copied.add(place)
            shelf = self._shelves[place] = {cut: dict(filed) for cut, filed in shelf.items()}
        return shelf


def _place(entry: CompiledException) -> str | None:
    return entry.namespaces[0] if len(entry.namespaces) == 1 else _ANYWHERE


def _clues(entry: CompiledException) -> Sequence[Clue]:
    """An entry's own clues, or else the one that every entry has: its policies."""
    return entry.clues or [tuple(((_policy_names, 0, None), name) for name in {policy for policy, _ in entry.rules})]


def _policy_names(search: Search) -> list[str]:
    return [rule.policy.name for rule in search.rules]


def _least_crowded(shelf: _Shelf, entry: CompiledException) -> Clue:
    crowds = []
    for clue in _clues(entry):
        crowd = max((len(shelf.get(cut, {}).get(text, ())) for cut, text in clue), default=0) // _CROWD
        if not crowd:
            return clue
        crowds.append((crowd, clue))
    return min(crowds, key=lambda each: each[0])[1]
