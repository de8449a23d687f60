"""A list that keeps coming back the same is cached, but only while a watch shows that it has not changed."""

import asyncio

from webhook.cluster.lookups.api_calls import REPEATS, ApiCalls
from webhook.cluster.lookups.fetching import OwnSecrets
from webhook.engine.lookups import ApiCall

LIST = ApiCall(method="GET", path="/api/v1/services")


class Cluster:
    """Stands in for the client and the jobs. It holds one object, at `version`."""

    def __init__(self):
        self.version = 1
        self.changed = asyncio.Event()
        self.watches = []

    async def request(self, *_, **__):
        metadata = {"resourceVersion": str(self.version)}
        return {"metadata": metadata, "items": [{"metadata": metadata}]}

    async def watch(self, *_):
        await self.changed.wait()
        yield "MODIFIED", {}

    def start(self, name, job):
        self.watches.append(asyncio.create_task(job()))


def test_a_steady_list_is_cached_until_it_changes():
    async def scenario():
        cluster = Cluster()
        calls = ApiCalls(cluster, cluster, OwnSecrets(""))
        for version in (1, 2):  # A change starts the count again.
            cluster.version = version
            for _ in range(REPEATS - 1):
                await calls.answer(LIST)
        assert calls.cached == {}
        answer = await calls.answer(LIST)
        assert calls.cached == {LIST: answer}
        cluster.changed.set()
        async with asyncio.timeout(1):
            await asyncio.gather(*cluster.watches)
        assert calls.cached == {}

    asyncio.run(scenario())
