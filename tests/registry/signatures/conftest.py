import asyncio
import json
from types import SimpleNamespace

import httpx2
import msgspec
import pytest

from tests.support.sigstore import ISSUER, SUBJECT
from webhook.kube.image import parse_image
from webhook.kube.signers import Keyless, Signer, TextPattern, Trust
from webhook.registry.client import RegistryClient
from webhook.registry.descriptors import Descriptor
from webhook.registry.settings import Settings
from webhook.registry.signatures.evidence import fetch_evidence
from webhook.registry.signatures.layers import read_layer


@pytest.fixture(scope="session")
def evidence_of():
    def fetch(reference, repository="", **settings):
        async def run():
            async with RegistryClient(Settings(**settings)) as client:
                return await fetch_evidence(client, parse_image(reference), repository)

        return asyncio.run(run())

    return fetch


@pytest.fixture(scope="session")
def signers(signed):
    """The right signer for each kind of image."""
    key, trust = signed.text("cosign.pub"), Trust(signed.text("root.json"))
    keyless = Keyless(TextPattern(ISSUER), TextPattern(SUBJECT))
    return {
        "key": Signer(key, require_log=False),
        "logged": Signer(key, trust=trust),
        "keyless": Signer(keyless=keyless, trust=trust),
        "stamped": Signer(keyless=keyless, trust=trust, require_log=False),
    }


@pytest.fixture(scope="session")
def stored(signed):
    """An image's signature as cosign stored it: the layer's descriptor, and its content."""
    accept = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json"

    def read(repository):
        def get(path):
            return http.get(f"http://{signed.host}/v2/{repository}/{path}").raise_for_status().content

        tag = signed.digests[repository].replace(":", "-")
        versions = [f"{tag}.sig"]
        if repository.endswith("3"):
            versions = [each["digest"] for each in json.loads(get(f"manifests/{tag}"))["manifests"]]
        for version in versions:  # cosign 3 lists attestations in the same index.
            layer = json.loads(get(f"manifests/{version}"))["layers"][0]
            content = get(f"blobs/{layer['digest']}")
            if read_layer(msgspec.convert(layer, Descriptor), content)[0].claim.kind == "a signature":
                return SimpleNamespace(layer=layer, content=content, digest=signed.digests[repository])
        raise LookupError(f"{repository} has no signature")

    with httpx2.Client(headers={"Accept": accept}, trust_env=False) as http:
        yield read
