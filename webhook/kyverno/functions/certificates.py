"""`x509_decode`: a certificate or a signing request, laid out as Go's structures are in JSON."""

import base64
import warnings
from typing import Any, Final
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from cryptography.x509.oid import AuthorityInformationAccessOID, NameOID

from webhook.base.data import JSON, Object

_NAME_LISTS: Final = {
    "Country": NameOID.COUNTRY_NAME,
    "Locality": NameOID.LOCALITY_NAME,
    "Organization": NameOID.ORGANIZATION_NAME,
    "OrganizationalUnit": NameOID.ORGANIZATIONAL_UNIT_NAME,
    "PostalCode": NameOID.POSTAL_CODE,
    "Province": NameOID.STATE_OR_PROVINCE_NAME,
    "StreetAddress": NameOID.STREET_ADDRESS,
}
# The numbers of Go's enumerations, by object identifier.
_SIGNATURES: Final = {
    **{f"1.2.840.113549.1.1.{last}": number for number, last in enumerate((4, 5, 11, 12, 13), 2)},
    **{f"1.2.840.10045.4.{last}": number for number, last in enumerate(("1", "3.2", "3.3", "3.4"), 9)},
    "1.3.101.112": 16,
}
_PURPOSES: Final = {"2.5.29.37.0": 0, **{f"1.3.6.1.5.5.7.3.{number}": number for number in range(1, 10)}}
_USAGES: Final = (
    *("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement"),
    *("key_cert_sign", "crl_sign", "encipher_only", "decipher_only"),
)
_CONSTRAINED: Final = {"DNSDomains": x509.DNSName, "EmailAddresses": x509.RFC822Name}


def decode(pem: str) -> Object:
    try:
        # Warnings about sloppy certificates would go to the server's log, at any requester's will.
        with warnings.catch_warnings(action="ignore"):
            if "CERTIFICATE REQUEST-----" not in pem:
                return _certificate(x509.load_pem_x509_certificate(pem.encode()))
            request = x509.load_pem_x509_csr(pem.encode())
            return {**_common(request), "RawTBSCertificateRequest": _bytes(request.tbs_certrequest_bytes), "Version": 0}
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise ValueError("the text is not a PEM certificate or signing request with an RSA key") from None


def _bytes(data: bytes | None) -> str | None:
    return base64.b64encode(data).decode() if data else None


def _oid(oid: x509.ObjectIdentifier) -> list[int]:
    return [int(part) for part in oid.dotted_string.split(".")]


def _name(name: x509.Name) -> Object:
    def values(oid: x509.ObjectIdentifier) -> list[str]:
        return [str(attribute.value) for attribute in name.get_attributes_for_oid(oid)]

    return {
        **{field: values(oid) or None for field, oid in _NAME_LISTS.items()},
        "CommonName": "".join(values(NameOID.COMMON_NAME)[-1:]),
        "SerialNumber": "".join(values(NameOID.SERIAL_NUMBER)[-1:]),
        "Names": [{"Type": _oid(attribute.oid), "Value": str(attribute.value)} for attribute in name] or None,
        "ExtraNames": None,
    }


def _uri(text: str) -> Object:
    url = urlsplit(text)
    opaque = not url.netloc and not url.path.startswith("/")
    return {
        "Scheme": url.scheme,
        "Host": url.netloc,
        "RawQuery": url.query,
        "Fragment": url.fragment,
        "Path": "" if opaque else url.path,
        "Opaque": url.path if opaque else "",
        "ForceQuery": False,
        "OmitHost": False,
        "RawFragment": "",
        "RawPath": "",
        "User": None,
    }


def _extension(signed: Any, kind: type) -> Any:
    return next((extension.value for extension in signed.extensions if isinstance(extension.value, kind)), None)


def _texts(names: Any, kind: Any) -> list[str] | None:
    return [str(name.value) for name in names or () if isinstance(name, kind)] or None


