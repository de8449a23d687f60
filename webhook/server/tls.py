"""The certificate being served, and the next one, which waits until the API server trusts its CA."""

import ssl
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from cryptography import x509
from msgspec import Struct

from webhook.base.errors import InputError, Problem
from webhook.certs import issue, renewal
from webhook.certs.issue import Pair
from webhook.certs.renewal import Entries
from webhook.daemon.jobs import Signal
from webhook.daemon.monitor import Monitor

#: How long a change to the caBundle is given to reach every API server.
SETTLE_SECONDS: Final = 5


class _Identity(Struct):
    """A certificate that is ready to be served."""

    context: ssl.SSLContext
    chain: list[x509.Certificate]
    #: The CAs in ca.crt that issued a certificate of the chain.
    authorities: list[x509.Certificate]

    def trusted_by(self, bundle: list[x509.Certificate]) -> bool:
        return any(authority in bundle for authority in self.authorities)


class Tls:
    """The server's certificates: the one being served, and during a change of CA also the last or the next one.

    With `publishes`, Admit maintains the webhook's caBundle, and `follow` must be told what that holds.
    """

    def __init__(self, monitor: Monitor, name: str, client_ca: Path | None, publishes: bool) -> None:
        #: Sent when a new certificate has been offered.
        self.offered = Signal()
        self._monitor = monitor
        self._name = name
        self._client_ca = client_ca
        self._publishes = publishes
        self._serving: _Identity | None = None
        self._next: _Identity | None = None
        self._last: _Identity | None = None
        #: When the next certificate was first seen to be trusted, and when the last one was replaced.
        self._trusted_at: float | None = None
        self._replaced_at = 0.0
        try:
            self._require_clients(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        except ValueError as error:
            raise InputError(Problem(str(error), "--client-ca takes a file of PEM certificates")) from None

    def context(self) -> ssl.SSLContext | None:
        return self._serving.context if self._serving else None

    def offer(self, entries: Entries) -> None:
        """Serve a certificate, now or once its CA is trusted. If it is unusable, only raise ValueError."""
        identity = self._load(entries)
        if self._publishes and self._serving and identity.authorities != self._serving.authorities:
            self._next, self._trusted_at = identity, None
        else:
            self._serve(identity)
        self.offered.send()

    @property
    def rotating(self) -> bool:
        return bool(self._next or self._last)

    @property
    def expires(self) -> int:
        """When the certificate being served expires, in seconds since 1970. 0 if there is none."""
        return int(self._serving.chain[0].not_valid_after_utc.timestamp()) if self._serving else 0

    def authorities(self) -> list[x509.Certificate]:
        """The CAs that the caBundle must hold for the API server to trust this replica."""
        return [ca for identity in (self._last, self._serving, self._next) if identity for ca in identity.authorities]

    def trusted_by(self, bundle: list[x509.Certificate]) -> bool:
        return self._serving is not None and self._serving.trusted_by(bundle)

    def follow(self, bundle: list[x509.Certificate]) -> None:
        """Move a rotation on: both CAs published, then the new leaf served, then the old CA let go."""
        now = time.monotonic()
        if self._last and now - self._replaced_at >= SETTLE_SECONDS:
            self._last = None
        if self._next:
            self._trusted_at = (self._trusted_at or now) if self._next.trusted_by(bundle) else None
            settled = self._trusted_at is not None and now - self._trusted_at >= SETTLE_SECONDS
            if settled or not self.trusted_by(bundle):
                self._last, self._replaced_at = self._serving, now
                self._serve(self._next)

    def _serve(self, identity: _Identity) -> None:
        self._serving, self._next = identity, None
        leaf, expiry = identity.chain[0], self._monitor.certificate_expiry
        expiry.clear()
        expiry.labels("leaf").set(leaf.not_valid_after_utc.timestamp())
        if identity.authorities:
            expiry.labels("ca").set(max(ca.not_valid_after_utc for ca in identity.authorities).timestamp())
        expires = leaf.not_valid_after_utc.isoformat()
        self._monitor.reloaded("certificate", serial=f"{leaf.serial_number:x}", expires=expires)

    def _load(self, entries: Entries) -> _Identity:
        needed = ("tls.crt", "tls.key", "ca.crt") if self._publishes else ("tls.crt", "tls.key")
        if missing := [name for name in needed if name not in entries]:
            raise ValueError(f"there is no {' or '.join(missing)}")
        pair = renewal.pair(entries, "tls")
        leaf = pair.check()
        if leaf.not_valid_after_utc < datetime.now(UTC):
            raise ValueError(f"the certificate expired on {leaf.not_valid_after_utc:%Y-%m-%d}")
        if self._name and not {self._name, "*." + self._name.partition(".")[2]} & set(issue.names_of(leaf)):
            raise ValueError(f"the certificate is not valid for {self._name}")
        chain, bundle = issue.certificates(pair.cert), issue.certificates(entries.get("ca.crt", b""))
        authorities = [ca for ca in bundle if any(issue.issued_by(cert, [ca]) for cert in chain)]
        if self._publishes and not authorities:
            raise ValueError("tls.crt was not issued by a CA in ca.crt")
        return _Identity(self._context(pair), chain, authorities)

    def _context(self, pair: Pair) -> ssl.SSLContext:
        # A new context each time: a failed load into a live one would leave it with a certificate and no key.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.options |= ssl.OP_NO_RENEGOTIATION
        context.num_tickets = 0  # The API server never resumes a session.
        context.set_alpn_protocols(["http/1.1"])
        try:
            with tempfile.NamedTemporaryFile() as file:
                file.write(pair.cert + b"\n" + pair.key)
                file.flush()
                context.load_cert_chain(file.name)
        except OSError as error:
            raise ValueError(f"cannot load the certificate: {error}") from None
        self._require_clients(context)
        return context

    def _require_clients(self, context: ssl.SSLContext) -> None:
        if self._client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            try:
                context.load_verify_locations(self._client_ca)
            except OSError as error:
                raise ValueError(f"cannot load the client CA {self._client_ca}: {error}") from None
