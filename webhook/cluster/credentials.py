"""What proves who Admit is and who the server is, as a kubeconfig and the files that it names have it now."""

import base64
import re
import ssl
import tempfile
import time
from pathlib import Path

import httpx2
import msgspec
from msgspec import Struct

from webhook.cluster.kubeconfig import AuthProvider, Cluster, User


class CredentialError(Exception):
    """Credentials that cannot be had or used. The message never holds one."""


class Credentials(Struct, frozen=True):
    #: The value of the Authorization header.
    authorization: str = ""
    #: The client's certificate chain and key, as PEM.
    certificate: bytes = b""

    def __bool__(self) -> bool:
        return bool(self.authorization or self.certificate)

    def __repr__(self) -> str:
        return "Credentials(...)"


def read_authority(cluster: Cluster) -> bytes:
    """The certificates that the server's must lead to, as PEM. If there are none, the system's are used."""
    return _file_or_data("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)


def read_credentials(user: User) -> Credentials:
    """The user's credentials, other than a plugin's."""
    chain = _file_or_data("client-certificate", user.client_certificate, user.client_certificate_data)
    key = chain and _file_or_data("client-key", user.client_key, user.client_key_data)
    return Credentials(_authorization(user), key_pair(chain, key))


def bearer(token: str) -> str:
    # The HTTP library would refuse it too, and quote it.
    if not re.fullmatch(r"[ -~]*", token := token.strip()):
        raise CredentialError("the token has a character that a header cannot hold")
    return token and f"Bearer {token}"


def key_pair(chain: bytes, key: bytes) -> bytes:
    if bool(chain) != bool(key):
        raise CredentialError("the client certificate has no key" if chain else "the client key has no certificate")
    return chain and chain + b"\n" + key


def tls_context(authority: bytes, certificate: bytes, *, insecure: bool) -> ssl.SSLContext:
    if authority:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", errors="ignore"))
        except (ssl.SSLError, ValueError):
            raise CredentialError("the certificate-authority is not a PEM certificate") from None
    else:
        context = httpx2.create_ssl_context(verify=not insecure)
    # Like Go, trust an intermediate CA without its root, and a CA that lacks extensions which RFC 5280 asks for.
    context.verify_flags = (context.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    if certificate:
        try:
            with tempfile.NamedTemporaryFile(buffering=0) as file:  # The ssl module takes a key only from a file.
                file.write(certificate)
                context.load_cert_chain(file.name, password="")
        except OSError as error:
            raise CredentialError(f"cannot load the client certificate and its key: {error}") from None
    return context


def _authorization(user: User) -> str:
    if user.token_file:
        try:
            if token := bearer(_read("tokenFile", user.token_file).decode("utf-8-sig", errors="replace")):
                return token
            raise CredentialError(f"the tokenFile {user.token_file} is empty")
        except CredentialError:
            if not user.token:
                raise
    if user.token:
        return bearer(user.token)
    if user.username:
        return "Basic " + base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
    return bearer(_id_token(user.auth_provider)) if user.auth_provider else ""


def _id_token(provider: AuthProvider) -> str:
    """The token that kubectl saved. Renewing it would use up the refresh token in the user's kubeconfig."""
    if provider.name != "oidc":
        raise CredentialError(f'the auth-provider "{provider.name}" is not supported: use an exec plugin')
    token = provider.config.get("id-token", "")
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        if claims["exp"] > time.time():
            return token
    except (ValueError, LookupError, TypeError):
        pass
    raise CredentialError('the auth-provider "oidc" has no current id-token: run any kubectl command to renew it')


def _file_or_data(field: str, path: str, data: str) -> bytes:
    if path:
        if content := _read(field, path):
            return content
        raise CredentialError(f"the {field} {path} is empty")
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise CredentialError(f"the {field}-data is not base64") from None


def _read(field: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except (OSError, ValueError) as error:
        raise CredentialError(f"cannot read the {field}: {error}") from None
