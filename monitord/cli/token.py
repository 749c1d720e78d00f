"""`monitord token`: works offline, on the key's file alone."""

import argparse
import os
import sys
import time
from pathlib import Path

from monitord.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    init = actions.add_parser("init", help="make a signing key, for server.auth.key_files")
    init.add_argument("key_file", type=Path, metavar="FILE")
    init.set_defaults(act=_init)

    create = actions.add_parser("create", help="print a new token")
    create.add_argument("--key-file", type=Path, required=True, metavar="FILE", help="the key that signs it")
    create.add_argument(
        "--right",
        action="append",
        choices=("write", "read", "admin"),
        help="write samples (the default), read, or administer and read; may be repeated",
    )
    create.add_argument("--host", metavar="NAME", help="the only host it may write for (any: a fleet token)")
    create.add_argument("--expires", metavar="DURATION", help="how long it lasts, such as 90d (for ever)")
    create.set_defaults(act=_create)

    show = actions.add_parser("show", help="print what the token in a file says, without checking its signature")
    show.add_argument("token_file", type=Path, metavar="FILE")
    show.set_defaults(act=_show)

    revoke = actions.add_parser("revoke", help="add to the list of revoked tokens; then reload the daemon")
    revoke.add_argument("--revoked-file", type=Path, required=True, metavar="FILE", help="server.auth.revoked_file")
    which = revoke.add_mutually_exclusive_group(required=True)
    which.add_argument("--id", help="one token, by the id that `create` and `show` print")
    which.add_argument("--host", metavar="NAME", help="every token made so far for this host")
    revoke.set_defaults(act=_revoke)


def run(arguments: argparse.Namespace) -> int:
    try:
        arguments.act(arguments)
    except OSError as error:
        raise UserError(f"cannot write {error.filename or 'the file'}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(str(error)) from None
    return 0


def _init(arguments: argparse.Namespace) -> None:
    from monitord.server.http.tokens import new_key

    if arguments.key_file.exists():
        raise UserError(f"{arguments.key_file} exists, and replacing a key would void its tokens; choose a new name")
    with os.fdopen(os.open(arguments.key_file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        print(new_key(), file=file)
    print(f"wrote {arguments.key_file}; name it in server.auth.key_files", file=sys.stderr)


def _create(arguments: argparse.Namespace) -> None:
    from monitord.durations import parse_duration
    from monitord.server.http import tokens

    rights, now = tuple(dict.fromkeys(arguments.right or ["write"])), time.time()
    if arguments.host is not None and rights != ("write",):
        raise UserError("a token bound to a host can only write; make another one to read or administer")
    host = None if arguments.host is None else _host(arguments.host)
    expires = None if arguments.expires is None else now + parse_duration(arguments.expires)
    claims = tokens.Claims(tokens.new_id(), rights, now, host, expires)
    print(tokens.sign(claims, tokens.read_key(arguments.key_file)))
    print(f"made the token with id {claims.id}", file=sys.stderr)


def _show(arguments: argparse.Namespace) -> None:
    from monitord.secrets import read_token
    from monitord.server.http.tokens import claims_of
    from monitord.units import format_time

    claims = claims_of(read_token(arguments.token_file))
    print(f"id       {claims.id}")
    print(f"rights   {', '.join(claims.rights)}")
    print(f"host     {claims.host or '(any)'}")
    print(f"made     {format_time(claims.issued)}")
    print(f"expires  {format_time(claims.expires) if claims.expires else 'never'}")


def _revoke(arguments: argparse.Namespace) -> None:
    from monitord.server.http.tokens import is_id

    if arguments.id is not None and not is_id(arguments.id):
        raise UserError("--id takes 16 hexadecimal digits, which `monitord token show FILE` prints")
    line = f"token {arguments.id}" if arguments.id else f"host {_host(arguments.host)} {time.time():.6f}"
    with arguments.revoked_file.open("a+", encoding="utf-8") as file:
        file.seek(0)
        file.write(f"{line}\n" if file.read()[-1:] in ("", "\n") else f"\n{line}\n")
    print(f"added to {arguments.revoked_file}; it takes effect when the daemon reloads", file=sys.stderr)


def _host(name: str) -> str:
    """Checked only. The daemon normalises it under its own rules."""
    from monitord.config.hosts import HostsConfig

    HostsConfig().normalise(name)
    return name.strip()
