"""Self-signed certificates. Each end of a link trusts the other's alone, so there is no authority."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

VALID_FOR = timedelta(days=3650)
_CLOCK_ERROR = timedelta(days=1)


class Identity(NamedTuple):
    """Both as PEM."""

    key: str
    certificate: str


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def new_identity(owner: str, role: str, hosts: Sequence[str] = ()) -> Identity:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    parts = {x509.NameOID.ORGANIZATIONAL_UNIT_NAME: f"Floodward {role}", x509.NameOID.COMMON_NAME: owner}
    name = x509.Name([x509.NameAttribute(kind, text) for kind, text in parts.items()])
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - _CLOCK_ERROR, now + VALID_FOR
    ).add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_alternative_name, hosts)), False)
    pem = serialization.Encoding.PEM
    return Identity(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(),
    )
