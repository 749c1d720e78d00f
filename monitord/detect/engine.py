"""The one detector behind the daemon and `replay`: samples and a time go in, verdicts and events come out.

    engine.add(samples)
    for results in engine.advance(now):
        ...
    events = engine.take_events()

Results do not depend on how samples are split between calls. The engine is not thread-safe.
"""

import fnmatch
import glob
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np
from msgspec import structs

from monitord.config.root import Config
from monitord.detect import lifecycle
from monitord.detect.arrays import Ints, State, tick_of
from monitord.detect.group import PeerGroup
from monitord.detect.hosts import Hosts
from monitord.detect.inbox import Arrivals, Averages, average
from monitord.detect.series import Series
from monitord.detect.verdicts import Verdicts
from monitord.detect.views import Event, Expected, Maintenance, Peers, Reason, Results, SharedIncident, Status
from monitord.samples import Samples

_BLOCK_VALUES = 500_000  # bounds the memory of a block, and keeps it near the CPU's cache


class Engine:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.hosts = Hosts()
        self.groups: dict[str, PeerGroup] = {}
        self.series = Series(self.hosts, self.groups)
        self._tidied: object = None
        self.closed_until: float | None = None  # a sample from before this time is learnt, but not scored
        self._events: list[Event] = []
        self._maintenance: Sequence[Maintenance] = ()

    def add(self, samples: Samples, heard_at: float | None = None) -> None:
        """Queues samples. `heard_at` is when they arrived, so that a host that sends a backlog is not silent."""
        if not len(samples.times):
            return
        slots = self._admit(samples)[samples.host_index]
        np.minimum.at(self.hosts.first_seen, slots, samples.times)
        if heard_at is not None:
            self.hosts.last_heard[slots] = heard_at
        self.series.hear(slots, samples.features, samples.values)
        arrivals = Arrivals(slots, samples.times, samples.features, samples.values)
        for group, which in self._by_group(slots):
            batch = arrivals if len(which) == len(slots) else arrivals.pick(which)
            present = ~np.isnan(batch.values[0])
            if not present.all():
                present = ~np.isnan(batch.values).all(axis=0)
            group.note_features(
                (batch.features[index] for index in np.flatnonzero(present).tolist()), float(batch.times.max())
            )
            group.inbox.append(batch)

    def advance(self, now: float, alerting: bool = True) -> Iterator[Results]:
        """Closes every interval that has ended by `now`, group by group. Consume it whole.

        While a block's verdicts are in hand, its group's `band` and `explain` speak of that block's end.
        Without `alerting`, as for history, no flag changes and no host falls silent or is forgotten.
        """
        interval = self.config.interval
        until = int(tick_of(now, interval)) * interval
        for group in list(self.groups.values()):
            if due := self._take_due(group, until):
                yield from self._run(group, due, alerting)
            lifecycle.review(group, self.hosts, until, alerting)
            if not group.members.size:
                del self.groups[group.name]
        self.closed_until = max(until, self.closed_until or until)
        self._tidy()

    def take_events(self) -> list[Event]:
        events = self._events[:]
        self._events.clear()
        return events

    def reconfigure(self, config: Config) -> None:
        self.config = config
        for name, group in self.groups.items():
            group.configure(config.detection_for(name))
        self._tidy()

    def resume(self, now: float, score_waiting: bool = False) -> None:
        """After a stop, a pause or a step of the clock: goes on from `now`, and gives hosts time to be heard again."""
        hosts, interval = self.hosts, self.config.interval
        boundary = int(tick_of(now, interval)) * interval
        if not score_waiting:
            self.closed_until = boundary
        for times in (hosts.first_seen, hosts.last_seen, hosts.last_heard, hosts.alert_since):
            times[np.isfinite(times) & (times > now)] = boundary - interval
        for group in self.groups.values():
            slots = group.members.slots[hosts.status[group.members.slots] != Status.SILENT]
            grace = now + lifecycle.silence_limit(group.settings)
            longest = max(grace, now + group.settings.reboot_grace)
            hosts.excused_until[slots] = np.clip(hosts.excused_until[slots], grace, longest)

    def excuse(self, names: Iterable[str], until: float) -> None:
        """These hosts do not fall silent before `until`, which replaces an earlier excuse."""
        slots = self._slots(names)
        self.hosts.excused_until[slots[self.hosts.status[slots] != Status.SILENT]] = until

    def discard_scores(self, names: Iterable[str]) -> None:
        """These hosts have no score until their next sample. What is learnt stays."""
        hosts, slots = self.hosts, self._slots(names)
        hosts.score[slots] = hosts.log_p[slots] = hosts.log_epsilon[slots] = np.nan
        hosts.status[slots[hosts.status[slots] == Status.NORMAL]] = Status.LEARNING

    def accept(self, names: Iterable[str], now: float) -> None:
        """Takes these hosts' present behaviour as normal, and closes their alerts."""
        slots = self._slots(names)
        for group, which in self._by_group(slots):
            group.accept(slots[which], "accepted", now)
            lifecycle.update_status(group, self.hosts, now)

    def forget(self, names: Iterable[str], now: float) -> None:
        slots = self._slots(names)
        for group, which in self._by_group(slots):
            lifecycle.forget(group, self.hosts, slots[which], now)
        self._tidy()

    def set_maintenance(self, windows: Sequence[Maintenance], now: float) -> None:
        """Replaces all windows. A covered host neither alerts nor is learnt from, and its open alert closes."""
        self._maintenance = windows
        self.hosts.maintenance_until[self.hosts.maintenance_until > now] = now
        for group in self.groups.values():
            self._cover(group, group.members.slots)
            slots = group.members.slots
            group.close(slots[self.hosts.maintenance_until[slots] > now], "maintenance", now)
            lifecycle.update_status(group, self.hosts, now)

    def explain(self, slots: Ints, most: int | None = None) -> dict[int, list[Reason]]:
        """By slot, the `most` features that contribute most to the host's score, the leading one first."""
        reasons: dict[int, list[Reason]] = {}
        for group, which in self._by_group(slots):
            reasons.update(zip(slots[which].tolist(), group.explain(self.hosts.row[slots[which]], most), strict=True))
        return reasons

    @property
    def shared(self) -> list[SharedIncident]:
        hosts = self.hosts
        return [
            SharedIncident(group.incidents.number, name, since, slots, bool(hosts.critical[slots].any()))
            for name, group in self.groups.items()
            if (since := group.incidents.event_since) is not None
            for slots in [group.slots[hosts.folded[group.slots]]]
        ]

    def describe(self, host: str, labels: Mapping[str, str]) -> None:
        """These models take a host's whole group for its peers, so they need no labels."""

    def peers(self, slot: int) -> Peers:
        return Peers("group" if self.groups[self.hosts.groups[slot]].members.size > 1 else "none", [])

    def expected(self, ids: Ints) -> Expected:
        found, slots = np.full((4, len(ids)), np.nan), self.series.slot[ids]
        for group, which in self._by_group(slots):
            numbers = self.series.numbers(group.schema.definitions)
            places = np.full(len(self.series.names), -1)
            places[numbers] = np.arange(len(numbers))
            which = which[places[self.series.name[ids[which]]] >= 0]
            features = places[self.series.name[ids[which]]]
            rows, columns = np.unique(self.hosts.row[slots[which]], return_inverse=True)
            found[:, which] = [*np.stack(group.band(rows))[:, features, columns], group.peers()[features]]
        return Expected(*found)

    def open_alerts(self) -> State:
        """Small enough to be saved at each change, where a snapshot may be minutes old."""
        hosts = self.hosts
        flagged = np.flatnonzero(hosts.alert)
        return {
            "hosts": [hosts.names[slot] for slot in flagged.tolist()],
            "since": hosts.alert_since[flagged],
            "critical": hosts.critical[flagged],
            "score": hosts.score[flagged],
            "events": {shared.group: shared.since for shared in self.shared},
        }

    def restore_alerts(self, state: State) -> None:
        hosts = self.hosts
        slots = np.array([hosts.slots.get(name, -1) for name in state["hosts"]], np.intp)
        slots, known = slots[slots >= 0], slots >= 0
        hosts.alert[:], hosts.critical[:], hosts.alert_since[:] = False, False, np.nan
        hosts.alert[slots] = True
        for column, key in ((hosts.alert_since, "since"), (hosts.critical, "critical"), (hosts.score, "score")):
            column[slots] = state[key][known]
        hosts.status[hosts.status == Status.ANOMALOUS] = Status.NORMAL
        hosts.status[slots[hosts.status[slots] != Status.SILENT]] = Status.ANOMALOUS
        for name, group in self.groups.items():
            group.incidents.event_since = state["events"].get(name)
            group.incidents.fold(group.slots, None)

    def adopt(self, other: "Engine", groups: Iterable[str], features: Iterable[str] = ()) -> None:
        """Takes over what `other` has learnt of these groups' hosts and of these features, and uses it up."""
        groups = self.groups if set(features) else groups  # these models learn a group's features as one table
        if not (warmed := set(groups) & self.groups.keys() & other.groups.keys()):
            return
        # The two engines must agree on the members. A sample without features moves a host, or adds an empty one.
        names = sorted(name for name, slot in self.hosts.slots.items() if self.hosts.groups[slot] in warmed)
        now = max(self.closed_until or 0, other.closed_until or 0)
        other.reconfigure(self.config)
        other.forget(other.hosts.slots.keys() - names, now)
        places, count = [self.hosts.groups[self.hosts.slots[name]] for name in names], len(names)
        other.add(Samples(names, places, [], np.arange(count), np.full(count, now), np.empty((count, 0))))
        for name in warmed:
            group, learnt = self.groups[name], other.groups[name]
            theirs = learnt.members.slots.tolist()
            slots = [self.hosts.slots[other.hosts.names[slot]] for slot in theirs]
            learnt.members.slots[:], self.hosts.row[slots] = slots, np.arange(len(slots))
            first_seen = np.minimum(self.hosts.first_seen[slots], other.hosts.first_seen[theirs])
            self.hosts.first_seen[slots], reported = first_seen, group.reported_at
            event = {"event_since": group.incidents.event_since, "event_number": group.incidents.number}
            group.restore(learnt.state() | event)
            group.reported_at |= reported
            group.configure(group.settings)

    def state(self) -> State:
        """All that is learnt. The arrays are the engine's own, not copies; samples that wait are in it."""
        waiting = (batch for group in self.groups.values() for batch in group.inbox)
        groups = [{"name": name, **group.state()} for name, group in self.groups.items()]
        return {
            "closed_until": self.closed_until,
            "hosts": self.hosts.snapshot(),
            "series": self.series.snapshot(),
            "waiting": {str(index): batch._asdict() for index, batch in enumerate(waiting)},
            "groups": {str(index): group for index, group in enumerate(groups)},
        }

    @classmethod
    def restore(cls, config: Config, state: State) -> "Engine":
        """Takes over the arrays of `state`, which may have been saved under another config."""
        engine = cls(config)
        engine.closed_until = state["closed_until"] if any(state["hosts"]["names"]) else None
        engine.hosts.load(state["hosts"])
        for saved in state["groups"].values():
            name = saved["name"]
            settings = structs.replace(config.detection_for(name), model=saved["model_name"])
            engine.groups[name] = PeerGroup(name, saved["number"], settings, engine.hosts, engine._events)
            engine.groups[name].restore(saved)
            engine.groups[name].incidents.fold(engine.groups[name].slots, None)
        engine.reconfigure(config)
        engine.series.load(state.get("series"))
        engine.series.tidy()
        for batch in state["waiting"].values():
            slots, index = np.unique(batch["slots"], return_inverse=True)
            names, groups = ([column[slot] for slot in slots] for column in (engine.hosts.names, engine.hosts.groups))
            engine.add(Samples(names, groups, batch["features"], index, batch["times"], batch["values"]))
        return engine

    def _tidy(self) -> None:
        if (layout := (self.hosts.version, [group.schema for group in self.groups.values()])) != self._tidied:
            self._tidied = layout
            self.series.tidy()

    def _results(self, group: PeerGroup, block: Verdicts) -> Results:
        names = self.series.numbers(group.schema.definitions)
        leading = np.where(np.isnan(block.score), -1, names[block.leading])
        judged = block.seen, block.log_p, block.log_epsilon, block.score, block.alert, block.critical, leading
        return Results(block.times, block.slots, *judged, block.incident, *self.series.take(group, block.values))

    def _slots(self, names: Iterable[str]) -> Ints:
        return np.array(sorted({self.hosts.slots[name] for name in names if name in self.hosts.slots}), np.intp)

    def _by_group(self, slots: Ints) -> list[tuple[PeerGroup, Ints]]:
        """Each group among `slots`, with the positions of its hosts."""
        return [
            (self.groups[self.hosts.groups[slots[which[0]]]], which) for which in _split(self.hosts.group_number[slots])
        ]

    def _admit(self, samples: Samples) -> Ints:
        """The slot of each of `samples.hosts`, after adding the new ones and moving those that changed group."""
        hosts, count = self.hosts, len(samples.hosts)
        if samples.hosts == hosts.names and samples.groups == hosts.groups:  # as from a source with a fixed roster
            return np.arange(count)
        used = np.zeros(count, np.bool_)
        used[samples.host_index] = True
        slots = np.fromiter(map(hosts.slots.get, samples.hosts, repeat(-1)), np.intp, count)
        if new := np.flatnonzero(used & (slots < 0)).tolist():
            hosts.add(list(dict.fromkeys(samples.hosts[index] for index in new)))
            slots[new] = [hosts.slots[samples.hosts[index]] for index in new]
        current = list(map(hosts.groups.__getitem__, slots.tolist()))
        if current != samples.groups:
            wanted = {int(slots[index]): samples.groups[index] for index in np.flatnonzero(used).tolist()}
            moves: dict[tuple[str, str], list[int]] = {}
            for slot, name in wanted.items():
                if hosts.groups[slot] != name:
                    moves.setdefault((hosts.groups[slot], name), []).append(slot)
            for (previous, name), movers in moves.items():
                self._group(name).join(np.array(movers), self.groups.get(previous))
                self._cover(self.groups[name], np.array(movers))
        return slots

    def _group(self, name: str) -> PeerGroup:
        if name not in self.groups:
            number = max((group.number for group in self.groups.values()), default=-1) + 1
            self.groups[name] = PeerGroup(name, number, self.config.detection_for(name), self.hosts, self._events)
        return self.groups[name]

    def _cover(self, group: PeerGroup, slots: Ints) -> None:
        for window in self._maintenance:
            if window.group in (None, group.name):
                covered = self._matching(window.hosts, group, slots)
                self.hosts.maintenance_until[covered] = np.maximum(self.hosts.maintenance_until[covered], window.until)

    def _matching(self, pattern: str, group: PeerGroup, slots: Ints) -> list[int]:
        if glob.has_magic(pattern):
            matches = re.compile(fnmatch.translate(pattern)).match
            return [slot for slot in slots.tolist() if matches(self.hosts.names[slot])]
        slot = self.hosts.slots.get(pattern)
        return [slot] if slot is not None and self.hosts.groups[slot] == group.name else []

    def _take_due(self, group: PeerGroup, until: float) -> list[Arrivals]:
        due: list[Arrivals] = []
        batches, group.inbox = group.inbox, []
        for batch in batches:
            ended = batch.times < until - 1e-5
            if ended.all():
                due.append(batch)
                continue
            group.inbox.append(batch.pick(np.flatnonzero(~ended)))
            if ended.any():
                due.append(batch.pick(np.flatnonzero(ended)))
        return due

    def _run(self, group: PeerGroup, due: list[Arrivals], alerting: bool) -> Iterator[Results]:
        hosts, interval = self.hosts, self.config.interval
        samples = average(due, group.schema.columns, hosts.row, interval)
        start = samples.ticks[0] if self.closed_until is None else int(tick_of(self.closed_until, interval))
        if len((late := samples.between(-np.inf, start)).ticks):
            lifecycle.hear(group, hosts, late)
            group.learn_late(late)
        while len((samples := samples.between(start, np.inf)).ticks):
            first = int(samples.ticks[0])
            if alerting:
                lifecycle.expire_before(group, hosts, first * interval, samples)
            start = self._block_end(group, first, alerting)
            block: Averages = samples.between(first, start)
            lifecycle.hear(group, hosts, block)
            if group.schema.features:
                yield self._results(group, group.step(block, alerting))

    def _block_end(self, group: PeerGroup, first: int, alerting: bool) -> int:
        interval = self.config.interval
        end = group.model.horizon(first * interval)
        if alerting:
            end = min(end, lifecycle.next_deadline(group, self.hosts, first * interval))
        longest = _BLOCK_VALUES // max(group.members.size * group.members.width, 1)
        return max(first + 1, min(first + longest, -int(tick_of(-end, interval))))


def _split(numbers: Ints) -> list[Ints]:
    """The positions of each distinct number."""
    if not len(numbers):
        return []
    if numbers.min() == numbers.max():
        return [np.arange(len(numbers))]
    order = np.argsort(numbers, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1)
