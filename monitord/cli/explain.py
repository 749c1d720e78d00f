"""`monitord explain`."""

import argparse

from monitord.cli import remote
from monitord.cli.remote import Json
from monitord.cli.terminal import describe_state, target_words
from monitord.tables import printable, table
from monitord.units import PEER_BASES, digits_apart, format_score, format_time, format_value


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 1 if the host is anomalous or silent, 2 if it is unknown, and 3 if a server fails."
    parser.add_argument("host", metavar="HOST")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    answers = remote.ask(arguments, "host", {"name": arguments.host})
    remote.show(arguments, answers, _render)
    hosts = [answer.body["host"] for answer in answers if answer.ok]
    return remote.finish(arguments, answers, any(host["anomalous"] or host["state"] == "silent" for host in hosts))


def _render(detail: Json) -> str:
    host, event = detail["host"], detail["group_event"]
    lines = [f"{host['host']} (group {host['group']}): {describe_state(host, detail['time'])}"]
    lines += [f"  {reason}" for reason in host["reasons"]]
    lines += [f"  Suspect: {suspect['text']}" for suspect in detail.get("suspects", ())]
    lines += [f"  {note}" for note in detail.get("notes", ())]
    lines.append(
        f"Score {format_score(host['score'])}, where 1 is the threshold; "
        f"log p(x) {format_value(host['log_p'], digits=3)}, log ε {format_value(host['log_epsilon'], digits=3)}; "
        f"{detail['model']} model"
    )
    if host["incident"]:
        lines.append(f"Incident {host['incident']}, since {format_time(host['since'])}")
    if event:
        lines.append(f"Part of the shared incident {event['incident']}: {event['explanation']}")
    lines += [
        f"Maintenance of {target_words(window['target'])} from {format_time(window['started'])}: {window['reason']}"
        for window in detail["maintenance"]
    ]
    heads = ["FEATURE", ">NOW", ">USUALLY", "EXPECTED", ">PEERS", ">SHARE"]
    blocks = ["\n".join(map(printable, lines)), table(heads, map(_row, detail["features"]))]
    return "\n\n".join([*blocks, printable(_peers(detail))])


def _peers(detail: Json) -> str:
    basis, listed = detail["peers"]["basis"], detail["peers"]["hosts"]
    if basis == "none":
        return PEER_BASES[basis].capitalize()
    states = {other["host"]["host"]: other["host"]["state"] for other in detail["similar"]}
    if listed:
        peers = (f"{peer['host']} ({peer['likeness']:.0%} alike, {states[peer['host']]})" for peer in listed)
        return f"Peers, {PEER_BASES[basis]}: {', '.join(peers)}"
    similar = ", ".join(f"{host} ({state})" for host, state in states.items())
    return f"Peers: {PEER_BASES[basis]}" + (f". Most like it now: {similar}" if similar else "")


def _row(feature: Json) -> list[str]:
    share = feature["share"] or 0
    digits = digits_apart(feature["value"], feature["usual"], feature["unit"]) if share >= 0.2 else 2
    now, usual, low, high, peers = (
        format_value(feature[key], feature["unit"], digits) for key in ("value", "usual", "low", "high", "peers")
    )
    expected = low if feature["low"] is None else f"{low} to {high}"
    return [feature["title"], now, usual, expected, peers, f"{share:.0%}"]
