"""`monitord verdict`."""

import argparse

from monitord.cli import remote
from monitord.cli.remote import Json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A verdict labels recorded samples and closes no alert, unless --accept is given."
    parser.add_argument(
        "incident", metavar="INCIDENT", help="HOST@TIME as `monitord incidents` lists it, or a HOST for its latest"
    )
    parser.add_argument("verdict", choices=("real", "false", "none"), help="none withdraws the verdict")
    parser.add_argument("--note", metavar="TEXT", help="what it turned out to be; '' clears the note")
    parser.add_argument("--accept", action="store_true", help="with false: also take the behaviour as normal")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    body = {"incident": arguments.incident, "verdict": None if arguments.verdict == "none" else arguments.verdict}
    if arguments.note is not None:
        body["note"] = arguments.note
    if arguments.accept:
        body["accept"] = True
    return remote.act(arguments, "verdict", body, _receipt)


def _receipt(incident: Json) -> str:
    done = f"Marked {incident['verdict']}" if incident["verdict"] else "Verdict withdrawn"
    return f"{done}: {incident['id']}"
