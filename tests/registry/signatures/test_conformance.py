"""The valid bundles of Sigstore's conformance suite, which real logs and authorities made."""

import pytest
from msgspec import structs

from tests.support.programs import shared_files
from tests.support.registry import digest_of
from webhook.kube.signers import Keyless, Signer, TextPattern, Trust
from webhook.registry.signatures.bundles import read_bundle
from webhook.registry.signatures.evidence import Evidence
from webhook.registry.signatures.model import RefusedError
from webhook.registry.signatures.timestamps import stamped_times
from webhook.registry.signatures.trust import trusted_root
from webhook.registry.signatures.verify import authenticate, verify

BEACON = Keyless(
    TextPattern("https://token.actions.githubusercontent.com"),
    TextPattern(
        "https://github.com/sigstore-conformance/extremely-dangerous-public-oidc-beacon"
        "/.github/workflows/extremely-dangerous-oidc-beacon.yml@refs/heads/main"
    ),
)


@pytest.mark.parametrize("file", shared_files("conformance/sigstore/*/bundle.sigstore.json"))
def test_a_valid_bundle_verifies(file):
    given = {each.name: each.read_bytes() for each in (file.parents[1] / "a.txt", *file.parent.iterdir())}
    key, trust = given.get("key.pub", b"").decode(), Trust(given.get("trusted_root.json", b"").decode())
    signer, signature = Signer(key, None if key else BEACON, trust), read_bundle(file.read_bytes())
    digest = digest_of(given.get("artifact", given["a.txt"]))

    assert authenticate(signature, signer).startswith("key sha256:" if key else BEACON.subject.text)
    assert digest in signature.claim.subjects
    assert len(stamped_times(signature, trusted_root(trust).timestamp_authorities)) == len(signature.timestamps)
    # Each is an attestation or the signature of a file, and neither signs an image.
    result = verify(Evidence(digest, (signature,)), signer)
    assert (result.signed, len(result.attestations)) == (False, 1 if signature.statement else 0)
    with pytest.raises(RefusedError, match="in no transparency log"):
        authenticate(structs.replace(signature, entries=()), signer)
