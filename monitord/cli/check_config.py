"""`monitord check-config`: refuse now what a start or a reload would refuse later."""

import argparse
import os
import stat
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from monitord.config.checks import doubts
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.errors import UserError

T = TypeVar("T")
CREDENTIALS = "CREDENTIALS_DIRECTORY"
CREDENTIAL_PREFIX = "secret_"  # the server's units offer secrets/FILE under the name secret_FILE
_COPY = "put a copy in the secrets folder (for certbot, with the --deploy-hook in docs/install.md)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a server's or an agent's YAML file")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is a warning")
    parser.add_argument(
        "--syntax-only", action="store_true", help="skip the daemon's checks of its address, secrets and certificates"
    )


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.file)
    secrets, doubted = arguments.file.parent / "secrets", [f"{'.'.join(keys)}: {text}" for keys, text in doubts(config)]
    if not arguments.syntax_only and _is_for_a_server(config):
        try:
            with_credentials(import_module("monitord.server.preflight").check, config, secrets)
        except UserError as error:
            raise UserError(f"{arguments.file}: {error}") from None
        if secrets.is_dir():  # the units' layout
            doubted += _closed_to_the_unit(config)
    warnings = [f"{arguments.file}: warning: {doubt}" for doubt in doubted]
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(f"{arguments.file}: {'valid, with warnings' if warnings else 'OK'}")
    return int(bool(warnings) and arguments.strict)


def _is_for_a_server(config: Config) -> bool:
    defaults = Config()
    sections = ("server", "prometheus", "maintenance", "notifications")
    configured = any(getattr(config, section) != getattr(defaults, section) for section in sections)
    return configured and find_spec("monitord.server") is not None  # the agent bundle has no server


def with_credentials(read: Callable[[Config], T], config: Config, secrets: Path) -> T:
    """Calls `read`, which can then find what the units offer from the folder `secrets`."""
    try:
        return read(config)
    except UserError as error:
        if CREDENTIALS in os.environ or CREDENTIAL_PREFIX not in str(error) or not os.access(secrets, os.R_OK):
            raise
        # In a shell there are no systemd credentials, so lay them out as the unit would.
        with TemporaryDirectory() as folder:
            links = {}
            for secret in secrets.rglob("*"):
                credential = Path(folder, CREDENTIAL_PREFIX + "_".join(secret.relative_to(secrets).parts))
                if secret.is_symlink():
                    links[credential.name] = secret
                elif secret.is_file():
                    credential.symlink_to(secret.absolute())
            for name in links.keys() & set(_secret_files(config)):
                raise UserError(f"{links[name]} is a symbolic link, which systemd does not load; {_COPY}") from None
            os.environ[CREDENTIALS] = folder
            try:
                return read(config)
            finally:
                del os.environ[CREDENTIALS]


def _secret_files(config: Config) -> list[str]:
    tls, apis = config.server.tls, (config.prometheus, config.maintenance.alertmanager)
    names = *config.server.auth.key_files, config.server.auth.revoked_file, tls.cert_file, tls.key_file
    urls = (receiver.url_file for receiver in config.notifications)
    access = (name for api in apis for name in (api.token_file, api.password_file, api.ca_file))
    return [str(name) for name in (*names, *urls, *access) if name]


def _closed_to_the_unit(config: Config) -> list[str]:
    """Root, who runs this check, can read what the unit's temporary user cannot."""
    paths = (path for path in map(Path, _secret_files(config)) if path.is_absolute() and os.access(path, os.F_OK))
    return [
        f"the systemd unit's user cannot read {path}; {_COPY}"
        for path in paths
        if not path.stat().st_mode & stat.S_IROTH
        or not all(folder.stat().st_mode & stat.S_IXOTH for folder in (*path.parents, *path.resolve().parents))
    ]
