"""Loopback servers that stand before, or in for, an API server, and certificates for them."""

import base64
import contextlib
import http.server
import json
import select
import socket
import socketserver
import ssl
import threading
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from webhook.certs import issue


def authority(name, parent=None):
    """A CA that may sign other CAs."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    issuer = parent.check().subject if parent else subject
    signer = serialization.load_pem_private_key(parent.key, None) if parent else key
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    cert = builder.add_extension(x509.BasicConstraints(True, None), critical=True).sign(signer, hashes.SHA256())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return issue.Pair(issue.to_pem([cert]), key.private_bytes(*form))


def server_certificate(path, signer, name="127.0.0.1"):
    leaf = issue.new_leaf(signer, [name], datetime.now(UTC))
    path.write_bytes(leaf.cert + leaf.key)
    return path


def tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@contextlib.contextmanager
def _serving(handler, context, port=0):
    with socketserver.ThreadingTCPServer(("127.0.0.1", port), handler) as server:
        server.daemon_threads = True
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@contextlib.contextmanager
def scripted(answers, context=None, port=0):
    """A server that gives these answers in turn, then holds requests. Yields its URL and requests.

    An answer is a status, a body and any headers. The body "quiet" never comes, and "cut" is cut off.
    """
    seen, done = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.path, self.headers["Authorization"]))
            if len(seen) > len(answers):
                return done.wait()
            status, body, *headers = answers[len(seen) - 1]
            self.send_response(status)
            for name, value in headers or [("Retry-After", "0")]:
                self.send_header(name, value)
            if body in ("quiet", "cut"):
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                return body == "quiet" and done.wait()
            self.end_headers()
            self.wfile.write(json.dumps(body).encode() + b"\n")

    with _serving(Handler, context, port) as address:
        try:
            yield f"{'https' if context else 'http'}://{address}", seen
        finally:
            done.set()


@contextlib.contextmanager
def proxy(port, context=None):
    """A CONNECT and SOCKS5 proxy that leads only to this local port. Yields its address, and each (host, login)."""
    seen = []

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            self.socks() if self.rfile.read(1) == b"\5" else self.connect()
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as server:
                other = {server: self.request, self.request: server}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

        def connect(self):
            host, login = self.rfile.readline().split()[1].decode().rpartition(":")[0], ""
            while line := self.rfile.readline().strip():
                if line.lower().startswith(b"proxy-authorization"):
                    login = base64.b64decode(line.split()[-1]).decode()
            seen.append((host, login))
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

        def socks(self):
            read, login = self.rfile.read, ""

            def counted():
                return read(read(1)[0])

            if 2 in counted():
                self.wfile.write(b"\5\2")
                read(1)
                login = f"{counted().decode()}:{counted().decode()}"
                self.wfile.write(b"\1\0")
            else:
                self.wfile.write(b"\5\0")
            seen.append((counted().decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4)), login))
            read(2)
            self.wfile.write(b"\5\0\0\1" + bytes(6))

    with _serving(Handler, context) as address:
        yield address, seen
