"""Each field of cosign's own signatures is altered in turn. Admit must refuse them all, and the oracles must agree."""

import base64
import copy
import json
import os
import random
import subprocess

import msgspec
import pytest
from sigstore.errors import Error
from sigstore.models import Bundle, TrustedRoot
from sigstore.verify import Verifier, policy

from tests.support.programs import program
from tests.support.signed import isolated
from tests.support.sigstore import ISSUER, SUBJECT, b64
from webhook.registry.descriptors import Descriptor
from webhook.registry.signatures.evidence import Evidence
from webhook.registry.signatures.layers import read_layer
from webhook.registry.signatures.model import RefusedError
from webhook.registry.signatures.verify import verify

ROUNDS = int(os.environ.get("ADMIT_FUZZ_EXAMPLES", 2000)) // 100
#: Nothing signs these, and nothing is taken from them: the policy has the key, and the trusted root the chain.
UNUSED = {"hint", "keyid", "dev.sigstore.cosign/chain"}
BINARY = {"rawBytes", "keyId", "signedEntryTimestamp", "rootHash", "hashes", "canonicalizedBody", "payload", "sig"}
BINARY |= {"SignedEntryTimestamp", "body", "dev.cosignproject.cosign/signature"}
NESTED = {"dev.sigstore.cosign/bundle", "dev.sigstore.cosign/rfc3161timestamp"}


def flipped(data, rng, start=0, end=None):
    data = bytearray(data)
    data[rng.randrange(start, end or len(data))] ^= 1 << rng.randrange(8)
    return bytes(data)


def retyped(text, rng):
    """The end is left alone, where base64 has bits to spare."""
    at = rng.randrange(max(1, len(text) - 4))
    return text[:at] + rng.choice([each for each in "0123456789" if each != text[at]]) + text[at + 1 :]


def altered(value, rng, name=""):
    """Pairs of a field's name and a copy of `value` in which that field differs."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for field, new in altered(value[key], rng, key if isinstance(key, str) else name):
                changed = copy.copy(value)
                changed[key] = new
                yield field, changed
    elif name in NESTED:
        yield from ((field, json.dumps(new)) for field, new in altered(json.loads(value), rng))
    elif name in ("signedTimestamp", "SignedRFC3161Timestamp"):
        # Only parts of a timestamp are signed: the digest with the time after it, and the signature at its end.
        der = base64.b64decode(value)
        digest = der.index(b"\x04\x20")
        yield name, b64(flipped(der, rng, digest, digest + 54))
        yield name, b64(flipped(der, rng, len(der) - 64))
    elif name in BINARY:
        yield name, b64(flipped(base64.b64decode(value), rng))
    elif isinstance(value, int):
        yield name, value + rng.randrange(1, 4)
    elif name not in UNUSED:
        for line in filter(None, value.split("\n")):
            yield name, value.replace(line, retyped(line, rng), 1)


def passes(layer, content, digest, signer):
    try:
        signatures = read_layer(msgspec.convert(layer, Descriptor), content)
    except RefusedError:
        return False
    result = verify(Evidence(digest, tuple(signatures)), signer)
    return result.signed or bool(result.attestations)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("kind", ["key", "logged", "keyless", "stamped"])
def test_no_altered_field_passes(stored, signers, kind, version):
    original, rng = stored(f"{kind}{version}"), random.Random(f"{kind}{version}")
    assert passes(original.layer, original.content, original.digest, signers[kind])
    for _ in range(ROUNDS):
        if version == 3:
            bundles = altered(json.loads(original.content), rng)
            cases = [(field, original.layer, json.dumps(bundle).encode()) for field, bundle in bundles]
        else:
            notes = altered(original.layer["annotations"], rng)
            cases = [(field, {**original.layer, "annotations": each}, original.content) for field, each in notes]
            cases.append(("payload", original.layer, flipped(original.content, rng)))
        assert len(cases) >= 2
        assert [case for case in cases if passes(*case[1:], original.digest, signers[kind])] == []


def renames_only_the_checkpoints_signer(original, bundle):
    """Nothing signs that name. Both oracles ignore it, while Admit demands the log's."""
    entries = (each["verificationMaterial"]["tlogEntries"][0] for each in (original, bundle))
    old, new = (entry["inclusionProof"]["checkpoint"]["envelope"] for entry in entries)
    return old != new and len({(text.partition("\n\n")[0], text.split()[-1]) for text in (old, new)}) == 1


@pytest.mark.slow
def test_the_oracles_agree(signed, stored, signers, tmp_path):
    original, root = stored("keyless3"), signed.folder / "root.json"
    verifier = Verifier(trusted_root=TrustedRoot.from_file(str(root)))

    def by_sigstore(content):
        try:
            verifier.verify_dsse(Bundle.from_json(content), policy.Identity(identity=SUBJECT, issuer=ISSUER))
        except (Error, ValueError):
            return False
        return True

    def by_cosign(content):
        (tmp_path / "bundle.json").write_bytes(content)
        options = [
            "--bundle",
            tmp_path / "bundle.json",
            "--trusted-root",
            root,
            "--type",
            "https://sigstore.dev/cosign/sign/v1",
        ]
        options += ["--certificate-identity", SUBJECT, "--certificate-oidc-issuer", ISSUER]
        options += ["--digestAlg", "sha256", "--digest", original.digest.partition(":")[2]]
        command = isolated(program("cosign3"), "verify-blob-attestation", *options)
        return subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True).returncode == 0

    def by_admit(content):
        return passes(original.layer, content, original.digest, signers["keyless"])

    judges = by_admit, by_cosign, by_sigstore
    assert [judge(original.content) for judge in judges] == [True] * 3
    for field, bundle in altered(json.loads(original.content), random.Random(0)):
        admit, *oracles = (judge(json.dumps(bundle).encode()) for judge in judges)
        # Each oracle overlooks a few fields that the other checks.
        assert not admit, field
        assert not all(oracles) or renames_only_the_checkpoints_signer(json.loads(original.content), bundle), field
