"""`monitord join`: takes an invitation from `monitord setup` on standard input, where `ps` cannot see its token."""

import argparse
import getpass
import ssl
import sys
from contextlib import closing
from pathlib import Path

import msgspec

from monitord.agent.link import Link
from monitord.cli.installed import PUBLIC, SECRET, UNITS_FOLDER, Installed, write
from monitord.config.agent import AgentConfig, Endpoint
from monitord.errors import UserError

LONGEST_INVITATION = 1024**2
NOT_DELIVERING = 1


class Invitation(msgspec.Struct, frozen=True):
    server: str
    host: str
    token: str
    authority: str | None = None  # certificates in PEM, unless the system trusts the daemon's
    group: str | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It reads the invitation that `monitord setup` wrote from standard input, or asks you to paste it."
    parser.add_argument("--directory", type=Path, default=UNITS_FOLDER, metavar="DIR", help=f"({UNITS_FOLDER})")


def run(arguments: argparse.Namespace) -> int:
    agent = Installed(arguments.directory, "agent")
    invitation = _read()
    join(agent, invitation)
    print(f"Wrote {agent.file}. {agent.restart()}")

    config = AgentConfig(
        token_file=str(agent.folder / "agent.token"), ca_file=str(agent.authority) if invitation.authority else None
    )
    with closing(Link(Endpoint.parse(invitation.server), config)) as link:
        answer = link.post(b"[]")
    if not 200 <= answer.status < 300:
        print(f"monitord join: {invitation.server}: {answer.reason}; the agent will keep trying", file=sys.stderr)
        return NOT_DELIVERING
    print(f"{invitation.server} accepts this host as {invitation.host}.")
    return 0


def join(agent: Installed, invitation: Invitation) -> None:
    token_file = agent.folder / "agent.token"
    settings = {
        "servers": [invitation.server],
        "host": invitation.host,
        "token_file": "token" if agent.has_unit else str(token_file),
        "ca_file": str(agent.authority) if invitation.authority else None,
    } | ({"group": invitation.group} if invitation.group else {})
    text = agent.edited(settings)
    write(token_file, f"{invitation.token}\n", SECRET)
    if invitation.authority:
        write(agent.authority, invitation.authority, PUBLIC)
    write(agent.file, text, PUBLIC)


def _read() -> Invitation:
    try:
        text = getpass.getpass("Paste the invitation: ") if sys.stdin.isatty() else sys.stdin.read(LONGEST_INVITATION)
        invitation = msgspec.json.decode(text, type=Invitation)
        AgentConfig((invitation.server,), invitation.host, invitation.group, token_file="token")
        if invitation.authority:
            ssl.create_default_context(cadata=invitation.authority)
    except (EOFError, TypeError, ValueError, msgspec.DecodeError, ssl.SSLError) as error:
        raise UserError(f"the input is not a whole invitation from `monitord setup` ({error})") from None
    return invitation
