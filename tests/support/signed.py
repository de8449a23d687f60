"""Images that real cosign 2 and 3 have signed, made once for a test run inside a network namespace.

Each is `REPOSITORY:1`, and where its name ends in 2 or 3 that is the version of cosign.

| Repository | Has |
|---|---|
| `key2`, `key3` | A signature by `cosign.pub` with the annotation env=prod, and an attestation. Neither is in a log |
| `logged2`, `logged3` | A signature by that key, in the log |
| `keyless2`, `keyless3` | A signature and an attestation by `SUBJECT` of `ISSUER`, in the log |
| `stamped2`, `stamped3` | The same with timestamps, and in no log |
| `attested2`, `attested3` | Only an attestation by `cosign.pub` |
| `both` | Signatures by `cosign.pub` (cosign 2) and `other.pub` (cosign 3) |
| `elsewhere` | A signature by `cosign.pub`, in the repository `signatures` |
| `unsigned` | Nothing |

Each attestation is `PREDICATE`, of the type `PREDICATE_TYPE`.
"""

import base64
import fcntl
import json
import os
import subprocess
import sys
import threading
from http.server import HTTPServer
from pathlib import Path

from tests.support import sigstore
from tests.support.programs import ROOT, program
from tests.support.registry import Registry

PREDICATE_TYPE = "https://example.test/build"
PREDICATE = {"builder": "ci", "branch": "main", "findings": [{"severity": "low"}]}
_KINDS = ("key", "logged", "keyless", "stamped", "attested")
_REPOSITORIES = (*(f"{kind}{version}" for kind in _KINDS for version in (2, 3)), "both", "elsewhere", "unsigned")


def isolated(*command):
    """The command in a network namespace of its own, where it can reach nothing."""
    return [program("unshare"), "--map-root-user", "--net", *map(str, command)]


class Signed:
    """The images, in a registry on loopback. `Registry(storage=signed.storage)` serves them in other ways."""

    def __init__(self, folder, scratch):
        folder.mkdir(parents=True, exist_ok=True)
        for name in ("cosign2", "cosign3", "docker-registry", "ip", "openssl"):
            program(name)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / "digests.json").exists():
                command = isolated(sys.executable, "-m", __name__, folder)
                made = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
                assert made.returncode == 0, made.stderr
        self.folder, self.storage = folder, folder / "storage"
        self.digests = json.loads(self.text("digests.json"))
        self.registry = Registry(scratch, storage=self.storage)
        self.host = self.registry.host

    def image(self, repository):
        return f"{self.host}/{repository}@{self.digests[repository]}"

    def text(self, name):
        """cosign.pub, other.pub, root.json, or a part of that root: ca.pem, rekor.pub, ct.pub or tsa.pem."""
        return (self.folder / name).read_text()


class _Cosign:
    def __init__(self, url):
        self._url = url
        claims = {"iss": sigstore.ISSUER, "sub": sigstore.SUBJECT, "aud": "sigstore", "exp": 2**32}
        parts = json.dumps({"alg": "RS256"}), json.dumps(claims), "unchecked"
        self._token = ".".join(base64.urlsafe_b64encode(part.encode()).decode().rstrip("=") for part in parts)

    def run(self, version, *arguments, **variables):
        trust = {"SIGSTORE_ROOT_FILE": "ca.pem", "SIGSTORE_REKOR_PUBLIC_KEY": "rekor.pub"}
        trust["SIGSTORE_CT_LOG_PUBLIC_KEY_FILE"] = "ct.pub"
        environment = {"HOME": os.getcwd(), "COSIGN_PASSWORD": "", **trust, **variables}
        subprocess.run([program(f"cosign{version}"), *arguments], env=environment, check=True, stdin=subprocess.DEVNULL)

    def sign(self, version, image, *more, verb="sign", key="cosign", log=False, stamp=False, **variables):
        options = self._options_2(key, log, stamp) if version == 2 else self._options_3(key, log, stamp)
        options += (
            ["--key", f"{key}.key"] if key else ["--oidc-disable-ambient-providers", "--identity-token", self._token]
        )
        if verb == "attest":
            options += ["--type", PREDICATE_TYPE, "--predicate", "predicate.json"]
        self.run(version, verb, "-y", *options, *more, image, **variables)

    def _options_2(self, key, log, stamp):
        options = ["--fulcio-url", self._url, "--rekor-url", self._url, f"--tlog-upload={log}"]
        return options + ["--timestamp-server-url", f"{self._url}/api/v1/timestamp"] * stamp

    def _options_3(self, key, log, stamp):
        def service(wanted, path=""):
            said = {"majorApiVersion": 1, "validFor": {"start": "2020-01-01T00:00:00Z"}, "operator": "test"}
            return [{"url": self._url + path, **said}] if wanted else []

        config = {
            "mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json",
            "caUrls": service(not key),
            "rekorTlogUrls": service(log),
            "rekorTlogConfig": {"selector": "ANY"},
            "tsaUrls": service(stamp, "/api/v1/timestamp"),
            "tsaConfig": {"selector": "ANY"},
        }
        Path("signing.json").write_text(json.dumps(config))
        return ["--signing-config", "signing.json", "--trusted-root", "root.json"]


def _sign_all(cosign, images, host):
    for key in ("cosign", "other"):
        Path(f"{key}.key").unlink(missing_ok=True)
        cosign.run(3, "generate-key-pair", "--output-key-prefix", key)
    for version in (2, 3):
        cosign.sign(version, images[f"key{version}"], "-a", "env=prod")
        cosign.sign(version, images[f"key{version}"], verb="attest")
        cosign.sign(version, images[f"attested{version}"], verb="attest")
        cosign.sign(version, images[f"logged{version}"], log=True)
        for verb in ("sign", "attest"):
            cosign.sign(version, images[f"keyless{version}"], verb=verb, key=None, log=True)
            cosign.sign(version, images[f"stamped{version}"], verb=verb, key=None, stamp=True)
    cosign.sign(2, images["both"])
    cosign.sign(3, images["both"], key="other")
    cosign.sign(2, images["elsewhere"], COSIGN_REPOSITORY=f"{host}/signatures")


def _make(folder):
    """Runs inside the namespace."""
    os.chdir(folder)
    subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
    for name, content in sigstore.pem_files().items():
        Path(name).write_bytes(content)
    Path("root.json").write_text(json.dumps(sigstore.trusted_root()))
    Path("predicate.json").write_text(json.dumps(PREDICATE))
    services = HTTPServer(("127.0.0.1", 0), sigstore.Services)
    threading.Thread(target=services.serve_forever, daemon=True).start()
    with Registry(folder / "registry", storage=folder / "storage") as registry:
        digests = {name: registry.push(name, "1") for name in _REPOSITORIES}
        images = {name: f"{registry.host}/{name}@{digest}" for name, digest in digests.items()}
        _sign_all(_Cosign(f"http://127.0.0.1:{services.server_port}"), images, registry.host)
    Path("digests.json").write_text(json.dumps(digests))


if __name__ == "__main__":
    _make(Path(sys.argv[1]))
