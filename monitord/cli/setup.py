"""`monitord setup`: makes what the daemon lacks to serve other hosts, and keeps what it has."""

import argparse
import re
import shlex
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from monitord.agent.sampler import host_name
from monitord.cli import certificate
from monitord.cli.check_config import CREDENTIAL_PREFIX
from monitord.cli.installed import PUBLIC, SECRET, UNITS_FOLDER, Installed, write
from monitord.cli.join import Invitation, join
from monitord.config.agent import Endpoint
from monitord.config.hosts import HostsConfig, check_group
from monitord.config.server import Address, is_loopback
from monitord.errors import UserError
from monitord.server.http import tokens

_NAME = re.compile(r"\w[\w-]*(\.\w[\w-]*)*|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", re.ASCII | re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it again to invite more hosts: the key and the certificate are kept."
    parser.add_argument("name", metavar="NAME", help="the DNS name or IP address at which hosts reach this machine")
    parser.add_argument("hosts", nargs="*", metavar="HOST", help="a host to invite, by the name that it will report")
    parser.add_argument("--group", metavar="NAME", help="the peer group of these hosts")
    parser.add_argument("--listen", metavar="HOST:PORT", help="where to serve (every address, on the config's port)")
    parser.add_argument("--directory", type=Path, default=UNITS_FOLDER, metavar="DIR", help=f"({UNITS_FOLDER})")


def run(arguments: argparse.Namespace) -> int:
    _check(arguments)
    server = Installed(arguments.directory, "server")
    changed = _open(server, arguments.name, arguments.listen)
    config = server.config().server
    key = tokens.read_key(_secret_path(server, config.auth.key_files[0]))
    url = _url(arguments.name, config.address.port)
    authority = server.authority.read_text() if server.authority.exists() else None
    admin_file = server.folder / "admin.token"
    if not admin_file.exists():
        write(admin_file, _token(key, "admin") + "\n", SECRET)
    if changed:
        print(f"Set up the daemon in {server.file}. {server.restart()}")

    # The agent on this machine has needed no token until now.
    agent = Installed(server.folder, "agent")
    if agent.file.exists() and (own := agent.config().agent).servers == (f"http://127.0.0.1:{config.address.port}",):
        near = not config.address.host and not _objection(server, "127.0.0.1")
        own_url, host = _url("127.0.0.1", config.address.port) if near else url, host_name(own)
        join(agent, Invitation(own_url, host, _token(key, "write", host), authority))
        print(f"Gave this machine's agent a token. {agent.restart()}")

    if arguments.hosts:
        print("\nInstall the agent on each host, then run this here. Or run `monitord join` there, and paste the file.")
    for host in arguments.hosts:
        file = _private_folder(server, "invitations") / f"{quote(host, safe='')}.json"
        invitation = Invitation(url, host, _token(key, "write", host), authority, arguments.group)
        write(file, msgspec.json.encode(invitation).decode() + "\n", SECRET)
        print(f"  {'sudo ' * server.has_unit}cat {shlex.quote(str(file))} | ssh {shlex.quote(host)} sudo monitord join")

    print(f"\nThe status page is at {url}/. Give any user, and the token in {admin_file} as the password.")
    variables = {"SERVER": url, "TOKEN_FILE": admin_file} | ({"CA_FILE": server.authority} if authority else {})
    exports = " ".join(f"MONITORD_{name}={shlex.quote(str(value))}" for name, value in variables.items())
    print(f"For `monitord status` and the other commands{', as root' * server.has_unit}:\n  export {exports}")
    return 0


def _check(arguments: argparse.Namespace) -> None:
    if not _NAME.fullmatch(arguments.name):
        raise UserError(
            f"{arguments.name!r} is not a DNS name or an IP address; give no scheme, and a port in --listen"
        )
    try:
        Endpoint.parse(_url(arguments.name, 1))
        for host in arguments.hosts:
            HostsConfig().normalise(host)
        if arguments.group is not None:
            check_group(arguments.group)
        if arguments.listen is not None:
            Address.parse(arguments.listen)
    except ValueError as error:
        raise UserError(str(error)) from None


def _open(server: Installed, name: str, listen: str | None) -> bool:
    """Says whether the daemon must be restarted."""
    old, secrets = server.config().server, server.folder / "secrets"
    prefix = CREDENTIAL_PREFIX if server.has_unit else f"{secrets}/"
    settings: dict[str, Any] = {}
    if listen or (is_loopback(old.address.host) and not (old.auth.key_files and old.tls.cert_file)):
        settings["listen"] = listen or f":{old.address.port}"
    if not old.auth.key_files:
        settings["auth"] = {"key_files": [f"{prefix}auth.key"], "revoked_file": str(server.folder / "revoked")}
    if not old.tls.cert_file:
        if old.private_link:
            raise UserError(
                f"{server.file} sets private_link, and TLS would cut off the clients that speak plain HTTP; "
                "remove that line first, or make their tokens with `monitord token create`"
            )
        settings["tls"] = {"cert_file": f"{prefix}tls.crt", "key_file": f"{prefix}tls.key"}
    if not old.external_url:
        settings["external_url"] = _url(name, Address.parse(listen or old.listen).port)
    text = server.edited(settings)

    cert_file = _secret_path(server, old.tls.cert_file or f"{prefix}tls.crt")
    key_file = _secret_path(server, old.tls.key_file or f"{prefix}tls.key")
    _private_folder(server, "secrets")
    if new_certificate := not (cert_file.exists() or key_file.exists()):
        key, public = certificate.self_signed(name)
        write(key_file, key, SECRET)
        write(cert_file, public, SECRET)
        write(server.authority, public, PUBLIC)
    if not (cert_file.exists() and key_file.exists()):
        raise UserError(f"one of {cert_file} and {key_file} is missing; add it, or remove the other to get a new pair")
    if reason := _objection(server, name, cert_file):
        raise UserError(
            f"hosts would refuse {cert_file} under the name {name}: {reason}. Give the name that it was made for, "
            "or remove it and its key to get a new pair, and invite every host again. For a certificate of your own, "
            f"{server.authority} must hold its authority, or be absent if the system trusts that"
        )
    if "auth" in settings:
        for path, content, mode in (
            (secrets / "auth.key", tokens.new_key() + "\n", SECRET),
            (server.folder / "revoked", "", PUBLIC),
        ):
            if not path.exists():
                write(path, content, mode)
    return write(server.file, text, PUBLIC) or new_certificate


def _objection(server: Installed, name: str, cert_file: Path | None = None) -> str | None:
    cert_file = cert_file or _secret_path(server, str(server.config().server.tls.cert_file))
    return certificate.objection(cert_file, name, server.authority if server.authority.exists() else None)


def _secret_path(server: Installed, name: str) -> Path:
    if name.startswith(CREDENTIAL_PREFIX):
        return server.folder / "secrets" / name.removeprefix(CREDENTIAL_PREFIX)
    return Path(name).absolute()


def _private_folder(server: Installed, name: str) -> Path:
    (server.folder / name).mkdir(mode=0o700, exist_ok=True)
    return server.folder / name


def _token(key: bytes, right: tokens.Right, host: str | None = None) -> str:
    return tokens.sign(tokens.Claims(tokens.new_id(), (right,), time.time(), host), key)


def _url(name: str, port: int) -> str:
    return f"https://[{name}]:{port}" if ":" in name else f"https://{name}:{port}"
