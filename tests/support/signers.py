"""Policies with signers, and a registry in memory whose images one key has signed in cosign 2's format."""

import base64
import json
import time

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.objects import container, pod
from tests.support.registry import Mock, digest_of

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def public_pem(key):
    return key.public_key().public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def signature_policy(*signers, base="require-signature", **spec):
    spec = {"extends": f"builtin:supply-chain/{base}", "signers": list(signers), **spec}
    return {"apiVersion": "admit.dev/v1", "kind": "Policy", "metadata": {"name": "signed"}, "spec": spec}


def pod_of(*images, name="app"):
    return {**pod(name), "spec": {"containers": [container(f"c{n}", image) for n, image in enumerate(images)]}}


class SigningRegistry(Mock):
    """Each answer takes `delay` seconds. `fault`, if set, is the status of every answer, or "stall"."""

    request_queue_size = 256

    def __init__(self, delay=0):
        self.key, self.delay, self.fault, self.files = new_key(), delay, None, {}
        super().__init__(self._answer)

        class KeptOpen(self.RequestHandlerClass):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        self.RequestHandlerClass = KeptOpen

    def signer(self, name="ci", **fields):
        key = public_pem(self.key).decode()
        return {"name": name, "images": [f"{self.host}/*"], "key": key, "transparencyLog": False, **fields}

    def image(self, name, signed=True):
        config = {"mediaType": "application/vnd.oci.image.config.v1+json", **self._blob(name, {"author": name})}
        digest = self._manifest(name, "1", config, [])
        if signed:
            critical = {"identity": {"docker-reference": f"{self.host}/{name}"}}
            critical |= {"image": {"docker-manifest-digest": digest}, "type": "cosign container image signature"}
            layer = self._blob(name, {"critical": critical, "optional": None})
            signature = self.key.sign(self.files[f"/v2/{name}/blobs/{layer['digest']}"], ec.ECDSA(hashes.SHA256()))
            layer["mediaType"] = "application/vnd.dev.cosign.simplesigning.v1+json"
            layer["annotations"] = {"dev.cosignproject.cosign/signature": base64.b64encode(signature).decode()}
            self._manifest(name, digest.replace(":", "-") + ".sig", config, [layer])
        return f"{self.host}/{name}@{digest}"

    def fetches(self):
        """How often signatures were asked for."""
        return sum(asked.path.endswith(".sig") for asked in self.asked)

    def _blob(self, name, value):
        content = json.dumps(value).encode()
        self.files[f"/v2/{name}/blobs/{digest_of(content)}"] = content
        return {"digest": digest_of(content), "size": len(content)}

    def _manifest(self, name, tag, config, layers):
        content = json.dumps({"schemaVersion": 2, "mediaType": _MANIFEST, "config": config, "layers": layers}).encode()
        self.files |= {f"/v2/{name}/manifests/{version}": content for version in (tag, digest_of(content))}
        return digest_of(content)

    def _answer(self, asked):
        time.sleep(self.delay)
        if self.fault == "stall":
            self.closed.wait()
        elif self.fault:
            return self.fault, {"Retry-After": "3600", "Content-Length": 0}, b""
        content = self.files.get(asked.path, b"{}" if asked.path == "/v2/" else b"")
        return 200 if content else 404, {"Content-Type": _MANIFEST, "Content-Length": len(content)}, content
