"""`monitord maintenance`."""

import argparse

from monitord.cli import remote
from monitord.cli.remote import Json
from monitord.cli.terminal import duration, target_words
from monitord.config.maintenance import parse_start
from monitord.durations import format_duration
from monitord.errors import UserError
from monitord.tables import table
from monitord.units import format_time


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no host or group, lists the windows. A new window replaces one that it overlaps."
    remote.add_target_arguments(parser)
    change = parser.add_mutually_exclusive_group()
    change.add_argument("--for", "--duration", dest="duration", type=duration, metavar="DURATION", help="such as 2h")
    change.add_argument("--end", action="store_true", help="end the window now, or cancel those ahead")
    parser.add_argument("--at", type=_time, metavar="TIME", help="start then, such as '2027-03-02 22:00' in local time")
    parser.add_argument("--reason", default="", metavar="TEXT", help="shown beside the window")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.at is not None and arguments.duration is None:
        raise UserError("--at needs --for, as in --for 2h")
    if arguments.end:
        target = remote.target(arguments)
        return remote.act(
            arguments, "maintenance/end", target, lambda done: f"Ended for {target_words(done['target'])}"
        )
    if arguments.duration is not None:
        window = remote.target(arguments) | {"duration": arguments.duration, "reason": arguments.reason}
        window |= {"start": arguments.at} if arguments.at else {}
        return remote.act(arguments, "maintenance", window, _receipt)
    if arguments.host is not None or arguments.group is not None:
        raise UserError("say how long, as in --for 2h, or give --end")
    answers = remote.ask(arguments, "maintenance")
    remote.show(arguments, answers, _render)
    return remote.finish(arguments, answers)


def _time(text: str) -> float:
    try:
        return parse_start(text).timestamp()
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _receipt(done: Json) -> str:
    ahead = f" from {format_time(done['started'])}" if done.get("started", 0) > done["time"] else ""
    return f"In maintenance{ahead} until {format_time(done['until'])}: {remote.hosts_of(done)}"


def _render(answer: Json) -> str:
    rows = [_row(window, answer["time"]) for window in answer["maintenance"]]
    return table(["COVERS", "FROM", "UNTIL", ">LEFT", "SOURCE", "REASON"], rows) if rows else "No maintenance windows."


def _row(window: Json, now: float) -> list[str]:
    started, until, source = window["started"], window["until"], window.get("source", "operator")
    end = ["–", "–"] if source == "query" else [format_time(until), format_duration(until - max(now, started))]
    return [target_words(window["target"]), format_time(started), *end, source, window["reason"]]
