"""Whom a signing certificate names, and whether that is the signer whom a policy wants."""

from typing import Final

from cryptography import x509
from cryptography.hazmat import asn1

from webhook.expr.functions.regex import capturing
from webhook.kube.glob import cached_glob
from webhook.kube.signers import EXTENSIONS, Keyless, TextPattern
from webhook.registry.signatures.chains import extension
from webhook.registry.signatures.model import RefusedError, quoted

_FULCIO: Final = "1.3.6.1.4.1.57264.1"
_OLD_ISSUER: Final = 1
_GIT_REF: Final = "@refs/"
#: The type of a subject that is a user name. Extensions with a lower number are bare text, and the others DER.
_USER_NAME: Final = 7


def matches(pattern: TextPattern, text: str) -> bool:
    """Raises `ValueError` for a bad pattern."""
    if pattern.kind == "regex":
        return capturing(pattern.text).fullmatch(text.encode()) is not None
    if pattern.kind == "exact":
        return pattern.text == text
    # A branch can be named `x@refs/heads/main`, and a star must not hide that in `acme/*@refs/heads/main`.
    return cached_glob(pattern.text)(text) and not 0 < pattern.text.count(_GIT_REF) < text.count(_GIT_REF)


def wanted_identity(certificate: x509.Certificate, wanted: Keyless) -> str:
    """The certificate's subject and issuer as one name, if it is the wanted one."""
    try:
        subjects = _subjects(certificate) or [""]
        issuer = _fulcio_text(certificate, EXTENSIONS["issuer"]) or _fulcio_text(certificate, _OLD_ISSUER)
        said = {name: _fulcio_text(certificate, EXTENSIONS[name]) for name, _ in wanted.extensions}
    except ValueError:
        raise RefusedError("whose certificate has a malformed identity") from None
    subject = next((each for each in subjects if matches(wanted.subject, each)), None)
    if subject is None or not matches(wanted.issuer, issuer):
        raise RefusedError(f"by {quoted(subject or subjects[0])} of the issuer {quoted(issuer)}")
    for name, pattern in wanted.extensions:
        if not matches(pattern, value := issuer if name == "issuer" else said[name]):
            raise RefusedError(f"whose certificate has the {name} {quoted(value)}")
    return f"{subject} ({issuer})"


def _subjects(certificate: x509.Certificate) -> list[str]:
    found = []
    for name in extension(certificate, x509.SubjectAlternativeName) or ():
        if isinstance(name, x509.RFC822Name | x509.UniformResourceIdentifier | x509.DNSName):
            found.append(name.value)
        elif isinstance(name, x509.OtherName) and name.type_id.dotted_string == f"{_FULCIO}.{_USER_NAME}":
            found.append(asn1.decode_der(str, name.value))
    return found


def _fulcio_text(certificate: x509.Certificate, number: int) -> str:
    for each in certificate.extensions:
        if each.oid.dotted_string == f"{_FULCIO}.{number}":
            data: bytes = each.value.public_bytes()
            return data.decode() if number < _USER_NAME else asn1.decode_der(str, data)
    return ""
