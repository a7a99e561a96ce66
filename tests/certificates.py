"""Certificates for the loopback servers that tests start. STEM stands for the files STEM.crt and STEM.key."""

import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from kdrift_nb.sandbox.control_plane import write_self_signed


def issue(stem, by, is_authority=False):
    """Writes a key, and a certificate for it that the authority `by` signs."""
    write_self_signed(stem, stem.name)
    own, issuer = (x509.load_pem_x509_certificate(path.with_suffix(".crt").read_bytes()) for path in (stem, by))
    certificate = (
        x509.CertificateBuilder(issuer.subject, own.subject, own.public_key(), own.serial_number, *validity_of(own))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=None), critical=True)
        .add_extension(own.extensions.get_extension_for_class(x509.SubjectAlternativeName).value, critical=False)
        .sign(serialization.load_pem_private_key(by.with_suffix(".key").read_bytes(), None), hashes.SHA256())
    )
    stem.with_suffix(".crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def validity_of(certificate):
    return certificate.not_valid_before_utc, certificate.not_valid_after_utc


def serving(stem):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(stem.with_suffix(".crt"), stem.with_suffix(".key"))
    return tls
