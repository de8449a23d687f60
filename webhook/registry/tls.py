"""The certificate authorities that are trusted for one registry, its token realm and its redirects."""

import functools
import ssl
from collections.abc import Iterable
from pathlib import Path

import httpx2

from webhook.registry.errors import RegistryError


def tls_context(registry: str, folders: Iterable[Path]) -> ssl.SSLContext:
    """The system's authorities, and those in the registry's own folder in each of `folders`."""
    try:
        files = [file for folder in folders for file in (folder / registry).glob("*.crt")]
        return _trusting(files) if files else _system_context()
    except OSError as error:
        raise RegistryError(f"cannot read the certificate authorities for {registry}: {error.strerror}") from None


@functools.cache
def _system_context() -> ssl.SSLContext:
    return _trusting([])


def _trusting(files: Iterable[Path]) -> ssl.SSLContext:
    context = httpx2.create_ssl_context()
    # Like Docker, trust an intermediate CA without its root, and a CA that lacks extensions which RFC 5280 asks for.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    for file in files:
        try:
            context.load_verify_locations(cadata=file.read_bytes().replace(b"\0", b"").decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise RegistryError(f"{file} is not a PEM certificate") from None
    return context
