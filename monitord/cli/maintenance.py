"""`monitord maintenance`."""

import argparse

from monitord.cli import remote
from monitord.cli.remote import Json
from monitord.cli.terminal import duration, target_words
from monitord.durations import format_duration
from monitord.errors import UserError
from monitord.tables import table
from monitord.units import format_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no host or group, lists the windows. A new window replaces one for the same hosts."
    remote.add_target_arguments(parser)
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--for", "--duration", dest="duration", type=duration, metavar="DURATION", help="such as 2h")
    change.add_argument("--end", action="store_true", help="end the window now")
    parser.add_argument("--reason", default="", metavar="TEXT", help="shown beside the window")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.end:
        target = remote.target(arguments)
        return remote.act(
            arguments, "maintenance/end", target, lambda done: f"Ended for {target_words(done['target'])}"
        )
    if arguments.duration is not None:
        window = remote.target(arguments) | {"duration": arguments.duration, "reason": arguments.reason}
        return remote.act(arguments, "maintenance", window, _receipt)
    if arguments.host is not None or arguments.group is not None:
        raise UserError("say how long, as in --for 2h, or give --end")
    answers = remote.ask(arguments, "maintenance")
    remote.show(arguments, answers, _render)
    return remote.finish(arguments, answers)


def _receipt(done: Json) -> str:
    return f"In maintenance until {format_time(done['until'])}: {remote.hosts_of(done)}"


def _render(answer: Json) -> str:
    rows = [
        [target_words(w["target"]), format_time(w["until"]), format_duration(w["until"] - answer["time"]), w["reason"]]
        for w in answer["maintenance"]
    ]
    return table(["COVERS", "UNTIL", ">LEFT", "REASON"], rows) if rows else "No maintenance windows."
