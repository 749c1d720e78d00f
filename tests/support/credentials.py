"""Keys, tokens and certificates for a daemon under test."""

import ssl
import subprocess
import time

from monitord.server.http import tokens
from tests.support.machine import program


def make_key(path):
    path.write_text(tokens.new_key())
    return path


def make_token(key_file, *rights, host=None, expires=None):
    claims = tokens.Claims(tokens.new_id(), rights, time.time(), host, expires)
    return tokens.sign(claims, tokens.read_key(key_file))


def make_certificate(folder):
    """Writes a self-signed one for 127.0.0.1, and returns the `server.tls` section and a client that trusts it."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=monitord"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    command = [program("openssl"), *options.split(), *names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return {"cert_file": certificate, "key_file": key}, ssl.create_default_context(cafile=certificate)
