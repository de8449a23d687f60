"""Real cosign's signatures, from a real registry."""

import json
import time

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID
from msgspec.structs import replace

from tests.support import sigstore
from tests.support.registry import AUTH, Registry
from tests.support.signed import PREDICATE, PREDICATE_TYPE
from tests.support.sigstore import ISSUER, REF, SUBJECT, b64, public_bytes
from webhook.kube.signers import Keyless, Signer, TextPattern, Trust
from webhook.registry.errors import NotAllowedError
from webhook.registry.signatures.bundles import read_bundle
from webhook.registry.signatures.claims import simple_signature
from webhook.registry.signatures.evidence import Evidence
from webhook.registry.signatures.verify import check_signer, verify

both_versions = pytest.mark.parametrize("version", [2, 3])
KEY = public_bytes(sigstore.private_key("any")).decode()


def refusal(evidence, signer):
    result = verify(evidence, signer)
    assert (result.signed, result.signed_by) == (False, ())
    return result.found


@both_versions
@pytest.mark.parametrize("kind", ["key", "logged", "keyless", "stamped"])
def test_signatures_and_attestations_pass(signed, signers, evidence_of, kind, version):
    result = verify(evidence_of(signed.image(f"{kind}{version}")), signers[kind])
    assert (result.signed, result.found) == (True, "")
    assert result.signed_by[0].startswith("key sha256:" if signers[kind].key else f"{SUBJECT} ({ISSUER})")
    attested = [(each.predicate_type, each.predicate) for each in result.attestations]
    assert attested == ([] if kind == "logged" else [(PREDICATE_TYPE, PREDICATE)])


@both_versions
@pytest.mark.parametrize(
    ("image", "signer", "found"),
    [
        ("attested", "key", "an attestation by this signer, which is no signature"),
        ("key", "logged", "a signature that is in no transparency log"),
        ("stamped", "keyless", "a signature that is in no transparency log"),
        ("key", "keyless", "a signature by a key, with no certificate"),
        ("keyless", "key", "a signature by a certificate, not by this key"),
    ],
)
def test_another_kind_of_signature_is_denied(signed, signers, evidence_of, image, signer, found, version):
    assert refusal(evidence_of(signed.image(f"{image}{version}")), signers[signer]).startswith(found)


def test_an_unsigned_image_and_a_tag(signed, signers, evidence_of):
    assert refusal(evidence_of(signed.image("unsigned")), signers["key"]) == "no signature"
    with pytest.raises(ValueError, match="a tag can move"):
        evidence_of(f"{signed.host}/key2:1")


@both_versions
def test_another_key_image_or_annotation(signed, signers, evidence_of, version):
    evidence, signer = evidence_of(signed.image(f"key{version}")), signers["key"]
    for result, reason in [
        (verify(evidence, replace(signer, key=signed.text("other.pub"))), "by another key"),
        (verify(replace(evidence, digest=signed.digests["unsigned"]), signer), "of another image"),
    ]:
        assert (result.signed, result.attestations) == (False, ())
        assert result.found == f"a signature {reason}, an attestation {reason}"
    assert verify(evidence, replace(signer, annotations=(("env", "prod"),))).signed
    assert 'without the annotation "env=dev"' in refusal(evidence, replace(signer, annotations=(("env", "dev"),)))


@both_versions
@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"subject": TextPattern("https://git.example.test/team/*", "glob")}, True),
        ({"subject": TextPattern(r"https://git\.example\.test/.+@refs/heads/(dev|main)", "regex")}, True),
        ({"subject": TextPattern("https://git.example.test/team/*")}, False),
        ({"subject": TextPattern(SUBJECT[:-1], "regex")}, False),
        ({"subject": TextPattern("https|main", "regex")}, False),
        ({"issuer": TextPattern(ISSUER + ".evil")}, False),
        ({"extensions": (("sourceRepositoryRef", TextPattern(REF)), ("githubWorkflowRef", TextPattern(REF)))}, True),
        ({"extensions": (("sourceRepositoryRef", TextPattern("refs/tags/*", "glob")),)}, False),
        ({"extensions": (("buildTrigger", TextPattern("push")),)}, False),
    ],
)
def test_identities(signed, signers, evidence_of, change, passes, version):
    signer = replace(signers["keyless"], keyless=replace(signers["keyless"].keyless, **change))
    result = verify(evidence_of(signed.image(f"keyless{version}")), signer)
    assert (result.signed, bool(result.attestations)) == (passes, passes)
    assert passes or ("whose certificate has the" if "extensions" in change else f'by "{SUBJECT}"') in result.found


