"""The attestors and formats for which Kyverno's command line is no oracle, on real signatures."""

from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_public_key

from tests.kyverno.images.build import among, enforcing, key, running
from tests.kyverno.images.test_rule import result
from tests.support.signers import new_key
from tests.support.sigstore import ISSUER, SUBJECT
from webhook.registry.lookups.background import BackgroundImages
from webhook.registry.settings import Settings


def certificate_for(pem):
    name, now = x509.Name.from_rfc4514_string("CN=ci"), datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, load_pem_public_key(pem.encode()), 1, now, now)
    return builder.sign(new_key(), SHA256()).public_bytes(Encoding.PEM).decode()


@pytest.mark.parametrize("version", "23")
def test_each_sort_of_attestor_verifies_both_formats(signed, version):
    ours, unlogged = signed.text("cosign.pub"), {"rekor": {"ignoreTlog": True}}
    identity = {"issuer": ISSUER, "subject": SUBJECT, "roots": signed.text("ca.pem")}
    ct = {"pubkey": signed.text("ct.pub")}
    stamps = {"ctlog": {**ct, "tsaCertChain": signed.text("tsa.pem")}, **unlogged}
    cases = [
        ("key", key(ours), "pass"),
        ("key", key(ours, signatureAlgorithm="sha512"), "fail"),
        ("attested", key(ours), "fail"),
        ("key", {"certificates": {"cert": certificate_for(ours), **unlogged}}, "pass"),
        ("key", {"certificates": {"cert": certificate_for(signed.text("other.pub")), **unlogged}}, "fail"),
        ("keyless", {"keyless": {**identity, "rekor": {"pubkey": signed.text("rekor.pub")}, "ctlog": ct}}, "pass"),
        ("keyless", {"keyless": {**identity, "ctlog": ct}}, "fail"),
        ("stamped", {"keyless": identity | stamps}, "pass"),
        ("stamped", {"keyless": {**identity, "ctlog": ct, **unlogged}}, "fail"),
        ("stamped", {"certificates": {"certChain": identity["roots"], **stamps}}, "pass"),
    ]
    check = {"imageReferences": [f"{signed.host}/*"], "type": "SigstoreBundle" if version == "3" else "Cosign"}
    with BackgroundImages(Settings()) as images:
        results = [
            result(
                enforcing({**check, "attestors": among(attestor)}), running(signed.image(name + version)), images=images
            )
            for name, attestor, _ in cases
        ]
    assert results == [expected for *_, expected in cases]
