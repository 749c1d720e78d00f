"""`monitord status`."""

import argparse

from monitord.cli import remote
from monitord.cli.remote import Json
from monitord.cli.terminal import describe_state
from monitord.durations import format_duration
from monitord.tables import printable, table
from monitord.units import count_of, format_score

STATES = ("critical", "anomalous", "silent", "learning", "maintenance", "settling", "normal")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if a host is anomalous or silent or scoring has stalled, and 3 if a server fails."
    parser.add_argument("search", nargs="?", metavar="SEARCH", help="part of a name, or a pattern such as 'web-*'")
    parser.add_argument("--group", metavar="NAME", help="only this group")
    parser.add_argument("--state", choices=STATES, help="only hosts in this state")
    parser.add_argument("--limit", type=int, default=15, metavar="N", help="the most hosts and groups to list (15)")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    query = {key: getattr(arguments, key) for key in ("search", "group", "state", "limit")}
    answers = remote.ask(arguments, "status", query)
    remote.show(arguments, answers, _render)
    fleets = [answer.body for answer in answers if answer.ok]
    attention = any(fleet["counts"]["anomalous"] or fleet["counts"]["silent"] or fleet["stalled"] for fleet in fleets)
    return remote.finish(arguments, answers, attention)


def _render(fleet: Json) -> str:
    now, counts = fleet["time"], fleet["counts"]
    states = [f"{counts[state]:,} {state}" for state in STATES[1:] if counts[state]]
    critical = f" ({counts['critical']:,} critical)" * bool(counts["critical"])
    lines = [fleet["banner"], f"{count_of(fleet['size'], 'host')}{': ' * bool(states)}"]
    lines[-1] += "".join(states[:1]) + critical + "".join(f", {words}" for words in states[1:])
    if fleet["stalled"]:
        lines.append(f"Nothing has been scored for {format_duration(now - fleet['scored_until'])}.")
    lines += [f"Storage: {problem}" for problem in fleet["problems"]]
    for event in fleet["group_events"]:
        lines.append(
            f"Shared incident in {event['group']} for {format_duration(now - event['since'])}: {event['explanation']}"
        )
    blocks = ["\n".join(printable(line) for line in lines if line)]
    if fleet["hosts"]:
        groups = (
            [group["group"], group["size"], *(group["counts"][state] or "-" for state in STATES)]
            for group in fleet["groups"]
        )
        hosts = (
            [
                host["host"],
                host["group"],
                describe_state(host, now),
                format_score(host["score"]),
                "".join(host["reasons"][:1]),
            ]
            for host in fleet["hosts"]
        )
        blocks.append(table(["GROUP", ">HOSTS", *(f">{state.upper()}" for state in STATES)], groups))
        blocks.append(table(["HOST", "GROUP", "STATE", ">SCORE", "WHY"], hosts))
    if (more := fleet["size"] - len(fleet["hosts"])) > 0:
        blocks[-1] += f"\n... and {more:,} more; see --limit"
    return "\n\n".join(blocks)
