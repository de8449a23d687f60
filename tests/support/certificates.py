"""Client certificates, which Admit checks but does not issue."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from webhook.certs import issue


def client_certificate(path, authority, name):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    start, end = now - timedelta(days=1), now + timedelta(days=1)
    builder = x509.CertificateBuilder(authority.check().subject, subject, key.public_key(), 1, start, end)
    cert = builder.sign(serialization.load_pem_private_key(authority.key, None), hashes.SHA256())
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(issue.to_pem([cert]) + key.private_bytes(*form))
    return path
