"""Phrases and argument types for the operator's commands."""

import argparse
from collections.abc import Mapping
from typing import Any

from monitord.durations import format_duration, parse_duration
from monitord.units import format_time


def describe_state(host: Mapping[str, Any], now: float) -> str:
    """A host's state and how long it has been so."""
    if host["state"] == "maintenance" and host["maintenance_until"]:
        return f"maintenance until {format_time(host['maintenance_until'])}"
    state = "critical" if host["critical"] and host["state"] == "anomalous" else host["state"]
    since = {"silent": host["last_heard"], "learning": host["first_seen"], "anomalous": host["since"]}.get(
        host["state"]
    )
    lasted = f" for {format_duration(max(round(now - since), 0))}" if since else ""
    lasted += ", recovering" if host.get("recovering") else ""
    return f"{state}{lasted}{', was anomalous' * (state == 'silent' and host['anomalous'])}"


def target_words(target: Mapping[str, str]) -> str:
    return " in ".join(f"{kind} {name}" for kind, name in target.items())


def duration(text: str) -> float:
    """An argparse type."""
    try:
        return float(parse_duration(text))
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
