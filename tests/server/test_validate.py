"""The application behind /validate, called directly."""

import asyncio
import json
import os
import sys

from prometheus_client import CollectorRegistry

from tests.support.objects import pod, review_of
from webhook.daemon.log import Log
from webhook.loading.load import load
from webhook.manifests.simulate.lookups import OfflineLookups
from webhook.server import limits
from webhook.server.router import Router
from webhook.server.validate import Validator

BODY = json.dumps(review_of(pod())).encode()


async def post(validator, *pieces, ends=True):
    """The `response` to a review whose body comes in these pieces."""
    incoming, sent = asyncio.Queue(), asyncio.Queue()
    for number, piece in enumerate(pieces, 1):
        incoming.put_nowait({"type": "http.request", "body": piece, "more_body": number < len(pieces) or not ends})
    scope = {"method": "POST", "path": "/validate", "query_string": b"", "headers": []}
    await validator(scope, incoming.get, sent.put)
    assert sent.get_nowait()["status"] == 200
    return json.loads(sent.get_nowait()["body"])["response"]


def test_stalled_bodies_shut_out_no_review_that_arrives_whole(monkeypatch):
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)
    monkeypatch.setattr(limits, "MAX_BYTES_IN_FLIGHT", 10_000)
    monkeypatch.setattr(limits, "_RESERVED_BYTES", 0)

    async def scenario(log):
        validator = Validator(OfflineLookups(), "enforce", CollectorRegistry(), log)
        validator.use(Router(load(["builtin:core"]).policies))
        stalled = asyncio.create_task(post(validator, BODY[:-1], ends=False))
        await asyncio.sleep(0)
        assert (await post(validator, BODY[:-1], BODY[-1:]))["status"]["code"] == 429
        assert (await post(validator, BODY))["allowed"]
        stalled.cancel()
        await asyncio.wait([stalled])
        assert (await post(validator, BODY[:-1], BODY[-1:]))["allowed"]

    with open(os.devnull, "wb") as nowhere:
        log = Log(nowhere.fileno())
        asyncio.run(scenario(log))
        log.close()