@both_versions
@pytest.mark.parametrize(
    ("kind", "part", "found"),
    [
        ("keyless", "tlogs", "not logged while the log's key was valid"),
        ("keyless", "ctlogs", "no valid SCT"),
        ("keyless", "certificateAuthorities", "from a trusted authority"),
        ("stamped", "timestampAuthorities", "no trusted time"),
    ],
)
def test_retired_parts_of_the_root(signed, signers, evidence_of, kind, part, found, version):
    root = sigstore.trusted_root()
    root[part][0].get("publicKey", root[part][0])["validFor"]["end"] = "2021-01-01T00:00:00Z"
    signer = replace(signers[kind], trust=Trust(json.dumps(root)))
    assert found in refusal(evidence_of(signed.image(f"{kind}{version}")), signer)


@both_versions
@pytest.mark.parametrize(("kind", "part"), [("keyless", "log_keys"), ("stamped", "timestamp_authorities")])
def test_pem_texts_replace_parts_of_the_public_root(signed, signers, evidence_of, kind, part, version):
    evidence = evidence_of(signed.image(f"{kind}{version}"))
    files = {"authorities": "ca.pem", "ct_keys": "ct.pub", part: "rekor.pub" if kind == "keyless" else "tsa.pem"}
    parts = {name: signed.text(file) for name, file in files.items()}
    assert verify(evidence, replace(signers[kind], trust=Trust(**parts))).signed
    for name in parts:
        assert refusal(evidence, replace(signers[kind], trust=Trust(**{**parts, name: ""})))


@both_versions
def test_a_log_entry_for_another_signature_and_a_bad_signature_beside_a_good_one(signed, signers, evidence_of, version):
    evidence = evidence_of(signed.image(f"keyless{version}"))
    good, attestation = sorted(evidence.signatures, key=lambda each: each.claim.kind)
    bad = replace(good, entries=attestation.entries)
    found = refusal(replace(evidence, signatures=(bad,)), signers["keyless"])
    assert found == "a signature whose log entry is for another signature"
    assert verify(replace(evidence, signatures=(bad, good, bad, good)), signers["keyless"]).signed_by == (
        f"{SUBJECT} ({ISSUER})",
    )


@pytest.mark.parametrize(
    ("certificate", "logged", "found"),
    [
        ({}, {}, ""),
        ({}, {"delay": 3600}, "outside its certificate's time"),
        ({}, {"delay": -3600}, "outside its certificate's time"),
        ({}, {"payload": b64(b"{}")}, "log entry is for another signature"),
        ({}, {"signatures": [{"sig": b64(b"other")}]}, "log entry is for another signature"),
        ({}, {"verifier": sigstore.FULCIO[0]}, "log entry is for another signature"),
        ({"issuer": "stranger"}, {}, "from a trusted authority"),
        ({"issuer": "tsa"}, {}, "from a trusted authority"),
        ({"usage": ExtendedKeyUsageOID.CLIENT_AUTH}, {}, "not one for code signing"),
        ({"ct_log": None}, {}, "no embedded SCT"),
        ({"ct_log": "stranger"}, {}, "no valid SCT"),
    ],
)
def test_a_truly_logged_signature_with_one_fault(signers, stored, certificate, logged, found):
    original = stored("keyless3")
    bundle = json.loads(original.content)
    envelope, material = bundle["dsseEnvelope"], bundle["verificationMaterial"]
    envelope["signatures"] = [{"sig": b64(sigstore.sign("leaf", read_bundle(original.content).message.content))}]
    leaf = sigstore.signing_certificate(sigstore.private_key("leaf").public_key(), **certificate)
    material["certificate"]["rawBytes"] = b64(leaf.public_bytes(Encoding.DER))
    entered = json.dumps({name: logged.get(name, value) for name, value in envelope.items()})
    body = sigstore.dsse_body(entered, b64(logged.get("verifier", leaf).public_bytes(Encoding.PEM)))
    material["tlogEntries"] = [sigstore.log_entry(body, int(time.time()) + logged.get("delay", 0))]
    evidence = Evidence(original.digest, (read_bundle(json.dumps(bundle).encode()),))
    result = verify(evidence, signers["keyless"])
    assert (result.signed, found in result.found) == (not found, True)
    assert verify(evidence, replace(signers["keyless"], require_sct=False)).signed == (not found or "SCT" in found)


