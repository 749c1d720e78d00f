"""Takes a posted body whole or not at all. Runs on the event loop, and never waits for the engine."""

import logging
import math
import time
from collections.abc import Iterable

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.sources.capacity import Capacity, Size
from monitord.sources.delivery import Delivery, Entry
from monitord.sources.inventory import Inventory, Place, Record
from monitord.sources.push.decoding import age_of, decode, layout_of
from monitord.sources.push.repeats import is_clone, sift
from monitord.sources.refusals import STATUS_BY_REASON, Refusal, quoted
from monitord.wire import Report, Sample

log = logging.getLogger(__name__)

_SHORTEST_LIVE_AGE = 2.0
_LONGEST_RETRY_AFTER = 10 * MINUTE
_ROW_OVERHEAD = 8  # a waiting sample costs at least as much as this many values


class _Draft:
    """What one request would change."""

    __slots__ = ("clones", "entries", "excuses", "growth", "late", "live", "new_hosts", "places", "records", "repeats")

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.records: dict[str, Record] = {}
        self.places: list[tuple[str, Place]] = []
        self.growth: dict[str, Size] = {}
        self.excuses: dict[str, float] = {}
        self.clones: list[str] = []
        self.new_hosts = self.repeats = 0
        self.live = self.late = 0  # in values


