"""Copies of the keyless images of tests/support/signed.py, each with one thing wrong that no signature covers."""

import base64
import json
import time

import httpx2

from tests.support.registry import digest_of
from tests.support.signed import PREDICATE_TYPE
from tests.support.sigstore import log_entry

_ACCEPT = {"Accept": "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"}
_ENTRY = "dev.sigstore.cosign/bundle"


def forge(signed, registry, version, fault):
    """Puts a copy into a `SigningRegistry`, and returns its reference. `fault` is image, entry, time or none."""
    name, digest = f"{fault}{version}", signed.digests["unsigned" if fault == "image" else f"keyless{version}"]
    manifest, content = _signature(signed, f"keyless{version}")
    body = _logged_body(*_signature(signed, f"{'logged' if fault == 'entry' else 'keyless'}{version}"))
    entry = log_entry(body, int(time.time()) + 3600 if fault == "time" else _logged_time(manifest, content))
    tag, layer = digest.replace(":", "-"), manifest["layers"][0]
    if version == "2":
        said = json.loads(layer["annotations"][_ENTRY])
        said["Payload"] |= {"body": entry["canonicalizedBody"], "integratedTime": int(entry["integratedTime"])}
        layer["annotations"][_ENTRY] = json.dumps(said | {"SignedEntryTimestamp": _promise(entry)})
        files = {f"manifests/{tag}.sig": json.dumps(manifest).encode()}
    else:
        bundle = json.loads(content)
        bundle["verificationMaterial"]["tlogEntries"] = [entry]
        content = json.dumps(bundle).encode()
        layer |= _described(content)
        listed = json.dumps(manifest).encode()
        index = {"schemaVersion": 2, "manifests": [{"mediaType": manifest["mediaType"], **_described(listed)}]}
        files = {f"manifests/{tag}": json.dumps(index).encode(), f"manifests/{digest_of(listed)}": listed}
    files[f"blobs/{digest_of(content)}"] = content
    registry.files |= {f"/v2/{name}/{path}": data for path, data in files.items()}
    return f"{registry.host}/{name}@{digest}"


def _signature(signed, repository):
    """The manifest of an image's signature, and its one layer."""

    def get(path):
        return httpx2.get(f"http://{signed.host}/v2/{repository}/{path}", headers=_ACCEPT, trust_env=False)

    tag = signed.digests[repository].replace(":", "-")
    versions = [f"{tag}.sig"]
    if repository.endswith("3"):
        versions = [each["digest"] for each in get(f"manifests/{tag}").json()["manifests"]]
    for version in versions:
        manifest = get(f"manifests/{version}").json()
        layer = get(f"blobs/{manifest['layers'][0]['digest']}")
        if PREDICATE_TYPE.encode() not in base64.b64decode(layer.json().get("dsseEnvelope", {}).get("payload", "")):
            return manifest, layer.content
    raise AssertionError(f"{repository} has no signature")


def _logged(manifest, content):
    if said := manifest["layers"][0].get("annotations", {}).get(_ENTRY):
        return json.loads(said)["Payload"]
    return json.loads(content)["verificationMaterial"]["tlogEntries"][0]


def _logged_body(manifest, content):
    entry = _logged(manifest, content)
    return base64.b64decode(entry.get("body") or entry["canonicalizedBody"])


def _logged_time(manifest, content):
    return int(_logged(manifest, content)["integratedTime"])


def _promise(entry):
    return entry["inclusionPromise"]["signedEntryTimestamp"]


def _described(content):
    return {"digest": digest_of(content), "size": len(content)}
