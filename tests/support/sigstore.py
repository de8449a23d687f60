"""Stand-ins for Sigstore's authority (Fulcio), log (Rekor 1) and timestamp authority, which real cosign signs with.

The keys follow from their names, so a test can make further certificates and log entries under the same trusted root.
"""

import base64
import hashlib
import json
import struct
import subprocess
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler

from cryptography import x509
from cryptography.hazmat import asn1
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID

ISSUER = "https://issuer.example.test"
SUBJECT = "https://git.example.test/team/app/.ci/release.yml@refs/heads/main"
#: The certificate's extension `sourceRepositoryRef`, and the older `githubWorkflowRef`.
REF = "refs/heads/main"
_START = datetime(2020, 1, 1, tzinfo=UTC)
#: Each entry is the sixth of seven, so that its proof has hashes on both sides.
_INDEX, _SIZE = 5, 7


def b64(data):
    return base64.b64encode(data).decode()


def private_key(name):
    return ec.derive_private_key(int.from_bytes(hashlib.sha224(name.encode()).digest()), ec.SECP256R1())


def sign(name, data):
    return private_key(name).sign(data, ec.ECDSA(hashes.SHA256(), deterministic_signing=True))


def public_bytes(key, encoding=Encoding.PEM):
    return key.public_key().public_bytes(encoding, serialization.PublicFormat.SubjectPublicKeyInfo)


def _id(name):
    return hashlib.sha256(public_bytes(private_key(name), Encoding.DER)).digest()


def _certificate(name, issuer, key, start, end, extensions):
    """`extensions` are pairs of a value and whether it is critical."""
    names = [x509.Name.from_rfc4514_string(f"CN={each}" if each else "") for each in (issuer, name)]
    builder = x509.CertificateBuilder(*names, key, int(start.timestamp()), start, end)
    issued_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(private_key(issuer).public_key())
    for extension in [(x509.SubjectKeyIdentifier.from_public_key(key), False), (issued_by, False), *extensions]:
        builder = builder.add_extension(*extension)
    return builder.sign(private_key(issuer), hashes.SHA256(), ecdsa_deterministic=True)


def _key_usage(ca):
    return x509.KeyUsage(not ca, False, False, False, False, ca, ca, False, False), True


def authority(name, issuer, ca=True):
    """With `ca` false, the certificate of a timestamp authority."""
    role = x509.BasicConstraints(True, None) if ca else x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
    key = private_key(name).public_key()
    return _certificate(name, issuer, key, _START, _START.replace(year=2120), [(role, True), _key_usage(ca)])


FULCIO = [authority("fulcio", "root"), authority("root", "root")]
TSA = [authority("tsa", "tsa-root", ca=False), authority("tsa-root", "tsa-root")]


