"""A template is not denied for the lack of a LimitRange that the watch has yet to deliver."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.chart.test_pod_sources import deployment
from tests.check.test_pod_sources import limit_range
from webhook.cluster.client import Page
from webhook.cluster.lookups.fetching import OwnSecrets, decide_with_answers
from webhook.cluster.lookups.watched import WatchedLookups
from webhook.daemon.jobs import Jobs
from webhook.engine.decide import decide
from webhook.engine.request import Request
from webhook.engine.target import Target
from webhook.loading.load import load

POLICIES = load(["builtin:core/require-resource-limits"]).policies


class LaggingClient:
    """Its watch tells of what is stored only `lag` seconds after a namespace has been listed."""

    def __init__(self, lag):
        self.lag, self.stored, self.listed, self.asked = lag, [], [], asyncio.Event()

    async def pages(self, resource, namespace, **_):
        if namespace:
            self.listed.append(namespace)
            self.asked.set()
            await asyncio.sleep(0)
        yield Page(list(self.stored), "1", None)

    async def watch(self, *_):
        await self.asked.wait()
        await asyncio.sleep(self.lag)
        for each in self.stored:
            yield "ADDED", each | {"metadata": each["metadata"] | {"resourceVersion": "2"}}
        await asyncio.Event().wait()


async def verdicts(client, workloads):
    jobs = Jobs(SimpleNamespace(job=lambda *_: None, job_ended=lambda _: None))
    lookups = WatchedLookups(client, None, jobs, OwnSecrets(""))
    lookups.pod_sources.follow(POLICIES.pod_sources)
    await lookups.follow(())
    client.stored.append(limit_range())

    async def allowed(workload):
        target, namespace = Target.of("apps/v1", "Deployment"), workload["metadata"]["namespace"]
        request = Request(target, workload, None, namespace, "web", lookups)
        decision, _ = await decide_with_answers(lambda own: decide(POLICIES, request.replace(lookups=own)), lookups)
        return decision.allowed

    found = await asyncio.gather(*map(allowed, workloads))
    await jobs.stop()
    return found


@pytest.mark.parametrize(("lag", "allowed"), [(0.05, True), (3600, False)])
def test_a_denial_waits_a_moment_for_the_watch(lag, allowed):
    assert asyncio.run(verdicts(LaggingClient(lag), [deployment("shop")])) == [allowed]


def test_a_pass_makes_no_call_and_a_flood_of_denials_few():
    limited = deployment("shop")
    limited["spec"]["template"]["spec"]["resources"] = {"limits": {"cpu": "1", "memory": "1Gi"}}
    client = LaggingClient(0)
    assert asyncio.run(verdicts(client, [limited, *[deployment("other")] * 50])) == [True, *[False] * 50]
    assert client.listed == ["other"] * 4
