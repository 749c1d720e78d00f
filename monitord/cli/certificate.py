"""Makes and checks the daemon's certificate, with the `openssl` program."""

import subprocess
from ipaddress import ip_address
from pathlib import Path

from monitord.errors import UserError

DAYS = 3650  # every agent trusts this very certificate, so a new one means a visit to each


def self_signed(name: str) -> tuple[str, str]:
    """A key and its certificate, in PEM. It can sign no other, so to trust it is to trust this daemon alone."""
    names = (f"{'IP' if _is_address(each) else 'DNS'}:{each}" for each in (name, "localhost", "127.0.0.1"))
    made = _openssl(
        *("req", "-x509", "-config", "/dev/null", "-subj", "/CN=monitord", "-days", DAYS),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "-"),
        *("-addext", f"subjectAltName={','.join(dict.fromkeys(names))}"),
        *("-addext", "basicConstraints=critical,CA:FALSE", "-addext", "extendedKeyUsage=serverAuth"),
    )
    key, marker, rest = made.stdout.partition("-----BEGIN CERTIFICATE-----")
    if made.returncode or not marker:
        raise UserError(f"openssl could not make a certificate: {made.stderr.strip()}")
    return key, marker + rest


def objection(certificate: Path, name: str, authority: Path | None) -> str | None:
    """Why a client that trusts `authority`, or else the system's, would refuse the certificate under this name."""
    trust = ("-CAfile", authority, "-no-CApath") if authority else ()
    check = "-verify_ip" if _is_address(name) else "-verify_hostname"
    result = _openssl("verify", *trust, "-untrusted", certificate, check, name, certificate)
    output = result.stdout + result.stderr
    return (output.partition("lookup: ")[2] or output).partition("\n")[0] if result.returncode else None


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


def _openssl(*arguments: object) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["openssl", *map(str, arguments)], capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise UserError("this needs the program `openssl`; install it") from None
