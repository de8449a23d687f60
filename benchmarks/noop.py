"""A webhook that admits everything, on the same server stack as Admit. It can record the reviews that it gets."""

import ssl
import sys
from pathlib import Path

import msgspec
import uvicorn

from tests.support import ROOT, Process, free_port, run_admit
from tests.support.https import Https


class NoopServer(Process):
    def __init__(self, folder: Path, record: Path | None = None):
        run_admit("certs", "--cert-dir", folder, check=True)
        self.port = free_port()
        self.url, self.ca_file = f"https://127.0.0.1:{self.port}", folder / "ca.crt"
        command = [sys.executable, "-m", "benchmarks.noop", self.port, folder, record or ""]
        super().__init__(command, folder / "noop.log", cwd=ROOT)

    def __enter__(self):
        https = Https(self.port, ssl.create_default_context(cafile=self.ca_file))
        self.wait_until(lambda: https.request("POST", "/", {"request": {"uid": "ready"}}).ok)
        return self

    def __exit__(self, *_):
        self.stop()


class _Request(msgspec.Struct):
    uid: str


class _Review(msgspec.Struct):
    request: _Request


def main(port: str, folder: str, record: str) -> None:
    decode = msgspec.json.Decoder(_Review).decode
    reply = b'{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":"%b","allowed":true}}'

    async def app(scope, receive, send):
        body, more = b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        if record:
            with open(record, "ab") as file:
                file.write(body.strip() + b"\n")
        answer = reply % decode(body).request.uid.encode()
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": answer})

    tls = {"ssl_certfile": f"{folder}/tls.crt", "ssl_keyfile": f"{folder}/tls.key"}
    bare = {
        "lifespan": "off",
        "access_log": False,
        "proxy_headers": False,
        "server_header": False,
        "date_header": False,
    }
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error", timeout_keep_alive=120, **bare, **tls)


if __name__ == "__main__":
    main(*sys.argv[1:])
