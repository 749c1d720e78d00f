"""What the daemon knows of each host besides its model: its names, group, labels, and what its agents have sent."""

from collections.abc import Iterable, Mapping

import msgspec

from monitord.config.hosts import HostsConfig, check_group, check_labels
from monitord.detect.arrays import State
from monitord.sources.push.repeats import Streams
from monitord.sources.refusals import Refusal, quoted
from monitord.wire import Report

_PAGE = 2000  # hosts encoded in one call, during which no other thread runs


class Place(msgspec.Struct, frozen=True, gc=False):
    """Where the config puts a report that claims this group and these labels."""

    host: str
    group: str
    claimed_group: str | None
    claimed_labels: dict[str, str] | None


class Record(msgspec.Struct, frozen=True, gc=False, array_like=True):
    group: str
    streams: Streams


class Inventory:
    """Changed only on the event loop."""

    def __init__(self, rules: HostsConfig) -> None:
        self.rules = rules
        self.records: dict[str, Record] = {}
        self.source_labels: dict[str, Mapping[str, str]] = {}
        self.places: dict[str, Place] = {}  # a cache, by the name as it was reported
        self.cloned_until: dict[str, float] = {}

    def configure(self, rules: HostsConfig) -> None:
        if rules != self.rules:
            self.rules, self.places = rules, {}

    def place(self, report: Report) -> Place:
        try:
            host = self.rules.normalise(report.host)
            if report.group:
                check_group(report.group)
            check_labels(report.labels or {})
        except ValueError as error:
            raise Refusal("bad_name", f"host {quoted(report.host)}: {error}") from None
        return Place(host, self.rules.place(host, report.group).group, report.group, report.labels)

    def remember(self, name: str, place: Place) -> None:
        if len(self.places) > 2 * len(self.records) + 1000:  # a host has endless spellings
            self.places.clear()
        self.places[name] = place

    def relabel(self, host: str, labels: Mapping[str, str] | None) -> bool:
        """Says whether that changed anything."""
        if (labels or None) == self.source_labels.get(host):
            return False
        if labels:
            self.source_labels[host] = labels
        else:
            del self.source_labels[host]
        return True

    def labels(self, host: str) -> Mapping[str, str]:
        return self.rules.place(host, None, self.source_labels.get(host)).labels

    def drop(self, hosts: Iterable[str]) -> None:
        for host in hosts:
            for table in (self.records, self.source_labels, self.cloned_until):
                table.pop(host, None)

    def clones(self, now: float) -> dict[str, str]:
        """The group of each name that two live agents use."""
        self.cloned_until = {host: until for host, until in self.cloned_until.items() if until > now}
        return {host: self.records[host].group for host in self.cloned_until if host in self.records}

    def copy(self) -> "Inventory":
        """Cheap, so that the engine's thread can take its time over `state`."""
        copy = Inventory(self.rules)
        copy.records, copy.source_labels = self.records.copy(), self.source_labels.copy()
        return copy

    def state(self) -> State:
        return {"records": _pages(self.records), "labels": _pages(self.source_labels)}

    def restore(self, state: State) -> None:
        for page in state["records"]:
            self.records |= msgspec.msgpack.decode(page, type=dict[str, Record])
        for page in state["labels"]:
            self.source_labels |= msgspec.msgpack.decode(page, type=dict[str, dict[str, str]])


def _pages(table: Mapping[str, object]) -> list[bytes]:
    hosts = list(table)
    pages = (hosts[start : start + _PAGE] for start in range(0, len(hosts), _PAGE))
    return [msgspec.msgpack.encode({host: table[host] for host in page}) for page in pages]
