"""`monitord incidents`."""

import argparse
import time

from monitord.cli import remote
from monitord.cli.remote import Json
from monitord.cli.terminal import duration
from monitord.durations import format_duration
from monitord.tables import table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", metavar="HOST", help="only this host's")
    parser.add_argument("--group", metavar="NAME", help="only this group's and its hosts'")
    parser.add_argument("--open", action="store_const", const="true", help="only those that have not ended")
    parser.add_argument("--shared", action="store_const", const="true", help="only shared incidents")
    parser.add_argument("--part-of", metavar="INCIDENT", help="only the members of this shared incident")
    parser.add_argument("--since", type=duration, metavar="DURATION", help="only those of the last 12h, 7d, ...")
    parser.add_argument("--limit", type=int, default=30, metavar="N", help="the most to list, newest first (30)")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    query = {key: getattr(arguments, key) for key in ("host", "group", "open", "shared", "part_of", "limit")}
    if not (arguments.host or arguments.part_of or arguments.json):
        query["members"] = "false"  # a shared incident's row stands for them
    since = None if arguments.since is None else max(time.time() - arguments.since, 0)
    answers = remote.ask(arguments, "incidents", query | {"since": since})
    remote.show(arguments, answers, _render)
    return remote.finish(arguments, answers)


def _render(answer: Json) -> str:
    rows = [
        [
            incident["id"],
            format_duration((incident["ended"] or answer["time"]) - incident["started"]),
            "critical" if incident["critical"] else "alert",
            incident["outcome"] or "open",
            incident["verdict"] or "-",
            incident["explanation"].split(" | ")[0],
        ]
        for incident in answer["incidents"]
    ]
    return (
        table(["INCIDENT", ">LASTED", "LEVEL", "OUTCOME", "VERDICT", "AT ITS WORST"], rows) if rows else "No incidents."
    )
