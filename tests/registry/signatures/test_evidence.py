"""Against a loopback server that has the referrers API, which docker-registry lacks, and that misbehaves."""

import itertools
import json
import threading

import pytest

from tests.support.registry import digest_of
from webhook.registry.errors import RegistryError, UnreachableError
from webhook.registry.signatures.verify import verify

DIGEST = digest_of(b"image")
BUNDLE = "application/vnd.dev.sigstore.bundle.v0.3+json"
MISSING = 404, {}, b""
ENDLESS = 200, {}, itertools.repeat(b" " * 2**16)


def listing(**lists):
    return json.dumps({"schemaVersion": 2, **lists}).encode()


def entry(content, **fields):
    return {"digest": digest_of(content), "size": len(content), **fields}


def page(entries, link=None):
    return 200, {"Link": f'<{link}>; rel="next"'} if link else {}, listing(manifests=entries)


def layers(*entries):
    return 200, {}, listing(layers=[{"mediaType": BUNDLE, **each} for each in entries])


def test_pages_of_referrers_in_which_bad_ones_hide_no_good_one(mock, stored, signers, evidence_of):
    good = stored("key3")
    hostile = json.dumps({**json.loads(good.content), "mediaType": "\x1b[2J\n" + "x" * 10**4}).encode()
    blobs = [b"[" * 10**4, hostile, good.content]
    manifests = [layers(entry(blob))[2] for blob in [b"gone", b"corrupt", *blobs]]
    manifests.append(layers({"digest": "../../other", "size": 1})[2])
    contents = {digest_of(each): each for each in blobs + manifests} | {digest_of(b"corrupt"): b"other"}
    listed = [entry(each, artifactType=BUNDLE) for each in [b"dangling", *manifests]]
    listed += [entry(b"a", artifactType="application/vnd.cncf.notary.signature"), entry(b"b", artifactType="text/spdx")]

    def answer(asked):
        if "/referrers/" in asked.path:
            number = int(asked.fields.get("n", 0))
            return page([listed[number]], f"{asked.path}?n={number + 1}" if number + 1 < len(listed) else None)
        content = contents.get(asked.path.rpartition("/")[2])
        return (200, {}, content) if content else MISSING

    server = mock(answer)
    evidence = evidence_of(f"{server.host}/app@{good.digest}")
    assert verify(evidence, signers["key"]).signed
    assert len(evidence.unread) == 6
    assert all(text.isprintable() and len(text) < 250 for text in evidence.unread)
    assert "a Notary signature, which is not supported" in evidence.unread
    assert not [asked for asked in server.asked if "other" in asked.path or digest_of(b"b") in asked.path]


@pytest.mark.parametrize("status", [400, 404, 405, 406])
def test_all_four_places_are_asked_at_once(mock, evidence_of, status):
    together = threading.Barrier(4, timeout=10)
    server = mock(lambda asked: (together.wait(), (status, {}, b"") if "/referrers/" in asked.path else MISSING)[1])
    assert evidence_of(f"{server.host}/app@{DIGEST}").signatures == ()
    assert len(server.asked) == 4


def further(asked):
    return page([], f"?n={int(asked.fields.get('n', 0)) + 1}")


@pytest.mark.parametrize(
    ("answers", "error"),
    [
        ({"referrers": (429, {}, b"")}, r"could not reach .* \(status 429\)"),
        ({".att": (503, {}, b"")}, r"could not reach .* \(status 503\)"),
        ({"manifests/sha256-": (403, {}, b"")}, "not allowed"),
        ({".sig": layers(entry(b"a")), "blobs": (429, {}, b"")}, "could not reach"),
        ({"referrers": page([], "?n=1")}, "form a loop"),
        ({"referrers": further}, "more than 20 pages"),
        ({"referrers": lambda asked: MISSING if asked.fields else further(asked)}, "status 404"),
        ({"referrers": page([], "/v2/other/tags/list")}, "next page of referrers elsewhere"),
        ({"referrers": (200, {}, b"<html>")}, "not an OCI index"),
        ({"referrers": ENDLESS}, "larger than 4,096 KiB"),
        ({".sig": ENDLESS}, "larger than 4,096 KiB"),
        ({".sig": layers(entry(b"a")), "blobs": ENDLESS}, "larger than 16 KiB"),
        ({".sig": layers(entry(b"a", size=2**40))}, "more than 16 MiB"),
        ({".sig": layers(*[entry(b"a", size=2**24)] * 3)}, "more than 32 MiB"),
        ({".sig": layers(*[entry(b"a")] * 257)}, "more than 256 signatures"),
        ({".sig": (200, {}, listing(layers=[0] * 10_001))}, "more than 10,000 entries"),
        ({"referrers": page([entry(b"%d" % n) for n in range(257)])}, "more than 256 referrers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_seen_in_full_is_an_error(mock, evidence_of, answers, error):
    def answer(asked):
        found = next((each for part, each in answers.items() if part in asked.path), MISSING)
        return found(asked) if callable(found) else found

    server = mock(answer)
    with pytest.raises(RegistryError, match=error):
        evidence_of(f"{server.host}/app@{DIGEST}")
    assert len(server.asked) < 25


@pytest.mark.parametrize("pause", [None, 0.1], ids=["stalls", "slow-pages"])
def test_one_time_limit_covers_all_requests(mock, evidence_of, pause):
    server = mock(
        lambda asked: (server.closed.wait(pause), further(asked))[1] if "referrers" in asked.path else MISSING
    )
    with pytest.raises(UnreachableError, match=r"no answer within 0\.4 s"):
        evidence_of(f"{server.host}/app@{DIGEST}", seconds=0.4)
