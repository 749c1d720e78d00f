"""`monitord verdict`."""

import argparse

from monitord.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A verdict labels recorded samples and closes no alert; `monitord accept` does that."
    parser.add_argument(
        "incident", metavar="INCIDENT", help="HOST@TIME as `monitord incidents` lists it, or a HOST for its latest"
    )
    parser.add_argument("verdict", choices=("real", "false"))
    parser.add_argument("--note", default="", metavar="TEXT", help="what it turned out to be")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    body = {"incident": arguments.incident, "verdict": arguments.verdict, "note": arguments.note}
    return remote.act(arguments, "verdict", body, lambda incident: f"Marked {incident['verdict']}: {incident['id']}")
