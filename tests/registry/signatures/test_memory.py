"""What nobody has signed must not take much memory, since whoever can push to a repository can put it there."""

import asyncio
import base64
import json
import time
import tracemalloc

import pytest

from tests.support.registry import digest_of
from webhook.kube.image import parse_image
from webhook.registry.client import RegistryClient
from webhook.registry.session import LARGE_AT_ONCE
from webhook.registry.settings import Settings
from webhook.registry.signatures.evidence import ORDINARY_TOTAL, fetch_evidence

DIGEST = digest_of(b"image")
DSSE, SIMPLE = "application/vnd.dsse.envelope.v1+json", "application/vnd.dev.cosign.simplesigning.v1+json"
CRITICAL = {"type": "cosign container image signature", "image": {"docker-manifest-digest": DIGEST}}


def fetched(*images):
    async def fetch():
        async with RegistryClient(Settings()) as client:
            return await asyncio.gather(*(fetch_evidence(client, parse_image(each)) for each in images))

    return asyncio.run(fetch())


def envelope(subjects):
    statement = {"_type": "https://in-toto.io/Statement/v1", "predicateType": "t", "subject": subjects}
    payload = base64.b64encode(json.dumps(statement).encode()).decode()
    return {"payload": payload, "payloadType": "application/vnd.in-toto+json", "signatures": [{"sig": ""}]}


def serving(content, before_blob=lambda: None, **layer):
    layers = [{"digest": digest_of(content), "size": len(content), **layer}]

    def answer(asked):
        if "/blobs/" in asked.path:
            before_blob()
            return 200, {}, content
        manifest = json.dumps({"schemaVersion": 2, "layers": layers}).encode()
        return (200, {}, manifest) if asked.path.endswith(".sig") else (404, {}, b"")

    return answer


@pytest.mark.parametrize(
    ("media_type", "document"),
    [
        (SIMPLE, lambda many: {"critical": CRITICAL, "optional": {"a": many}}),
        (DSSE, envelope),
    ],
    ids=["annotations", "subjects"],
)
def test_unverified_json_is_not_decoded_in_full(mock, media_type, document):
    content = json.dumps(document([{}] * 500_000)).encode()
    image = f"{mock(serving(content, mediaType=media_type)).host}/app@{DIGEST}"
    fetched(image)  # Imports are not to be measured.
    tracemalloc.start()
    try:
        fetched(image)
        assert tracemalloc.get_traced_memory()[1] < 6 * len(content)
    finally:
        tracemalloc.stop()


def test_other_subjects_are_not_kept(mock):
    digests = [digest_of(b"other"), DIGEST]
    content = json.dumps(envelope([{"digest": dict([each.split(":")])} for each in digests])).encode()
    (signature,) = fetched(f"{mock(serving(content, mediaType=DSSE)).host}/app@{DIGEST}")[0].signatures
    assert list(signature.claim.subjects) == [DIGEST]


def test_few_images_with_large_evidence_are_fetched_together(mock):
    under_way, counts = [], []

    def linger():
        under_way.append(None)
        time.sleep(0.1)
        counts.append(len(under_way))
        under_way.pop()

    host = mock(serving(b"{}", linger, mediaType=DSSE, size=ORDINARY_TOTAL + 1)).host
    fetched(*(f"{host}/app{number}@{DIGEST}" for number in range(6)))
    assert len(counts) == 6 and max(counts) <= LARGE_AT_ONCE
