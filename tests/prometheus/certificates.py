"""A self-signed certificate for 127.0.0.1."""

import subprocess

from tests.support.machine import program


def self_signed(folder):
    """The paths of the certificate and its key."""
    certificate, key = folder / "cert.pem", folder / "cert.pem.key"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [program("openssl"), *make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key