def signing_certificate(key, *, issuer="fulcio", ct_log="ct", usage=ExtendedKeyUsageOID.CODE_SIGNING):
    """For `SUBJECT`, valid for ten minutes, with an SCT of `ct_log` if there is one."""
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=5)
    said = {1: ISSUER.encode(), 6: REF.encode(), 8: asn1.encode_der(ISSUER), 14: asn1.encode_der(REF)}
    extensions = [
        _key_usage(ca=False),
        (x509.ExtendedKeyUsage([usage]), False),
        (x509.SubjectAlternativeName([x509.UniformResourceIdentifier(SUBJECT)]), True),
    ]
    for number, value in said.items():
        extensions.append(
            (x509.UnrecognizedExtension(x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}"), value), False)
        )
    fields = "", issuer, key, start, start + timedelta(minutes=10)
    if ct_log:
        body, now = _certificate(*fields, extensions).tbs_certificate_bytes, int(start.timestamp()) * 1000
        signature = sign(ct_log, struct.pack(">BBQH", 0, 0, now, 1) + _id(issuer) + _sized(body, 3) + b"\0\0")
        stamp = b"\0" + _id("ct") + struct.pack(">QHBB", now, 0, 4, 3) + _sized(signature)
        listed = asn1.encode_der(_sized(_sized(stamp)))
        extensions.append(
            (x509.UnrecognizedExtension(ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS, listed), False)
        )
    return _certificate(*fields, extensions)


def _sized(data, width=2):
    return len(data).to_bytes(width) + data


def _canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _sha256(data):
    return {"algorithm": "sha256", "value": hashlib.sha256(data).hexdigest()}


def dsse_body(envelope, verifier):
    """What the log keeps of an envelope's JSON. `verifier` is PEM in base64."""
    parsed = json.loads(envelope)
    spec = {
        "envelopeHash": _sha256(envelope.encode()),
        "payloadHash": _sha256(base64.b64decode(parsed["payload"])),
        "signatures": [{"signature": parsed["signatures"][0]["sig"], "verifier": verifier}],
    }
    return _canonical({"apiVersion": "0.0.1", "kind": "dsse", "spec": spec})


def log_entry(body, when=None):
    """An entry as a bundle has it."""
    when, path = when or int(time.time()), [hashlib.sha256(bytes([n])).digest() for n in range(3)]
    node = hashlib.sha256(b"\0" + body).digest()
    for sibling, on_the_left in zip(path, (True, False, True), strict=True):
        node = hashlib.sha256(b"\1" + (sibling + node if on_the_left else node + sibling)).digest()
    note = f"rekor.test - 1\n{_SIZE}\n{b64(node)}\n"
    checkpoint = f"{note}\n\u2014 rekor.test {b64(_id('rekor')[:4] + sign('rekor', note.encode()))}\n"
    promised = {"body": b64(body), "integratedTime": when, "logID": _id("rekor").hex(), "logIndex": _INDEX}
    proof = {"logIndex": str(_INDEX), "treeSize": str(_SIZE), "rootHash": b64(node), "hashes": list(map(b64, path))}
    return {
        "logIndex": str(_INDEX),
        "logId": {"keyId": b64(_id("rekor"))},
        "kindVersion": {"kind": json.loads(body)["kind"], "version": json.loads(body)["apiVersion"]},
        "integratedTime": str(when),
        "inclusionPromise": {"signedEntryTimestamp": b64(sign("rekor", _canonical(promised)))},
        "inclusionProof": {**proof, "checkpoint": {"envelope": checkpoint}},
        "canonicalizedBody": b64(body),
    }


def trusted_root():
    valid = {"start": "2020-01-01T00:00:00Z"}

    def log(name):
        key = {"rawBytes": b64(public_bytes(private_key(name), Encoding.DER)), "keyDetails": "PKIX_ECDSA_P256_SHA_256"}
        fields = {"publicKey": {**key, "validFor": dict(valid)}, "logId": {"keyId": b64(_id(name))}}
        return [{"baseUrl": f"https://{name}.test", "hashAlgorithm": "SHA2_256", **fields}]

    def issuer(chain):
        listed = {"certificates": [{"rawBytes": b64(each.public_bytes(Encoding.DER))} for each in chain]}
        subject = {"organization": "test", "commonName": "test"}
        return [{"subject": subject, "uri": "https://ca.test", "certChain": listed, "validFor": dict(valid)}]

    return {
        "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
        "tlogs": log("rekor"),
        "ctlogs": log("ct"),
        "certificateAuthorities": issuer(FULCIO),
        "timestampAuthorities": issuer(TSA),
    }


def pem_files():
    """The parts of the trusted root, as cosign 2 and Kyverno take them."""
    return {
        "ca.pem": b"".join(each.public_bytes(Encoding.PEM) for each in FULCIO),
        "tsa.pem": b"".join(each.public_bytes(Encoding.PEM) for each in TSA),
        "rekor.pub": public_bytes(private_key("rekor")),
        "ct.pub": public_bytes(private_key("ct")),
    }


class Services(BaseHTTPRequestHandler):
    """All three on one port. Timestamps are made by `openssl ts`, in the working directory."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        routes = {"signingCert": self._certify, "entries": self._log, "timestamp": self._stamp}
        status, headers, answer = routes[self.path.rpartition("/")[2]](body)
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(answer).encode())

    def _certify(self, body):
        asked, is_old = json.loads(body), "/v1/" in self.path
        key = (
            base64.b64decode(asked["publicKey"]["content"])
            if is_old
            else asked["publicKeyRequest"]["publicKey"]["content"].encode()
        )
        load = serialization.load_pem_public_key if key.startswith(b"-") else serialization.load_der_public_key
        chain = [each.public_bytes(Encoding.PEM).decode() for each in (signing_certificate(load(key)), *FULCIO)]
        if is_old:
            return 201, {"Content-Type": "application/pem-certificate-chain"}, "".join(chain).encode()
        return 200, {}, {"signedCertificateEmbeddedSct": {"chain": {"certificates": chain}}}

    def _log(self, body):
        asked = json.loads(body)
        proposed = asked["spec"].get("proposedContent")
        kept = dsse_body(proposed["envelope"], proposed["verifiers"][0]) if proposed else _canonical(asked)
        entry, name = log_entry(kept), hashlib.sha256(b"\0" + kept).hexdigest()
        proof = entry["inclusionProof"]
        root, *path = (base64.b64decode(each).hex() for each in (proof["rootHash"], *proof["hashes"]))
        tree = {"logIndex": _INDEX, "treeSize": _SIZE, "rootHash": root, "hashes": path}
        verification = {
            **entry["inclusionPromise"],
            "inclusionProof": {**tree, "checkpoint": proof["checkpoint"]["envelope"]},
        }
        said = {"body": b64(kept), "integratedTime": int(entry["integratedTime"]), "logID": _id("rekor").hex()}
        return 201, {"ETag": name}, {name: {**said, "logIndex": _INDEX, "verification": verification}}

    def _stamp(self, body):
        form = Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        with open("tsa.key", "wb") as key, open("tsa.cnf", "w") as config:
            key.write(private_key("tsa").private_bytes(*form))
            config.write("[t]\nserial=tsa.serial\nsigner_digest=sha256\ndefault_policy=1.2.3\ndigests=sha256\n")
            config.write("signer_cert=tsa.pem\nsigner_key=tsa.key\ness_cert_id_alg=sha256\naccuracy=secs:1\n")
        command = ["openssl", "ts", "-reply", "-config", "tsa.cnf", "-section", "t", "-queryfile", "/dev/stdin"]
        reply = subprocess.run(command, input=body, capture_output=True, check=True).stdout
        return 201, {"Content-Type": "application/timestamp-reply"}, reply

    def log_message(self, *arguments):
        pass
