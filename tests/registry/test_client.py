"""Against loopback servers that misbehave."""

import asyncio
import gzip
import itertools
import json
import threading
import time

import pytest

from tests.support.registry import AUTH, digest_of
from webhook.kube.image import parse_image
from webhook.registry.authorization import challenges
from webhook.registry.client import RegistryClient
from webhook.registry.errors import RegistryError, UnreachableError
from webhook.registry.pin import pin_images
from webhook.registry.session import AT_ONCE
from webhook.registry.settings import Settings

MANIFEST = b'{"schemaVersion": 2, "layers": []}'
DIGEST, FOUND = digest_of(MANIFEST), (200, {}, MANIFEST)


@pytest.mark.parametrize(
    ("answer", "expected", "requests"),
    [
        (FOUND, DIGEST, 1),
        ((200, {"Docker-Content-Digest": digest_of(b"")}, MANIFEST), "does not match its digest", 1),
        ((200, {}, b"<html>Sign in"), "not an OCI or Docker schema 2 manifest", 1),
        ((200, {}, b'{"schemaVersion": 1}'), "not an OCI or Docker schema 2 manifest", 1),
        ((200, {}, b'{"a":' + b"[" * 10**5), "not an OCI or Docker schema 2 manifest", 1),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(MANIFEST)), "not an OCI", 1),
        ((200, {}, itertools.repeat(b" " * 2**16)), "is larger than 4,096 KiB", 1),
        ((404, {}, itertools.repeat(b"s3cret" * 2**14)), "NotFoundError: not found", 1),
        ((403, {}, b"s3cret"), "NotAllowedError", 1),
        ((401, {"WWW-Authenticate": "Negotiate"}, b""), "neither token nor basic", 1),
        ((401, {"WWW-Authenticate": "Bearer"}, b""), "not a URL", 1),
        ((401, {"WWW-Authenticate": "Bearer realm=/t,scope=" + "%" * 30_000}, b""), "NotAllowedError", 2),
        ((307, {"Location": "/" + "<" * 30_000}, b""), "not a URL", 1),
        ((418, {}, b""), "answered with status 418", 1),
        ((429, {"Retry-After": "soon"}, b""), "UnreachableError", 4),
        ((429, {"Retry-After": "3600"}, b""), "limits the rate of requests (status 429)", 1),
        ((503, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, b""), "it is failing (status 503)", 1),
        ((200, {"Content-Length": "999"}, MANIFEST), "the connection broke", 4),
        ((200, {"bad s3cret": "x"}, MANIFEST), "the answer was not HTTP", 4),
        ((307, {"Location": "/again?s3cret"}, b""), "redirects more than 5 times", 6),
        ((307, {"Location": "http://127.0.0.1:s3cret"}, b""), "not a URL", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_answers(mock, pinned, answer, expected, requests):
    server = mock(lambda asked: answer)
    assert expected in pinned(f"{server.host}/app:1")
    assert len(server.asked) == requests


@pytest.mark.slow
def test_a_retry_waits_as_long_as_it_is_asked_to(mock, pinned):
    answers = iter([(502, {}, b""), (429, {"Retry-After": "1"}, b""), FOUND])
    server, start = mock(lambda asked: next(answers)), time.monotonic()
    assert pinned(f"{server.host}/app:1") == DIGEST
    assert time.monotonic() - start >= 1


def test_a_body_that_drips_runs_out_of_time(mock, pinned):
    server = mock(lambda asked: (200, {}, (b" " for _ in iter(lambda: server.closed.wait(0.02), True))))
    assert pinned(f"{server.host}/app:1", seconds=0.3).endswith(f"reach {server.host}: no answer within 0.3 s")


@pytest.mark.slow
def test_a_stalled_registry_fails_its_queue_and_no_other(mock):
    stalled, sound = mock(lambda asked: stalled.closed.wait()), mock(lambda asked: FOUND)
    *failures, last = pin_images(
        [*(f"{stalled.host}/app:{n}" for n in range(500)), f"{sound.host}/app:1"], Settings(seconds=1)
    ).values()
    assert {type(failure) for failure in failures} == {UnreachableError}
    assert len(stalled.asked) <= 2 * AT_ONCE
    assert last.endswith(DIGEST)


def test_images_are_fetched_together_and_each_once(mock):
    together = threading.Barrier(10, timeout=10)
    server = mock(lambda asked: (together.wait(), FOUND)[1])
    names = [f"{server.host}/app{n}{tag}" for n in range(10) for tag in ("", ":latest", "")]
    assert {result.partition("@")[2] for result in pin_images(names).values()} == {DIGEST}
    assert len(server.asked) == 10


def test_a_caller_that_gives_up_leaves_the_fetch_to_the_others_and_digests_are_checked(mock):
    server = mock(lambda asked: FOUND)

    async def run():
        async with RegistryClient(Settings()) as client:
            image = parse_image(f"{server.host}/app@{DIGEST}")
            first, second = (asyncio.create_task(client.manifest(image)) for _ in range(2))
            await asyncio.sleep(0)
            first.cancel()
            assert (await second).content == MANIFEST
            with pytest.raises(RegistryError, match="does not match its digest"):
                await client.manifest(parse_image(f"{server.host}/app@{digest_of(b'')}"))

    asyncio.run(run())


def test_a_token_is_used_until_it_is_refused(mock):
    valid = ["first"]

    def answer(asked):
        if asked.path == "/token":
            return 200, {}, json.dumps({"token": valid[-1], "expires_in": 300}).encode()
        challenge = 401, {"WWW-Authenticate": 'Bearer realm="/token"'}, b""
        return FOUND if asked.authorization == f"Bearer {valid[-1]}" else challenge

    async def run():
        async with RegistryClient(Settings()) as client:
            for token, requests in [("first", 3), ("first", 4), ("second", 7), ("second", 8)]:
                valid.append(token)
                await client.manifest(parse_image(f"{server.host}/app:1"))
                assert len(server.asked) == requests

    server = mock(answer)
    asyncio.run(run())
    assert server.asked[1].fields == {"scope": "repository:app:pull"}


@pytest.mark.parametrize("body", [b"s3cret", b'{"token": "s3cret\\r\\nX: y"}', b'{"token": 1}', b"{}"])
def test_a_realm_that_gives_no_token(mock, pinned, body):
    realm = mock(lambda asked: (200, {}, body))
    server = mock(lambda asked: (401, {"WWW-Authenticate": f'Bearer realm="http://{realm.host}/"'}, b""))
    assert pinned(f"{server.host}/app:1") == f"RegistryError: the token realm {realm.host} gave no token (status 200)"


@pytest.mark.parametrize("entry", [{"auth": AUTH}, {"identitytoken": "s3cret"}])
def test_no_credentials_cross_a_redirect(mock, docker, pinned, entry):
    other = mock(lambda asked: (200, {}, b'{"token": "s3cret"}') if asked.path == "/token" else FOUND)

    def answer(asked):
        if asked.path == "/token" or asked.authorization:
            return 307, {"Location": f"http://{other.host}{asked.path}"}, b""
        return 401, {"WWW-Authenticate": 'Bearer realm="/token"'}, b""

    server = mock(answer)
    docker(auths={server.host: entry})
    assert pinned(f"{server.host}/app:1") == DIGEST
    assert [(asked.fields, asked.authorization) for asked in other.asked] == [({}, None)] * 2


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("projects", [0, 1])
def test_after_a_redirect_only_the_registry_may_ask_for_credentials(mock, docker, pinned, own, projects):
    def answer(asked):
        if asked.authorization != f"Basic {AUTH}":
            return 401, {"WWW-Authenticate": "Basic"}, b""
        return FOUND if asked.path == "/moved" else (301, {"Location": f"http://{target.host}/moved"}, b"")

    server = mock(answer)
    target = server if own else mock(answer)
    others = {f"{server.host}/project{number}": {"username": "robot"} for number in range(projects)}
    docker(auths={server.host: {"auth": AUTH}, **others})
    assert pinned(f"{server.host}/app:1").endswith(DIGEST if own else f"{target.host}, which gets no credentials")


def test_challenges():
    header = 'Basic realm="a, b", BEARER Realm = "https://a.test/?q=\\"",service=s,scope="repository:a:pull,push"'
    bearer = {"realm": 'https://a.test/?q="', "service": "s", "scope": "repository:a:pull,push"}
    assert challenges(header) == {"basic": {"realm": "a, b"}, "bearer": bearer}
