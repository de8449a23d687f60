"""A review is not decided by a watch that has yet to deliver the write before it."""

import asyncio
import contextlib
import json
from types import SimpleNamespace

import pytest

from tests.chart.test_pod_sources import deployment
from tests.check.test_pod_sources import limit_range
from tests.support import Server
from webhook.cluster.client import Page
from webhook.cluster.discovery import Discovery, Resource
from webhook.cluster.lookups import freshness as module
from webhook.cluster.lookups.fetching import OwnSecrets, decide_with_answers
from webhook.cluster.lookups.freshness import Freshness
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.daemon.jobs import Jobs
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.load import load

UNIQUE_HOSTS = "builtin:platform/unique-ingress-hosts"
POLICIES = load(["builtin:core/require-resource-limits", UNIQUE_HOSTS]).policies
INGRESSES = Resource("networking.k8s.io", "v1", "Ingress", "ingresses", True)


def ingress(namespace, host="shop", name=None):
    metadata, spec = {"name": name or host, "namespace": namespace}, {"rules": [{"host": f"{host}.example.com"}]}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec}


class Replica:
    """Its own API client, whose watches tell of a stored object `lag` seconds late."""

    def __init__(self, lag):
        self.lag, self.stored, self.lists, self.waits = lag, [], 0, 0
        self.events = {"ingresses": asyncio.Queue(), "limitranges": asyncio.Queue()}

    def store(self, obj):
        obj = obj | {"metadata": obj["metadata"] | {"resourceVersion": str(len(self.stored) + 10)}}
        self.stored.append(obj)
        queue = self.events["ingresses" if obj["kind"] == "Ingress" else "limitranges"]
        asyncio.get_running_loop().call_later(self.lag, queue.put_nowait, ("ADDED", obj))

    async def pages(self, resource, namespace, **_):
        self.lists += bool(namespace)
        await asyncio.sleep(0)
        yield Page([each for each in self.stored if each["kind"] == resource.kind], "1", None)

    async def watch(self, path, *_):
        while True:
            yield await self.events[path.rpartition("/")[2]].get()

    async def refresh(self):
        return Discovery([INGRESSES], [INGRESSES], [])

    async def admits(self, obj, old=None, **fields):
        target = Target.of(obj["apiVersion"], obj["kind"], "UPDATE" if old else "CREATE")
        request = Request(target, obj, old, obj["metadata"]["namespace"], obj["metadata"]["name"], None, fields)
        decision, used = await decide_with_answers(
            lambda lookups: self.freshness.decide(POLICIES, request.replace(lookups=lookups), None), self.lookups
        )
        self.waits += used is not self.lookups
        return decision.allowed


@contextlib.asynccontextmanager
async def running(lag=0.02):
    replica, jobs = Replica(lag), Jobs(SimpleNamespace(job=lambda *_: None, job_ended=lambda _: None))
    replica.lookups, replica.freshness = WatchedLookups(replica, replica, jobs, OwnSecrets("")), Freshness(replica)
    replica.lookups.pod_sources.follow(POLICIES.pod_sources)
    await replica.lookups.follow(POLICIES.sources)
    yield replica
    await jobs.stop()


@pytest.fixture
def patient(monkeypatch):
    """So that a busy machine cannot end a wait that should succeed."""
    for name in ("_WRITE_SECONDS", "_CATCH_UP_SECONDS"):
        monkeypatch.setattr(module, name, 60)


@pytest.mark.parametrize("lag", [0.005, 0.2])
def test_a_review_sees_the_write_that_was_admitted_before_it(patient, lag):
    async def run():
        async with running(lag) as replica:
            assert await replica.admits(ingress("a"))
            replica.store(ingress("a"))
            assert not await replica.admits(ingress("b"))
            # The host is given up and taken in the same breath.
            moved = ingress("a", "other", "shop")
            assert await replica.admits(moved, ingress("a"))
            replica.store(moved)
            assert await replica.admits(ingress("b"))

    asyncio.run(run())


@pytest.mark.parametrize("write", ["dry run", "no change", "exists", "denied", "the same request"])
def test_nothing_waits_for_a_write_that_will_not_arrive(write):
    async def run():
        async with running(0) as replica:
            replica.store(ingress("a"))
            await asyncio.sleep(0.01)
            await replica.admits(
                {"dry run": ingress("a", "new"), "denied": ingress("b"), "the same request": ingress("a", "next")}.get(
                    write, ingress("a")
                ),
                ingress("a") if write == "no change" else None,
                dryRun=write == "dry run",
            )
            replica.waits = 0
            assert (await replica.admits(ingress("a", "next")), replica.waits) == (True, 0)

    asyncio.run(run())


def test_writes_that_are_never_stored_hold_up_only_a_few_reviews(monkeypatch):
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 0))

    async def run():
        async with running() as replica:
            assert all([await replica.admits(ingress("a", f"host{number}")) for number in range(50)])
            assert (replica.waits, replica.lists) == (20, 20)

    asyncio.run(run())


def test_a_denial_waits_for_an_object_whose_write_was_not_reviewed(patient):
    async def run():
        async with running() as replica:
            replica.store(limit_range())
            assert await replica.admits(deployment("shop"))

    asyncio.run(run())


def test_a_denial_stands_if_the_watch_is_stuck():
    async def run():
        async with running(3600) as replica:
            replica.store(limit_range())
            assert not await replica.admits(deployment("shop"))

    asyncio.run(run())


def test_a_pass_makes_no_call_and_a_flood_of_denials_few(monkeypatch):
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: 0))
    limited = deployment("shop")
    limited["spec"]["template"]["spec"]["resources"] = {"limits": {"cpu": "1", "memory": "1Gi"}}

    async def run():
        async with running() as replica:
            assert (await replica.admits(limited), replica.lists) == (True, 0)
            assert not any(await asyncio.gather(*(replica.admits(deployment("shop")) for _ in range(50))))
            assert replica.lists == 10

    asyncio.run(run())


def test_kubectl_cannot_create_a_host_twice_in_a_row(cluster, tmp_path):
    for name in "ab":
        cluster.namespace(name)
    pairs = "\n---\n".join(json.dumps(ingress(name, f"host{number}")) for number in range(100) for name in "ab")
    with Server(tmp_path, "-p", UNIQUE_HOSTS, "--kubeconfig", cluster.kubeconfig) as server:
        cluster.register(server)
        (tmp_path / "pairs.yaml").write_text(pairs)
        cluster.kubectl("create", "-f", tmp_path / "pairs.yaml", check=False)
    assert cluster.get("/apis/networking.k8s.io/v1/namespaces/b/ingresses")["items"] == []
    assert len(cluster.get("/apis/networking.k8s.io/v1/namespaces/a/ingresses")["items"]) == 100
