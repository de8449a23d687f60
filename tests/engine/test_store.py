import gc
import sys
import threading
import weakref

from webhook.engine.store import MAX_INDEXES, Store
from webhook.expr.indexes import Index


def by_team(calls=None):
    def keys(_, obj):
        if calls is not None:
            calls.append(obj)
        return [obj["team"]]

    return Index(keys)


def test_an_event_files_only_the_object_that_changed():
    calls = []
    store, index = Store({("", str(i)): {"team": i} for i in range(100)}), by_team(calls)
    store.listing().search([(index, (1,))])
    calls.clear()
    store.put(("", "1"), {"team": 2})
    assert store.listing().search([(index, (2,))]) == [{"team": 2}] * 2
    assert store.listing().search([(index, (1,))]) == []
    assert calls == [{"team": 1}, {"team": 2}]


def test_a_prepared_index_has_what_was_put_while_it_was_built():
    store = Store({("", name): {"team": 1, "name": name} for name in "abc"})
    events = [("a", {"team": 3}), ("a", {"team": 2}), ("b", None), ("d", {"team": 1})]
    calls = []

    def keys(_, obj):
        calls.append(obj)
        while events:
            name, new = events.pop(0)
            store.put(("", name), new)
        return [obj["team"]]

    index = Index(keys)
    store.prepare([index])
    calls.clear()
    found = [store.listing().search([(index, (team,))]) for team in (1, 2, 3)]
    assert found == [[{"team": 1, "name": "c"}, {"team": 1}], [{"team": 2}], []]
    assert calls == []


def test_a_store_keeps_neither_history_nor_an_index_that_nothing_needs():
    class Watched(dict):
        pass

    store, index = Store({("", "a"): Watched(team=1)}), by_team()
    listing, old = store.listing(), weakref.ref(store.objects["", "a"])
    for team in range(5000):
        store.put(("", "a"), {"team": team})
    assert listing.search([(index, (1,))]) == [old()]
    unused = weakref.ref(index)
    del listing, index
    gc.collect()
    assert old() is unused() is None


def test_a_store_with_no_room_for_an_index_gives_every_object():
    store = Store({("", str(i)): {"team": i} for i in range(3)})
    indexes = [by_team() for _ in range(MAX_INDEXES + 1)]
    assert [len(store.listing().search([(index, (1,))])) for index in indexes] == [1] * MAX_INDEXES + [3]


def test_a_listing_sees_one_moment_while_another_thread_writes():
    store, index = Store({("", str(i)): {"team": i % 2} for i in range(20)}), by_team()
    done = threading.Event()

    def write():
        turn = 0
        while not done.is_set():
            turn += 1
            store.put(("", str(turn % 23)), {"team": turn % 2} if turn % 5 else None)

    writer, interval = threading.Thread(target=write), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    writer.start()
    try:
        for _ in range(500):
            listing = store.listing()
            assert listing.search([(index, (0,))]) + listing.search([(index, (1,))]) == sorted(listing, key=str)
    finally:
        done.set()
        writer.join()
        sys.setswitchinterval(interval)