class Ingest:
    def __init__(self, config: Config, inventory: Inventory) -> None:
        self.inventory = inventory
        self.capacity = Capacity({})
        self.delivery = Delivery()
        self.open_since = 0.0  # the start of the interval that is not scored yet
        self.accepted = self.repeated = 0
        self.refused = dict.fromkeys(STATUS_BY_REASON, 0)
        self._live = self._late = self._put_off = 0  # values, since the last interval
        self._logged_at: dict[str, float] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._config, self._limits = config, config.server.limits
        self._live_age = max(float(config.interval), _SHORTEST_LIVE_AGE)
        self.inventory.configure(config.hosts)

    def accept(self, body: bytes | bytearray, only_host: str | None, now: float) -> None:
        """Raises `Refusal`, which is then already counted."""
        reports: list[Report] = []
        try:
            reports, draft = decode(body), _Draft()
            for report in reports:
                self._draft_report(draft, report, only_host, now)
            if draft.late or self._live > 4 * self._limits.series:
                self._check_load(draft, now)
            if draft.growth:
                self.capacity.grow(draft.growth, draft.new_hosts, self._limits)
        except Refusal as refusal:
            self.count(refusal, sum(len(report.samples) for report in reports))
            raise
        self._commit(draft, now)

    def count(self, refusal: Refusal, samples: int = 0) -> None:
        """A request whose samples are unknown counts as one."""
        self.refused[refusal.reason] += samples or 1
        if time.monotonic() - self._logged_at.get(refusal.reason, -math.inf) >= MINUTE:
            self._logged_at[refusal.reason] = time.monotonic()
            log.warning("refused samples (%s, logged once a minute): %s", refusal.reason, refusal)

    def take(self) -> Delivery:
        delivery, self.delivery = self.delivery, Delivery()
        return delivery

    def interval_done(self, sizes: dict[str, Size], removed: Iterable[str]) -> None:
        """The engine has worked off what waited."""
        self.capacity = Capacity(sizes)
        self._live = self._late = self._put_off = 0
        if removed:
            self.inventory.drop(set(removed).difference(entry[1] for entry in self.delivery.entries))

    def _draft_report(self, draft: _Draft, report: Report, only_host: str | None, now: float) -> None:
        inventory = self.inventory
        place = inventory.places.get(report.host)
        placed = place is not None and place.claimed_group == report.group and place.claimed_labels == report.labels
        if place is None or not placed:
            place = inventory.place(report)
        host, group = place.host, place.group
        if only_host is not None and host != only_host:
            raise Refusal("forbidden", f"the token is bound to the host {quoted(only_host)}, not {quoted(host)}")

        record = draft.records.get(host) or inventory.records.get(host)
        before = record.streams if record else ()
        streams, samples = sift(before, report, now)
        draft.repeats += len(report.samples) - len(samples)
        if not self._draft_samples(draft, place, report, samples, now):
            if record is None:
                return
            group = record.group  # the engine moves a host only with a sample
        draft.records[host] = Record(group, streams)
        if record is None or not placed:
            draft.places.append((report.host, place))
        if record is None or record.group != group:
            draft.new_hosts += record is None
            size = draft.growth.get(group, Size())
            draft.growth[group] = Size(size.hosts + 1, size.features)

        if report.stopping:
            settings = self._config.detection_for(group)
            draft.excuses[host] = 0 if settings.ephemeral else math.ceil(now + settings.reboot_grace)
        elif before and before[0].stopped:
            draft.excuses[host] = 0
        elif before and before[0].agent_id != report.agent_id and is_clone(before, report, now - 2 * self._live_age):
            draft.clones.append(host)

    def _draft_samples(self, draft: _Draft, place: Place, report: Report, samples: list[Sample], now: float) -> bool:
        """Says whether any of them has a feature."""
        group, count = place.group, len(draft.entries)
        size, checked = self.capacity.groups.get(group), None
        for sample in samples:
            age, names = age_of(sample, report), tuple(sample.features)
            if not names:
                continue
            if len(names) > self._limits.features_per_host:
                limit = f"server.limits.features_per_host is {self._limits.features_per_host}"
                raise Refusal("too_many_features", f"{quoted(place.host)} sent {len(names)} features; {limit}")
            layout, taken_at = layout_of(names), now - age
            if layout is not checked and not (size and size.features.issuperset(names)):
                more = draft.growth.get(group, Size())
                if len(more.features) <= self._limits.features_per_group:  # past that, the refusal is certain
                    draft.growth[group] = Size(more.hosts, more.features.union(names))
            checked = layout
            values = len(size.features if size else names) + _ROW_OVERHEAD  # the engine pads it to its group's width
            if age > self._live_age:
                draft.late += values
            else:
                draft.live += values
                if taken_at < self.open_since and sample is samples[-1]:
                    taken_at = self.open_since  # or a sender that always just misses its interval is never scored
            draft.entries.append((layout, place.host, group, layout.row(taken_at, sample)))
        return len(draft.entries) > count

    def _check_load(self, draft: _Draft, now: float) -> None:
        """Backlogs have an allowance of their own in each interval, so that they cannot crowd out live samples."""
        allowance = self._limits.backlog_values
        if self._live <= 4 * self._limits.series and self._late < allowance:
            return
        known = filter(None, map(self.inventory.records.get, draft.records))
        waited = all(not record.streams or record.streams[0].heard_at < self.open_since for record in known)
        if waited and not draft.late and len(draft.entries) <= len(draft.records):
            return  # a host's one sample in an interval passes, whoever else is flooding
        self._put_off += draft.late
        wait = math.ceil(min(self._config.interval * (1 + self._put_off // allowance), _LONGEST_RETRY_AFTER))
        # A host that is told to wait is alive, and must not be reported as silent for obeying.
        until = math.ceil(now + wait + MINUTE)
        self.delivery.excuses |= dict.fromkeys(draft.records.keys() & self.inventory.records.keys(), until)
        raise Refusal("overload", f"too many samples are waiting; send these again in {wait}s", wait)

    def _commit(self, draft: _Draft, now: float) -> None:
        inventory, delivery = self.inventory, self.delivery
        inventory.records |= draft.records
        delivery.entries += draft.entries
        delivery.excuses |= draft.excuses
        delivery.heard_at = now
        self.accepted += len(draft.entries)
        self.repeated += draft.repeats
        self._live += draft.live
        self._late += draft.late
        for name, place in draft.places:
            inventory.remember(name, place)
            if inventory.relabel(place.host, place.claimed_labels):
                delivery.relabelled.append(place.host)
        for host in draft.clones:
            if inventory.cloned_until.get(host, 0) < now:
                log.warning("two agents report as %r; give each machine its own name", host)
            inventory.cloned_until[host] = now + 3 * self._live_age
