"""Debian's docker-registry on loopback, open or behind a password or tokens, and a server that answers as told."""

import base64
import hashlib
import json
import socket
import ssl
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

import httpx2
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from tests.support.processes import Process, free_port
from tests.support.programs import program
from webhook.certs import issue

USER, PASSWORD, IDENTITY_TOKEN = "ada", "s3cret-pw", "s3cret-identity"
AUTH = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
_BCRYPT_OF_PASSWORD = "$2b$04$abcdefghijklmnopqrstuufbu7IbsAKnz0sK.RhkuQd5ApLvLcZVy"
_OCI = "application/vnd.oci.image"


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Asked(NamedTuple):
    method: str
    path: str
    #: Of the query and the form.
    fields: dict
    authorization: str | None


class Mock(ThreadingHTTPServer):
    """`answer(asked)` gives a status, headers and a body: bytes, or blocks to stream."""

    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.asked, self.host = answer, [], f"127.0.0.1:{self.server_port}"
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *arguments):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        asked = Asked(self.command, url.path, dict(parse_qsl(f"{url.query}&{form}")), self.headers["Authorization"])
        self.server.asked.append(asked)
        status, headers, body = self.server.answer(asked)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.writelines([body] if isinstance(body, bytes) else body)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


class Registry:
    """`auth` is None, "basic" or "token". With tokens, anyone may pull below `public/`. `ca` is set with `tls`.

    Images are kept in memory, or in the folder `storage`.
    """

    def __init__(self, folder, auth=None, tls=False, storage=None):
        binary, port = program("docker-registry"), free_port()
        folder.mkdir(parents=True, exist_ok=True)
        self.host, self.realm = f"127.0.0.1:{port}", None
        self._authority = issue.new_authority(datetime.now(UTC))
        self.ca = folder / "ca.crt"
        self.ca.write_bytes(self._authority.cert)
        driver = {"filesystem": {"rootdirectory": str(storage)}} if storage else {"inmemory": {}}
        config = {"version": "0.1", "storage": driver, "http": {"addr": self.host}}
        if tls:
            leaf = issue.new_leaf(self._authority, ["127.0.0.1", "registry.test"], datetime.now(UTC))
            (pem := folder / "tls.pem").write_bytes(leaf.cert + leaf.key)
            config["http"]["tls"] = {"certificate": str(pem), "key": str(pem)}
        if auth == "basic":
            (folder / "htpasswd").write_text(f"{USER}:{_BCRYPT_OF_PASSWORD}\n")
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
        if auth == "token":
            self.realm = Mock(self._answer_as_realm)
            realm = {"realm": f"http://{self.realm.host}/token", "service": "test", "issuer": "test"}
            config["auth"] = {"token": {**realm, "rootcertbundle": str(self.ca)}}
        (folder / "config.json").write_text(json.dumps(config))
        trust = ssl.create_default_context(cafile=self.ca)
        self._http = httpx2.Client(base_url=f"http{'s' * tls}://{self.host}", verify=trust, trust_env=False)
        self._process = Process([binary, "serve", folder / "config.json"], folder / "registry.log")
        self._process.wait_until(lambda: socket.create_connection(("127.0.0.1", port)).close() is None)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._http.close()
        self._process.kill()
        if self.realm:
            self.realm.__exit__()

    def push(self, repository, tag, platforms=1):
        """An image with no layers, or for several platforms an index. Returns the digest that the registry gave it."""
        grant = f"Bearer {self._token(repository, ['pull', 'push'])}" if self.realm else f"Basic {AUTH}"
        self._http.headers["Authorization"] = grant
        entries = []
        for architecture in ("amd64", "arm64")[:platforms]:
            platform = {"os": "linux", "architecture": architecture}
            blob = json.dumps({**platform, "author": f"{repository}:{tag}"}).encode()
            upload = self._http.post(f"/v2/{repository}/blobs/uploads/").headers["Location"]
            self._http.put(f"{upload}&digest={digest_of(blob)}", content=blob).raise_for_status()
            config = {"mediaType": f"{_OCI}.config.v1+json", "digest": digest_of(blob), "size": len(blob)}
            entry = self._put(repository, tag, "manifest", {"config": config, "layers": []})
            entries.append({**entry, "platform": platform})
        return (self._put(repository, tag, "index", {"manifests": entries}) if platforms > 1 else entries[0])["digest"]

    def _put(self, repository, tag, kind, fields):
        media_type = f"{_OCI}.{kind}.v1+json"
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}, indent=3).encode()
        stored = self._http.put(
            f"/v2/{repository}/manifests/{tag}", content=content, headers={"Content-Type": media_type}
        ).raise_for_status()
        return {"mediaType": media_type, "digest": stored.headers["Docker-Content-Digest"], "size": len(content)}

    def _answer_as_realm(self, asked):
        known = asked.authorization == f"Basic {AUTH}" or asked.fields.get("refresh_token") == IDENTITY_TOKEN
        if not known and (asked.authorization or asked.method == "POST"):
            return 401, {}, b""
        repository = asked.fields["scope"].split(":")[1]
        actions = ["pull"] if known or repository.startswith("public/") else []
        token = self._token(repository, actions, asked.fields["service"])
        return 200, {}, json.dumps({"access_token" if asked.method == "POST" else "token": token}).encode()

    def _token(self, repository, actions, service="test"):
        def encoded(data):
            return base64.urlsafe_b64encode(data).rstrip(b"=")

        signer = base64.b64encode(self._authority.check().public_bytes(serialization.Encoding.DER)).decode()
        access = [{"type": "repository", "name": repository, "actions": actions}]
        claims = {"iss": "test", "aud": service, "exp": int(time.time()) + 300, "access": access}
        text = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "ES256", "x5c": [signer]}, claims))
        key = serialization.load_pem_private_key(self._authority.key, None)
        numbers = utils.decode_dss_signature(key.sign(text, ec.ECDSA(hashes.SHA256())))
        return (text + b"." + encoded(b"".join(number.to_bytes(32) for number in numbers))).decode()
