"""No review builds an index of watched data."""

import threading
from types import SimpleNamespace

import pytest

from tests.cluster.servers import scripted
from tests.cluster.test_client import kubeconfig_for, run
from tests.cluster.test_mirror import error_event, listing
from tests.support.objects import config_map, policy
from webhook.cluster.discovery import CONFIG_MAPS, Discovery
from webhook.cluster.lookups.fetching import OwnSecrets
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.daemon.jobs import Jobs, until
from webhook.documents import Document
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.expr.indexes import Index
from webhook.loading.compile import compile_documents

SEARCHES = [
    ({}, "!(maps[?metadata.name == root().request.name])"),
    ({"indexBy": "metadata.name"}, "!lookup(maps, request.name)"),
]


def policies_with(data, assertion):
    document = policy("unique", ["ConfigMap"], assertion)
    document["spec"]["data"] = [{"name": "maps", "kind": "ConfigMap", **data}]
    return compile_documents([Document(document, "unique.yaml")]).policies


@pytest.fixture
def threads(monkeypatch):
    """Those that have filed an object."""
    threads, filed_under = set(), Index.filed_under
    monkeypatch.setattr(Index, "filed_under", lambda *args: threads.add(threading.get_ident()) or filed_under(*args))
    return threads


@pytest.mark.parametrize("searches", [SEARCHES, SEARCHES[::-1]])
@pytest.mark.parametrize("earlier", [[], [listing("old", "1"), error_event(410)]], ids=["listed", "listed-again"])
def test_indexes_are_built_in_a_thread_for_a_new_list_and_a_new_policy(tmp_path, threads, searches, earlier):
    answers = [*earlier, listing("taken", "5")]

    async def discover():
        return Discovery([CONFIG_MAPS], [CONFIG_MAPS], [])

    async def work(client):
        jobs = Jobs(SimpleNamespace(job=lambda *_: None, job_ended=lambda _: None))
        lookups = WatchedLookups(client, SimpleNamespace(refresh=discover), jobs, OwnSecrets(""))
        request = Request(Target.of("v1", "ConfigMap", "CREATE"), config_map("taken"), None, "shop", "taken", lookups)
        for search in searches:
            policies = policies_with(*search)
            await lookups.follow(policies.sources, policies.indexes)
            await until(lambda: len(seen) > len(answers), 10)
            assert [each.result for each in decide(policies, request.replace()).findings] == ["fail"]
        await jobs.stop()

    with scripted(answers) as (url, seen):
        run(kubeconfig_for(tmp_path / "k", url), work)
    assert threads
    assert threading.get_ident() not in threads