def test_a_time_that_the_log_did_not_sign_is_not_taken(signers, stored):
    original = stored("keyless3")
    bundle = json.loads(original.content)
    del bundle["verificationMaterial"]["tlogEntries"][0]["inclusionPromise"]
    evidence = Evidence(original.digest, (read_bundle(json.dumps(bundle).encode()),))
    assert "no trusted time" in refusal(evidence, signers["keyless"])


def test_signers_share_evidence_in_both_formats(signed, signers, evidence_of):
    evidence = evidence_of(signed.image("both"))
    first, second = (verify(evidence, replace(signers["key"], key=signed.text(k))) for k in ("cosign.pub", "other.pub"))
    assert first.signed and second.signed and first.signed_by != second.signed_by


def test_signatures_in_another_repository_behind_tokens(signed, signers, evidence_of, docker, tmp_path):
    assert refusal(evidence_of(signed.image("elsewhere")), signers["key"]) == "no signature"
    with Registry(tmp_path / "registry", "token", storage=signed.storage) as private:
        arguments = signed.image("elsewhere"), f"{private.host}/signatures"
        with pytest.raises(NotAllowedError):
            evidence_of(*arguments)
        docker(auths={private.host: {"auth": AUTH}})
        assert verify(evidence_of(*arguments, docker_config=tmp_path / "config.json"), signers["key"]).signed


@pytest.mark.parametrize(
    ("key", "arguments", "hash_name", "passes"),
    [
        (ed25519.Ed25519PrivateKey.generate, (), None, True),
        (lambda: ec.generate_private_key(ec.SECP384R1()), (ec.ECDSA(hashes.SHA256()),), None, True),
        (lambda: ec.generate_private_key(ec.SECP384R1()), (ec.ECDSA(hashes.SHA384()),), None, True),
        (lambda: ec.generate_private_key(ec.SECP256R1()), (ec.ECDSA(hashes.SHA256()),), "sha512", False),
        (lambda: rsa.generate_private_key(65537, 2048), (padding.PKCS1v15(), hashes.SHA512()), "sha512", True),
        (lambda: rsa.generate_private_key(65537, 2048), (padding.PKCS1v15(), hashes.SHA1()), None, False),
    ],
)
def test_kinds_of_key(key, arguments, hash_name, passes):
    critical = {"type": "cosign container image signature", "image": {"docker-manifest-digest": "sha256:1"}}
    key, payload = key(), json.dumps({"critical": critical}).encode()
    evidence = Evidence("sha256:1", (simple_signature(payload, key.sign(payload, *arguments)),))
    assert verify(evidence, Signer(public_bytes(key).decode(), require_log=False, hash=hash_name)).signed == passes


@pytest.mark.parametrize(
    ("signer", "error"),
    [
        (Signer(), "either a key, or"),
        (Signer("awskms:///alias/x"), "KMS keys"),
        (Signer(KEY.replace("PUBLIC", "ENCRYPTED SIGSTORE PRIVATE")), "this is a private key"),
        (Signer(KEY[:-30]), "expected a PEM public key"),
        (Signer(KEY + KEY), "there are several"),
        (Signer(public_bytes(ec.generate_private_key(ec.SECP224R1())).decode()), "a key must be ECDSA"),
        (Signer(KEY, trust=Trust("{}")), "not a Sigstore trusted root"),
        (Signer(KEY, trust=Trust(authorities=KEY)), "expected PEM certificates"),
        (Signer(KEY, repository="example.test/app:1"), "has no tag"),
        (Signer(keyless=Keyless(TextPattern("a"), TextPattern("a)|(b", "regex"))), "bad regular expression"),
        (Signer(keyless=Keyless(*[TextPattern("a")] * 2, (("buildTriger", TextPattern("a")),))), 'mean "buildTrigger"'),
    ],
)
def test_settings_that_cannot_be_used(signer, error):
    with pytest.raises(ValueError, match=error):
        check_signer(signer)


def test_a_key_as_people_save_it():
    check_signer(Signer("\ufeff" + KEY.replace("\n", "\r\n")))
    check_signer(Signer(KEY.replace("\n", "\n    ")))
    check_signer(Signer(sigstore.TSA[0].public_bytes(Encoding.PEM).decode()))
