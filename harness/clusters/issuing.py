"""The key and the certificate that cert-manager would issue for a Certificate's spec, with its defaults."""

import functools
import ipaddress
import json
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness.api.client import Object
from harness.api.values import parse_duration
from harness.host.certificates import Authority

_Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
_CURVES: dict[int, ec.EllipticCurve] = {256: ec.SECP256R1(), 384: ec.SECP384R1(), 521: ec.SECP521R1()}
_ENCODINGS = {"PKCS1": PrivateFormat.TraditionalOpenSSL, "PKCS8": PrivateFormat.PKCS8}
_USAGES = {"server auth": ExtendedKeyUsageOID.SERVER_AUTH, "client auth": ExtendedKeyUsageOID.CLIENT_AUTH}


def issue(authority: Authority, namespace: str, spec: Object) -> tuple[bytes, bytes]:
    """The certificate and its key, as PEM. An upgrade that leaves the spec alone gets the same again.

    Raises ValueError for a spec that cert-manager would refuse.
    """
    return _issue(authority, namespace, json.dumps(spec, sort_keys=True))


@functools.cache
def _issue(authority: Authority, namespace: str, spec_as_text: str) -> tuple[bytes, bytes]:
    spec = json.loads(spec_as_text)
    wanted = spec.get("privateKey") or {}
    key = _new_key(wanted.get("algorithm") or "RSA", wanted.get("size"))
    encoding = wanted.get("encoding") or "PKCS1"
    if encoding not in _ENCODINGS:
        raise ValueError(f"privateKey.encoding is {encoding!r}, and must be PKCS1 or PKCS8")
    form = PrivateFormat.PKCS8 if isinstance(key, ed25519.Ed25519PrivateKey) else _ENCODINGS[encoding]
    certificate = _signed(authority, key, spec).public_bytes(Encoding.PEM)
    return certificate, key.private_bytes(Encoding.PEM, form, serialization.NoEncryption())


def _new_key(algorithm: str, size: int | None) -> _Key:
    if algorithm == "RSA" and (not size or size in range(2048, 8193)):
        return rsa.generate_private_key(65537, size or 2048)
    if algorithm == "ECDSA" and (not size or size in _CURVES):
        return ec.generate_private_key(_CURVES[size or 256])
    if algorithm == "Ed25519":
        return ed25519.Ed25519PrivateKey.generate()
    raise ValueError("privateKey must be RSA with 2048 to 8192 bits, ECDSA with 256, 384 or 521, or Ed25519")


def _signed(authority: Authority, key: _Key, spec: Object) -> x509.Certificate:
    signer = serialization.load_pem_private_key(authority.key, password=None)
    assert isinstance(signer, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey)
    now, subject, names = datetime.now(UTC), _subject(spec), _names(spec)
    try:
        lifetime = timedelta(seconds=float(parse_duration(spec.get("duration") or "2160h") / 10**9))
    except ValueError:
        raise ValueError(f"duration is {spec['duration']!r}, and must be one such as 2160h") from None
    builder = x509.CertificateBuilder(
        issuer_name=x509.load_pem_x509_certificate(authority.certificate).subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=(now - timedelta(minutes=5)).replace(tzinfo=None),  # a node's clock may lag
        not_valid_after=(now + lifetime).replace(tzinfo=None),
    )
    builder = builder.add_extension(x509.BasicConstraints(bool(spec.get("isCA")), None), critical=True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    builder = builder.add_extension(issuer, critical=False)
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=not subject.rdns)
    usages = [_USAGES[usage] for usage in spec.get("usages") or [] if usage in _USAGES]
    if usages:
        builder = builder.add_extension(x509.ExtendedKeyUsage(usages), critical=False)
    return builder.sign(signer, hashes.SHA256())


def _subject(spec: Object) -> x509.Name:
    parts = []
    for organization in (spec.get("subject") or {}).get("organizations") or []:
        parts.append(x509.NameAttribute(NameOID.ORGANIZATION_NAME, organization))
    if spec.get("commonName"):
        parts.append(x509.NameAttribute(NameOID.COMMON_NAME, spec["commonName"]))
    return x509.Name(parts)


def _names(spec: Object) -> list[x509.GeneralName]:
    names: list[x509.GeneralName] = [x509.DNSName(name) for name in spec.get("dnsNames") or []]
    names += [x509.IPAddress(ipaddress.ip_address(address)) for address in spec.get("ipAddresses") or []]
    names += [x509.UniformResourceIdentifier(uri) for uri in spec.get("uris") or []]
    return names
