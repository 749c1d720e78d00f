"""Keeps the engine's tables and its models' in step as hosts and series come, move and go."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat

import numpy as np

from monitord.config.hosts import HostSettings
from monitord.config.root import Config
from monitord.detect.alerting import lifecycle
from monitord.detect.alerting.incidents import Incidents
from monitord.detect.arrays import Ints, State, split_by
from monitord.detect.limits.findings import Findings
from monitord.detect.models.adaptive.model import AdaptiveModel
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.models.classic.model import ClassicModel
from monitord.detect.ratios import with_ratios
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.inbox import Arrivals, Inbox
from monitord.detect.state.series import Series
from monitord.detect.state.table import Table
from monitord.detect.views import Maintenance
from monitord.features import Ratio
from monitord.samples import Samples
from monitord.series_names import split_series


class Fleet:
    def __init__(self, config: Config, tuning: Tuning) -> None:
        self.hosts = Hosts()
        self.groups = Groups(config, self.hosts)
        self.series = Series(self.hosts, self.groups)
        self.inbox = Inbox(self.hosts, self.series)
        self.incidents = Incidents(self.hosts, self.groups, self.series)
        self.adaptive = AdaptiveModel(self.hosts, self.groups, self.series, tuning)
        self.classic = ClassicModel(self.hosts, self.groups, self.series)
        self.findings = Findings(self.hosts, self.series)
        self.maintenance: Sequence[Maintenance] = ()
        self._by_series = (
            self.adaptive.by_series,
            self.adaptive.published,
            self.classic.by_series,
            self.findings.by_series,
        )
        self._by_host = self.adaptive.by_host, self.classic.by_host, self.findings.by_host, self.incidents.flags
        self._ratios, self._rules = _ratios(config), config.hosts
        self._settings: dict[int, HostSettings] = {}  # by slot, for the hosts that rules give a sensitivity

    def add(self, samples: Samples, now: float) -> Ints:
        """Queues samples, and returns the slot of each."""
        slots = self._admit(samples, now)[samples.host_index]
        for ratios, batch in self._by_ratios(Arrivals(slots, samples.times, samples.features, samples.values)):
            features, values = with_ratios(ratios, batch.features, batch.values)
            self.queue(Arrivals(batch.slots, batch.times, features, values))
        return slots

    def queue(self, batch: Arrivals) -> None:
        batch = batch._replace(values=np.ascontiguousarray(batch.values, np.float64))
        self._start(self.series.add(batch.slots, batch.features, batch.values))
        self.inbox.waiting.append(batch)

    def configure(self, config: Config) -> None:
        was_adaptive, self._ratios = self.groups.table.rows["adaptive"].copy(), _ratios(config)
        self.groups.configure(config)
        if config.hosts != self._rules:
            self._take_rules(config)
        self._apply(*self.series.redefine())
        self._switch_model(
            np.flatnonzero((was_adaptive != self.groups.table.rows["adaptive"])[self.hosts.group_number])
        )
        self.adaptive.configure(self.series.ids)
        self.classic.rearrange()

    def describe(self, slot: int, labels: Mapping[str, str]) -> None:
        self.adaptive.describe(slot, labels.items())
        self._follow_rules(slot, labels)

    def relearn(self, slots: Ints) -> None:
        """All that the models know of these hosts goes."""
        self.adaptive.relearn(slots)
        self.classic.by_host.clear(slots)
        self._start(self.series.of_all(slots))
        rows = self.hosts.rows
        rows["scored"][slots], rows["log_p"][slots], rows["log_epsilon"][slots], rows["score"][slots] = (
            False,
            *[np.nan] * 3,
        )

    def remove(self, slots: Ints, now: float) -> None:
        self.incidents.close(slots, "forgotten", now)
        self.incidents.announce("removed", now, slots)
        self.adaptive.leave(slots)
        self.series.remove(self.series.of_all(slots))
        self.inbox.drop(slots)
        self.groups.leave(slots)
        self.hosts.release(slots)

    def drop_stale_series(self) -> None:
        """Those that their host has gone without for `forget_after`, by the time for which it has been observed."""
        series = self.series
        allowed = self.hosts.rows["observed"] - self.groups.setting("forget_series_after")
        series.remove(np.flatnonzero((series.rows["reported_at"] < allowed[series.slot]) & (series.slot >= 0)))
        series.drop_unused_names()

    def adopt(self, other: "Fleet", groups: set[str], features: set[str]) -> None:
        """Takes the series of `features` that both have, and what `other` has observed of `groups` for longer."""
        hosts = self.hosts
        names = [
            name
            for name, slot in hosts.slots.items()
            if (features or hosts.groups[slot] in groups) and name in other.hosts.slots
        ]
        ours, theirs = (np.array([fleet.hosts.slots[name] for name in names], np.intp) for fleet in (self, other))
        ids, owners = other.series.of_all(theirs), np.zeros(other.hosts.size, np.intp)
        owners[theirs] = ours
        in_groups = np.array([group in groups for group in hosts.groups], np.bool_)
        for number, places in split_by(other.series.name[ids]):
            name, slots = other.series.names[number], owners[other.series.slot[ids[places]]]
            whole = in_groups[slots]
            self._start(self.series.add(slots[whole], [name], np.zeros((whole.sum(), 1))))
            if len(own := np.flatnonzero(np.isin(self.series.name, self.series.number(name)))):
                by_slot = np.full(hosts.size, -1)
                by_slot[self.series.slot[own]] = own
                age, their_age = (fleet.adaptive.by_series.rows["age"] for fleet in (self, other))
                longer = whole & (their_age[ids[places]] > age[by_slot[slots]])
                first, their_first = (fleet.findings.by_series.rows["first_at"] for fleet in (self, other))
                longer |= whole & (their_first[ids[places]] < first[by_slot[slots]])
                taken = (by_slot[slots] >= 0) & (longer | (split_series(name)[0] in features))
                _copy(self._by_series, by_slot[slots[taken]], other._by_series, ids[places[taken]])
        older = other.hosts.rows["observed"][theirs] > self.hosts.rows["observed"][ours]
        self.adaptive.adopt(ours[older], other.adaptive, theirs[older])
        self.adaptive.configure(self.series.of_all(ours))
        self.hosts.rows["first_seen"][ours] = np.minimum(self.hosts.first_seen[ours], other.hosts.first_seen[theirs])
        self.classic.adopt(other.classic, set(self.groups) if features else groups)

    def state(self) -> State:
        return {
            "hosts": self.hosts.state(),
            "groups": self.groups.state(),
            "series": self.series.state(),
            "waiting": {str(index): batch._asdict() for index, batch in enumerate(self.inbox.waiting)},
            "alerts": self.incidents.open_alerts(),
            "flags": self.incidents.flags.state(),
            "adaptive": self.adaptive.state(),
            "classic": self.classic.state(),
            "findings": self.findings.state(),
        }

    def restore(self, state: State, config: Config) -> None:
        self.hosts.restore(state["hosts"])
        was_adaptive = self.groups.restore(state["groups"])
        redefined = self.series.load(state["series"])
        self.adaptive.restore(state["adaptive"])
        self.classic.restore(state["classic"])
        if "findings" in state:  # a migrated snapshot has none
            self.findings.restore(state["findings"])
        self._grow()
        for slot in np.flatnonzero(self.hosts.status.astype(bool) & ~self.adaptive.described).tolist():
            self.adaptive.describe(slot, ())
        self.incidents.restore_alerts(state["alerts"])
        self.incidents.flags.restore(state["flags"])
        for table in self._by_series:
            table.grow(self.series.size)
        if {table.size for table in self._by_series} != {self.series.size}:
            raise ValueError("a model has more series than the engine")
        self._apply(redefined[:0], redefined)
        self._switch_model(
            np.flatnonzero((was_adaptive != self.groups.table.rows["adaptive"])[self.hosts.group_number])
        )
        self._take_rules(config)
        self.configure(config)
        for saved in state["waiting"].values():
            self.queue(Arrivals(saved["slots"].astype(np.intp), saved["times"], saved["features"], saved["values"]))

    def _admit(self, samples: Samples, now: float) -> Ints:
        """The slot of each of `samples.hosts`, after adding the new ones and moving those that changed group."""
        hosts, count = self.hosts, len(samples.hosts)
        if samples.hosts == hosts.names and samples.groups == hosts.groups:  # as from a source with a fixed roster
            return np.arange(count)
        used = np.zeros(count, np.bool_)
        used[samples.host_index] = True
        slots = np.fromiter(map(hosts.slots.get, samples.hosts, repeat(-1)), np.intp, count)
        if new := np.flatnonzero(used & (slots < 0)).tolist():
            added = hosts.add(list(dict.fromkeys(samples.hosts[index] for index in new)))
            slots[new] = [hosts.slots[samples.hosts[index]] for index in new]
            self._grow()
            for table in self._by_host:
                table.clear(added)
            for slot in added.tolist():
                self._settings.pop(slot, None)
                self.describe(slot, {})
        if [hosts.groups[slot] for slot in slots[used].tolist()] != (
            wanted := np.array(samples.groups, object)[used].tolist()
        ):
            moves: dict[str, list[int]] = {}
            for slot, name in dict(zip(slots[used].tolist(), wanted, strict=True)).items():
                if hosts.groups[slot] != name:
                    moves.setdefault(name, []).append(slot)
            self._move(moves, now)
        return slots

    def _move(self, moves: dict[str, list[int]], now: float) -> None:
        """A host keeps its own past, but not its peers or its part in their incident."""
        slots = np.array([slot for movers in moves.values() for slot in movers], np.intp)
        known = slots[self.hosts.group_number[slots] >= 0]
        was_adaptive = self.groups.table.rows["adaptive"][self.hosts.group_number[known]]
        self.incidents.unfold(known, now)
        for name, movers in moves.items():
            self.groups.move(np.array(movers), name)
        lifecycle.cover(self.hosts, self.maintenance, slots)
        if len(known):
            self.adaptive.leave(known)
            self._apply(*self.series.redefine(self.series.of_all(known)))
            self._switch_model(
                known[was_adaptive != self.groups.table.rows["adaptive"][self.hosts.group_number[known]]]
            )
            self.adaptive.configure(self.series.of_all(known))

    def _take_rules(self, config: Config) -> None:
        """Those that match labels wait for `describe`."""
        self._rules, self._settings = config.hosts, {}
        self.hosts.rows["ephemeral"], self.series.rows["sensitivity"] = -1, 1
        for slot in self.hosts.slots.values():
            self._follow_rules(slot, {})

    def _follow_rules(self, slot: int, labels: Mapping[str, str]) -> None:
        settings = self._rules.settings(self.hosts.names[slot], labels)
        self.hosts.rows["ephemeral"][slot] = -1 if settings.ephemeral is None else settings.ephemeral
        if settings.sensitivities or slot in self._settings:
            self._settings[slot] = settings
            self._set_sensitivity(ids := self.series.of_all(np.array([slot])))
            self.adaptive.configure(ids)

    def _set_sensitivity(self, ids: Ints) -> None:
        series = self.series
        pairs = zip(series.slot[ids].tolist(), series.name[ids].tolist(), strict=True)
        series.rows["sensitivity"][ids] = [self._settings[slot].sensitivity(series.names[name]) for slot, name in pairs]

    def _grow(self) -> None:
        self.series.make_room()
        for table in self._by_host:
            table.grow(self.hosts.size)

    def _start(self, ids: Ints) -> None:
        if len(ids):
            for table in self._by_series:
                old = table.size
                table.grow(self.series.size)
                table.clear(ids[ids < old])
            if self._settings:
                self._set_sensitivity(ids[np.isin(self.series.slot[ids], list(self._settings))])
            self.adaptive.configure(ids)

    def _apply(self, off: Ints, redefined: Ints) -> None:
        self.series.remove(off)
        self.series.renew(redefined)
        self._start(redefined)

    def _switch_model(self, slots: Ints) -> None:
        if len(slots := slots[self.hosts.group_number[slots] >= 0]):
            self.relearn(slots)

    def _by_ratios(self, batch: Arrivals) -> Iterator[tuple[dict[str, Ratio], Arrivals]]:
        if len(self._ratios) == 1:
            yield self._ratios[""], batch
            return
        for number, places in split_by(self.hosts.group_number[batch.slots]):
            yield self._ratios.get(self.groups.by_number[number].name, self._ratios[""]), batch.pick(places)


def _ratios(config: Config) -> dict[str, dict[str, Ratio]]:
    """The fleet's under "", and those of the groups that have others."""
    own = {name: config.detection_for(name).ratios() for name in ("", *config.groups)}
    return {name: ratios for name, ratios in own.items() if not name or ratios != own[""]}


def _copy(tables: Sequence[Table], rows: Ints, others: Sequence[Table], their_rows: Ints) -> None:
    for table, other in zip(tables, others, strict=True):
        table.rows[rows] = other.rows[their_rows]
