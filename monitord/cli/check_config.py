"""`monitord check-config`: refuse now what a start or a reload would refuse later."""

import argparse
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from monitord.config.checks import doubts
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.errors import UserError

CREDENTIALS = "CREDENTIALS_DIRECTORY"
CREDENTIAL_PREFIX = "secret_"  # the server's units offer secrets/FILE under the name secret_FILE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a server's or an agent's YAML file")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is a warning")
    parser.add_argument(
        "--syntax-only", action="store_true", help="skip the daemon's checks of its address, secrets and certificates"
    )


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.file)
    if not arguments.syntax_only and _is_for_a_server(config):
        try:
            _check_server(config, arguments.file.parent / "secrets")
        except UserError as error:
            raise UserError(f"{arguments.file}: {error}") from None
    warnings = [f"{arguments.file}: warning: {'.'.join(keys)}: {doubt}" for keys, doubt in doubts(config)]
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(f"{arguments.file}: {'valid, with warnings' if warnings else 'OK'}")
    return int(bool(warnings) and arguments.strict)


def _is_for_a_server(config: Config) -> bool:
    defaults = Config()
    configured = (config.server, config.prometheus) != (defaults.server, defaults.prometheus)
    return configured and find_spec("monitord.server") is not None  # the agent bundle has no server


def _check_server(config: Config, secrets: Path) -> None:
    check = import_module("monitord.server.preflight").check
    try:
        check(config)
    except UserError as error:
        if CREDENTIALS in os.environ or CREDENTIAL_PREFIX not in str(error) or not os.access(secrets, os.R_OK):
            raise
        # In a shell there are no systemd credentials, so lay them out as the unit would.
        with TemporaryDirectory() as folder:
            for secret in secrets.iterdir():
                Path(folder, CREDENTIAL_PREFIX + secret.name).symlink_to(secret.absolute())
            os.environ[CREDENTIALS] = folder
            try:
                check(config)
            finally:
                del os.environ[CREDENTIALS]
