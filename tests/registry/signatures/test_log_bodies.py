"""The kinds of log entry that neither cosign's signatures in these tests nor the conformance bundles have."""

import hashlib
import json

import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from msgspec.structs import replace

from tests.support.sigstore import b64, private_key, public_bytes, signing_certificate
from webhook.registry.descriptors import Descriptor
from webhook.registry.signatures.layers import read_layer
from webhook.registry.signatures.log_bodies import check_body
from webhook.registry.signatures.model import LogEntry, RefusedError

KEY, OTHER_KEY = (private_key(name).public_key() for name in ("signer", "other"))
CERTIFICATE = signing_certificate(KEY)
LAYER = Descriptor("sha256:" + "0" * 64, 0, "application/vnd.dsse.envelope.v1+json")


def attestation(predicate="a", value=b"signature"):
    said = {"_type": "https://in-toto.io/Statement/v1", "predicateType": predicate, "subject": []}
    envelope = {"payloadType": "application/vnd.in-toto+json", "payload": b64(json.dumps(said).encode())}
    return read_layer(LAYER, json.dumps(envelope | {"signatures": [{"sig": b64(value)}]}).encode())[0]


def entry(kind, version, spec):
    return LogEntry(b"", 0, json.dumps({"kind": kind, "apiVersion": version, "spec": spec}).encode(), 0)


def dsse_2(signature, keyless):
    verifier = {"publicKey": {"rawBytes": b64(public_bytes(private_key("signer"), Encoding.DER))}}
    if keyless:
        verifier = {"x509Certificate": {"rawBytes": b64(CERTIFICATE.public_bytes(Encoding.DER))}}
    digest = {"algorithm": "SHA2_256", "digest": b64(hashlib.sha256(signature.statement).digest())}
    signatures = [{"content": b64(signature.value), "verifier": verifier}]
    return entry("dsse", "0.0.2", {"dsseV002": {"payloadHash": digest, "signatures": signatures}})


def in_toto_1(signature, keyless):
    pem = CERTIFICATE.public_bytes(Encoding.PEM) if keyless else public_bytes(private_key("signer"))
    hashed = {"hash": signature.envelope, "payloadHash": signature.statement}
    content = {key: {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()} for key, data in hashed.items()}
    return entry("intoto", "0.0.1", {"content": content, "publicKey": b64(pem)})


@pytest.mark.parametrize("keyless", [False, True])
@pytest.mark.parametrize("log", [dsse_2, in_toto_1])
def test_an_entry_is_for_one_signature_statement_and_signer(log, keyless):
    own, maker = attestation(), CERTIFICATE if keyless else KEY
    logged = log(own, keyless)
    check_body(logged, own, maker)
    check_body(logged, own, KEY)
    for other in [
        (logged, attestation(predicate="b"), maker),
        (logged, attestation(value=b"another"), maker),
        (logged, replace(own, statement=None, envelope=None), maker),
        (logged, own, signing_certificate(OTHER_KEY) if keyless else OTHER_KEY),
        (log(own, keyless=False), own, CERTIFICATE),
        (replace(logged, kind=("hashedrekord", "0.0.1")), own, maker),
    ]:
        with pytest.raises(RefusedError, match="for another signature"):
            check_body(*other)


@pytest.mark.parametrize("wrong", [None, 1, "a", [], {}])
def test_a_malformed_entry_is_refused(wrong):
    for logged in (entry("dsse", "0.0.2", {"dsseV002": wrong}), entry("intoto", "0.0.1", {"content": wrong})):
        with pytest.raises(RefusedError, match="malformed"):
            check_body(logged, attestation(), KEY)