def _common(signed: x509.Certificate | x509.CertificateSigningRequest) -> Object:
    key = signed.public_key()
    if not isinstance(key, RSAPublicKey):
        raise ValueError
    names = _extension(signed, x509.SubjectAlternativeName)
    extensions = [
        {"Id": _oid(extension.oid), "Critical": extension.critical, "Value": _bytes(extension.value.public_bytes())}
        for extension in signed.extensions
    ]
    return {
        "Subject": _name(signed.subject),
        "PublicKey": {"N": str(key.public_numbers().n), "E": key.public_numbers().e},
        "PublicKeyAlgorithm": 1,
        "Signature": _bytes(signed.signature),
        "SignatureAlgorithm": _SIGNATURES.get(signed.signature_algorithm_oid.dotted_string, 0),
        "DNSNames": _texts(names, x509.DNSName),
        "EmailAddresses": _texts(names, x509.RFC822Name),
        "IPAddresses": _texts(names, x509.IPAddress),
        "URIs": [_uri(text) for text in _texts(names, x509.UniformResourceIdentifier) or ()] or None,
        "Extensions": extensions or None,
        "ExtraExtensions": None,
        "Raw": _bytes(signed.public_bytes(Encoding.DER)),
        "RawSubject": _bytes(signed.subject.public_bytes()),
        "RawSubjectPublicKeyInfo": _bytes(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)),
    }


def _certificate(certificate: x509.Certificate) -> Object:
    def field(kind: type, name: str) -> JSON:
        return getattr(_extension(certificate, kind), name, None)

    def addresses(method: x509.ObjectIdentifier) -> list[str] | None:
        access = _extension(certificate, x509.AuthorityInformationAccess) or ()
        return [str(entry.access_location.value) for entry in access if entry.access_method == method] or None

    usage, depth = _extension(certificate, x509.KeyUsage), field(x509.BasicConstraints, "path_length")
    # The last two usages can be read only beside key agreement.
    usages = () if not usage else _USAGES if usage.key_agreement else _USAGES[:-2]
    constrained = _extension(certificate, x509.BasicConstraints) is not None
    purposes = list(_extension(certificate, x509.ExtendedKeyUsage) or ())
    policies = [entry.policy_identifier for entry in _extension(certificate, x509.CertificatePolicies) or ()]
    points = _extension(certificate, x509.CRLDistributionPoints) or ()
    return {
        **_common(certificate),
        "Version": certificate.version.value + 1,
        "SerialNumber": float(certificate.serial_number),
        "Issuer": _name(certificate.issuer),
        "NotBefore": certificate.not_valid_before_utc.isoformat().replace("+00:00", "Z"),
        "NotAfter": certificate.not_valid_after_utc.isoformat().replace("+00:00", "Z"),
        "KeyUsage": sum(getattr(usage, name) << bit for bit, name in enumerate(usages)),
        "ExtKeyUsage": [_PURPOSES[oid.dotted_string] for oid in purposes if oid.dotted_string in _PURPOSES] or None,
        "UnknownExtKeyUsage": [_oid(oid) for oid in purposes if oid.dotted_string not in _PURPOSES] or None,
        "BasicConstraintsValid": constrained,
        "IsCA": bool(field(x509.BasicConstraints, "ca")),
        "MaxPathLen": depth if depth is not None else -1 if constrained else 0,
        "MaxPathLenZero": depth == 0,
        "SubjectKeyId": _bytes(field(x509.SubjectKeyIdentifier, "digest")),
        "AuthorityKeyId": _bytes(field(x509.AuthorityKeyIdentifier, "key_identifier")),
        "OCSPServer": addresses(AuthorityInformationAccessOID.OCSP),
        "IssuingCertificateURL": addresses(AuthorityInformationAccessOID.CA_ISSUERS),
        "CRLDistributionPoints": [str(name.value) for point in points for name in point.full_name or ()] or None,
        "Policies": [oid.dotted_string for oid in policies] or None,
        "PolicyIdentifiers": [_oid(oid) for oid in policies] or None,
        **{
            side.title() + name: _texts(field(x509.NameConstraints, side + "_subtrees"), kind)
            for side in ("permitted", "excluded")
            for name, kind in _CONSTRAINED.items()
        },
        "RawIssuer": _bytes(certificate.issuer.public_bytes()),
        "RawTBSCertificate": _bytes(certificate.tbs_certificate_bytes),
    }
