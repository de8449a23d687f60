"""The objects of one source with their indexes, and the view of them that one request gets."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Final, TypeAlias
from weakref import WeakKeyDictionary

from webhook.base.data import Object

if TYPE_CHECKING:  # Only a policy with `data` needs the module.
    from webhook.expr.indexes import Index

#: An object's namespace ("" if it has none) and name. Objects are listed in this order.
Key: TypeAlias = tuple[str, str]
_Buckets: TypeAlias = dict[Hashable, set[Key]]

#: No rule's budget pays for an index, so this bounds their memory, and the work for each event.
MAX_INDEXES: Final = 32


class _Moment:
    """A state of a store. Only listings hold the past ones, so history is kept for just as long as it is needed."""

    __slots__ = ("ended",)

    def __init__(self) -> None:
        #: The key that changed next, what it held before, and the moment after that.
        self.ended: tuple[Key, Object | None, _Moment] | None = None


class Store:
    """Any thread may use it. An index is prepared or built on use, follows each `put`, and goes with its last rule."""

    def __init__(self, objects: dict[Key, Object]) -> None:
        #: Change it only through `put`.
        self.objects = objects
        self._lock = threading.Lock()
        self._now = _Moment()
        self._indexes: WeakKeyDictionary[Index, _Buckets] = WeakKeyDictionary()
        self._sorted: list[Key] | None = None

    def put(self, key: Key, obj: Object | None) -> None:
        """Add or replace an object or, with None, remove it."""
        with self._lock:
            old = self.objects.get(key)
            if obj is None:
                self.objects.pop(key, None)
            else:
                self.objects[key] = obj
            if old is None or obj is None:
                self._sorted = None
            for index, buckets in self._indexes.items():
                _refile(buckets, index, key, old, obj)
            past, self._now = self._now, _Moment()
            past.ended = key, old, self._now

    def listing(self, instead: dict[Key, Object | None] | None = None) -> Listing:
        """The objects as they are now, but for those that `instead` replaces or, with None, leaves out."""
        return Listing(self, self._now, instead or {})

    def prepare(self, indexes: Iterable[Index]) -> None:
        """Build indexes before their first use, while other threads go on reading and writing."""
        for index in indexes:
            with self._lock:
                if not self._lacks(index):
                    continue
                objects, moment = dict(self.objects), self._now
            buckets = _filed(index, objects)
            with self._lock:
                while moment.ended:
                    key, _, moment = moment.ended
                    _refile(buckets, index, key, objects.get(key), self.objects.get(key))
                if self._lacks(index):
                    self._indexes[index] = buckets

    def _lacks(self, index: Index) -> bool:
        """Whether an index is not built, and there is room for it."""
        return index not in self._indexes and len(self._indexes) < MAX_INDEXES

    def _buckets(self, index: Index) -> _Buckets | None:
        if self._lacks(index):
            self._indexes[index] = _filed(index, self.objects)
        return self._indexes.get(index)


class Listing:
    """A store's objects at one moment, whatever is put in it later. It copies nothing, and is for one thread."""

    __slots__ = ("_instead", "_moment", "_store")

    def __init__(self, store: Store, moment: _Moment, instead: dict[Key, Object | None]) -> None:
        self._store, self._moment, self._instead = store, moment, instead

    def __iter__(self) -> Iterator[Object]:
        return iter(self.all())

    def all(self) -> list[Object]:
        store = self._store
        with store._lock:
            self._undo_later_changes()
            if store._sorted is None:
                store._sorted = sorted(store.objects)
            gone = [key for key in self._instead if key not in store.objects]
            return self._objects(sorted(store._sorted + gone) if gone else store._sorted)

    def get(self, key: Key) -> Object | None:
        with self._store._lock:
            self._undo_later_changes()
            return self._instead.get(key, self._store.objects.get(key))

    def search(self, choices: Iterable[tuple[Index, tuple[Hashable, ...]]]) -> list[Object]:
        """The objects that an index files under any of some values, by whichever choice gives the fewest.

        If the store has room for none of the indexes, this gives every object.
        """
        with self._store._lock:
            self._undo_later_changes()
            options = [
                (index, wanted, [buckets[each] for each in wanted if each in buckets])
                for index, wanted in choices
                if (buckets := self._store._buckets(index)) is not None
            ]
            if options:
                index, wanted, found = min(options, key=lambda option: sum(map(len, option[2])))
                keys = set[Key]().union(*found).difference(self._instead)
                for key, obj in self._instead.items():
                    if obj is not None and not index.filed_under(obj).isdisjoint(wanted):
                        keys.add(key)
                return self._objects(sorted(keys))
        return self.all()

    def _undo_later_changes(self) -> None:
        while self._moment.ended:
            key, old, self._moment = self._moment.ended
            self._instead.setdefault(key, old)

    def _objects(self, keys: list[Key]) -> list[Object]:
        instead, objects = self._instead, self._store.objects
        return [obj for key in keys if (obj := instead[key] if key in instead else objects.get(key)) is not None]


def _filed(index: Index, objects: dict[Key, Object]) -> _Buckets:
    buckets: _Buckets = {}
    for key, obj in objects.items():
        _refile(buckets, index, key, None, obj)
    return buckets


def _refile(buckets: _Buckets, index: Index, key: Key, old: Object | None, new: Object | None) -> None:
    if old is not None:
        for value in filter(buckets.__contains__, index.filed_under(old)):
            buckets[value].discard(key)
            if not buckets[value]:
                del buckets[value]
    if new is not None:
        for value in index.filed_under(new):
            buckets.setdefault(value, set()).add(key)
