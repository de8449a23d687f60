"""When a mirror lists again, and how long it waits."""

import asyncio
from types import SimpleNamespace
from urllib.parse import parse_qs

import pytest

from tests.cluster.servers import scripted
from tests.cluster.test_client import kubeconfig_for, run
from tests.support import eventually, free_port
from tests.support.objects import config_map
from webhook.cluster import mirror as module
from webhook.cluster.discovery import CONFIG_MAPS

LIST = ""
BOOKMARK = 200, {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}
QUIET = 200, "quiet"


def listing(name, version):
    return 200, {"metadata": {"resourceVersion": version}, "items": [config_map(name)]}


def error_event(code):
    return 200, {"type": "ERROR", "object": {"code": code, "message": f"error {code}"}}


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Runs a mirror through these answers, with no real pauses, and returns what it asked for, waited and reported."""

    def follow(*answers):
        pauses, health = [], []

        async def sleep(seconds):
            pauses.append(seconds)

        async def work(client):
            mirror = module.Mirror(client, CONFIG_MAPS)
            monitor = SimpleNamespace(job=lambda _, *error: health.extend(error), job_ended=lambda _: None)
            task = mirror.start(SimpleNamespace(monitor=monitor, start=lambda _, job: asyncio.create_task(job())))
            await asyncio.to_thread(eventually, lambda: len(seen) > len(answers), 10, 0.01)
            task.cancel()
            return [name for _, name in mirror.items]

        monkeypatch.setattr(module, "asyncio", SimpleNamespace(sleep=sleep))
        with scripted(answers) as (url, seen):
            names = run(kubeconfig_for(tmp_path / "k", url), work)
        versions = [parse_qs(path.partition("?")[2]).get("resourceVersion", [LIST])[0] for path, _ in seen]
        return SimpleNamespace(names=names, versions=versions, pauses=pauses, health=health)

    return follow


def test_a_version_that_grew_too_old_is_replaced_at_once(follow):
    done = follow(listing("old", "5"), BOOKMARK, error_event(410), listing("new", "9"))
    assert (done.versions, done.names, done.pauses, done.health) == ([LIST, "5", "7", LIST, "9"], ["new"], [], [])


def test_a_new_version_that_is_too_old_makes_no_busy_loop(follow):
    assert len(follow(*[listing("a", "5"), error_event(410)] * 3).pauses) == 3


@pytest.mark.slow
def test_a_quiet_watch_is_resumed_with_no_failure_and_no_list(follow, monkeypatch):
    monkeypatch.setattr("webhook.cluster.session.SILENCE_SECONDS", 1.05)
    done = follow(listing("a", "5"), QUIET)
    assert (done.versions, done.pauses, done.health) == ([LIST, "5", "5"], [], [])


def test_a_watch_that_is_cut_at_once_is_resumed_after_a_pause(follow):
    done = follow(listing("a", "5"), (200, "cut"))
    assert (done.versions, len(done.pauses), done.health) == ([LIST, "5", "5"], 1, [])


@pytest.mark.parametrize("busy", [(429, {"message": "error 429"}), error_event(429)], ids=["status", "event"])
def test_a_429_keeps_the_version(follow, busy):
    done = follow(listing("a", "5"), busy, BOOKMARK)
    assert (done.versions, done.health) == ([LIST, "5", "5", "7"], ["error 429", ""])


def test_retry_after_is_honoured(follow):
    assert follow(listing("a", "5"), (429, {}, ("Retry-After", "9"))).pauses == [9]


def test_the_pauses_are_those_of_client_go(follow):
    done = follow(listing("a", "5"), *[(429, {})] * 8)
    for pause, least in zip(done.pauses, [0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30], strict=True):
        assert least <= pause <= 2 * least


def test_the_pauses_start_again_after_a_steady_watch(follow, monkeypatch):
    monkeypatch.setattr(module, "_STEADY_SECONDS", 0)
    assert max(follow(listing("a", "5"), *[(429, {})] * 4).pauses) <= 1.6


@pytest.mark.parametrize("failure", [error_event(500), (200, ["no event"])])
def test_any_other_failure_is_reported_and_lists_again(follow, failure):
    done = follow(listing("old", "5"), failure, listing("new", "3"))
    assert (done.versions, done.names, list(map(bool, done.health))) == ([LIST, "5", LIST, "3"], ["new"], [True, False])


def test_a_call_that_gets_through_ends_a_long_pause(tmp_path):
    async def work(client):
        mirror = module.Mirror(client, CONFIG_MAPS)
        mirror._pause = 30
        task = asyncio.create_task(mirror.run())
        await asyncio.to_thread(eventually, lambda: mirror.error)
        with scripted([(200, {}), listing("a", "5")], port=port):
            await client.get("/x")
            await asyncio.to_thread(eventually, lambda: mirror.synced, 10)
            task.cancel()

    port = free_port()
    run(kubeconfig_for(tmp_path / "k", f"http://127.0.0.1:{port}"), work)


def test_a_watch_for_changes_is_sent_only_metadata_and_keeps_none(cluster):
    seen = []

    class Spied(module.Changes):
        def _apply(self, event, obj):
            seen.append(obj)
            super()._apply(event, obj)

    async def work(client):
        told = asyncio.Semaphore(0)
        changes = Spied(client, CONFIG_MAPS, "default", changed=told.release)
        task = asyncio.create_task(changes.run())
        await asyncio.wait_for(told.acquire(), 30)
        await asyncio.to_thread(cluster.create, config_map("later", text="large"))
        await asyncio.wait_for(told.acquire(), 30)
        task.cancel()
        return dict(changes.items)

    cluster.create(config_map("earlier"))
    assert run(cluster.kubeconfig, work) == {}
    assert [(obj["metadata"]["name"], "data" in obj) for obj in seen] == [("later", False)]
