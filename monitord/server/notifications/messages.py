"""The words of a message."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from monitord.detect.engine import Engine
from monitord.durations import HOUR
from monitord.server.extension import Runtime
from monitord.server.incidents.shared import describe_shared
from monitord.server.notifications.incidents import Incident
from monitord.server.notifications.threads import Change, Step
from monitord.units import count_of, format_time
from monitord.web.assets import host_page, incident_page

_NAMED = 10
# Chat services read mentions, tags and links out of plain text. A zero-width space or a lookalike keeps it text.
_INERT = str.maketrans({"@": "@\u200b", "<": "\u2039", ">": "\u203a", "]": "]\u200b", "\n": " ", "\r": " "})


class Message(Struct):
    key: str  # its thread's
    step: Step
    critical: bool
    time: float
    title: str
    body: str
    failures: int = 0


class Writer(NamedTuple):
    engine: Engine
    daemon: Runtime

    def write(self, change: Change, now: float) -> Message:
        step, thread = change
        if step == "ended":
            how = ", ".join(sorted(thread.endings))
            title, body = f"Resolved ({how}): {thread.title}", f"Ended at {format_time(now)}. Before:\n{thread.body}"
        else:
            summary, lines, page = self._describe(thread.incidents)
            thread.title = summary.translate(_INERT)
            links = [f"{self.daemon.external_url}/{page}", *self._own_links(thread.incidents, now)]
            thread.body = "\n".join([*(line.translate(_INERT) for line in lines), *links])
            title, body = f"{'Critical' if thread.critical else 'Warning'}: {thread.title}", thread.body
        return Message(thread.key, step, thread.critical, now, title, body)

    def _describe(self, incidents: list[Incident]) -> tuple[str, list[str], str]:
        """A summary, the lines under it, and the page that says more."""
        one = incidents[0]
        if len(incidents) == 1:
            page = incident_page(one.id) if one.kind == "shared" else host_page(one.hosts[0])
            return _summary(one), [self._line(one)], page
        if all(other.kind == "silent" for other in incidents):
            since = format_time(min(other.since for other in incidents))
            groups, hosts = {other.group for other in incidents}, [other.hosts[0] for other in incidents]
            lines = [f"Silent since {since}: {_some(hosts)}", f"In group {_some(groups)}"]
            return f"{len(hosts):,} hosts are silent", lines, ""
        worst = heapq.nsmallest(_NAMED, incidents, key=lambda other: (not other.critical, -len(other.hosts), other.id))
        more = [f"and {len(incidents) - _NAMED:,} more"] if len(incidents) > _NAMED else []
        return f"{count_of(len(incidents), 'incident')} in a storm", [*map(self._line, worst), *more], ""

    def _own_links(self, incidents: list[Incident], now: float) -> list[str]:
        if len(incidents) > 1:
            return []
        one = incidents[0]
        host = None if one.kind == "shared" else one.hosts[0]
        labels = self.daemon.labels(host) if host else {}
        links = self.daemon.config.operations.links_for(host, one.group, labels, one.since, now + HOUR)
        return [f"{link.title}: {link.url}" for link in links]

    def _line(self, one: Incident) -> str:
        engine, since = self.engine, format_time(one.since)
        if one.kind == "shared":
            shared = next(other for other in engine.shared if other.number == one.number)
            words = describe_shared(engine, shared, self.daemon.investigator)
            return f"Hosts of group {one.group} have shared an incident since {since}: {words}"
        start = f"{one.hosts[0]} in group {one.group} has been"
        if one.kind == "silent":
            return f"{start} silent since {since}"
        return f"{start} anomalous since {since}: {self.daemon.alert_text(engine.hosts.slots[one.hosts[0]])}"


def _summary(one: Incident) -> str:
    if one.kind == "shared":
        return f"{count_of(len(one.hosts), 'host')} of group {one.group} changed together"
    return f"{one.hosts[0]} is {'silent' if one.kind == 'silent' else 'anomalous'}"


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:_NAMED]) + (f" and {len(ordered) - _NAMED:,} more" if len(ordered) > _NAMED else "")
