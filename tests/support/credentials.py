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


def make_private_authority(folder):
    """As most guides do it, with no key usage. Returns the `server.tls` section for 127.0.0.1, and the CA's file."""
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1\n")
    for command in (
        f"req -x509 {key} -subj /CN=authority -keyout ca.key -out ca.crt",
        f"req {key} -subj /CN=monitord -keyout tls.key -out tls.csr",
        "x509 -req -in tls.csr -CA ca.crt -CAkey ca.key -CAcreateserial -extfile names -out tls.crt",
    ):
        subprocess.run([program("openssl"), *command.split()], cwd=folder, check=True, capture_output=True)
    return {"cert_file": folder / "tls.crt", "key_file": folder / "tls.key"}, folder / "ca.crt"
