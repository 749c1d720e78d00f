"""The adaptive model as the engine sees it: its tables, when it looks for peers, and what it expects of a series."""

import zlib
from collections.abc import Iterable
from typing import cast, get_args

import numpy as np

from monitord.detect import peers as search
from monitord.detect.arrays import Bools, Floats, Ints, State, split_by
from monitord.detect.models.adaptive import budget, expectation, step
from monitord.detect.models.adaptive.bands import PUBLISHED, Index
from monitord.detect.models.adaptive.density import RESIDUALS, log_peak
from monitord.detect.models.adaptive.levels import READY_AGE, TRAITS
from monitord.detect.models.adaptive.records import HOST, SERIES
from monitord.detect.models.adaptive.tuning import Tuning
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.series import Series
from monitord.detect.state.table import Table
from monitord.detect.transforms import backward, forward, smallest_step
from monitord.detect.views import Peer, Peers
from monitord.durations import DAY, HOUR, MINUTE
from monitord.features import SIZES, Feature, Harm

_NEW_FOR = 2 * MINUTE  # a host's peers may still be arriving, so it keeps looking for them by name
_FEWEST_SEARCHES = 64  # in a group and hour; a large group takes a day over all its hosts


class AdaptiveModel:
    def __init__(self, hosts: Hosts, groups: Groups, series: Series, tuning: Tuning) -> None:
        self._hosts, self._groups, self._series, self._tuning = hosts, groups, series, tuning
        self.by_series, self.published, self.by_host = Table(SERIES), Table(PUBLISHED), Table(HOST)
        # The kernels get the constants as a record, which is passed by its address.
        self._constants = cast(Tuning, np.array([tuning], [(name, np.float64) for name in tuning._fields])[0])
        self._peaks = RESIDUALS * np.array([log_peak(tuning.tail), log_peak(tuning.unscaled_tail)])
        self._reviewed_hour = -1
        self._curved: list[tuple[Feature, Ints]] = []  # the series with a transform that the kernels do not know
        self._curved_version: object = None

    @property
    def peer_slots(self) -> Ints:
        """[slots, `MOST`]; -1 is none."""
        return self.by_host.rows["peers"]["slots"]

    @property
    def described(self) -> Bools:
        """By slot."""
        return np.asarray(self.by_host.rows["peers"]["traits"][:, 0] > 0)

    def describe(self, slot: int, labels: Iterable[tuple[str, str]]) -> None:
        found, name = self.by_host.rows["peers"][slot], self._hosts.names[slot]
        found["traits"], found["name"] = search.traits_of(name, labels), zlib.crc32(name.encode(errors="replace"))

    def leave(self, slots: Ints) -> None:
        search.forget(self.by_host.rows["peers"], slots)

    def adopt(self, slots: Ints, other: "AdaptiveModel", their_slots: Ints) -> None:
        """Slots and ids mean nothing here, so these hosts look for peers anew."""
        rows, found = self.by_host.rows, self.by_host.rows["peers"][slots]
        rows[slots], found["search_at_age"] = other.by_host.rows[their_slots], 0
        rows["peers"][slots], rows["leading"][slots] = found, -1
        self._reviewed_hour = -1

    def configure(self, ids: Ints) -> None:
        """Takes these series' traits from their features, and their groups' choice of model."""
        if len(ids):
            rows, series = self.by_series.rows, self._series
            for name, column in zip(TRAITS, series.per_series(ids, _traits).T, strict=True):
                rows[name][ids] = column
            rows["sensitivity"][ids] = series.sensitivity[ids]
            rows["active"][ids] &= self._groups.table.rows["adaptive"][self._hosts.group_number[series.slot[ids]]]
            self._curved_version = None

    def horizon(self, start: float, interval: float) -> float:
        """The time before which a block that begins at `start` must end, since peers are found between blocks."""
        arrivals = self._hosts.first_seen
        return min(
            (start // HOUR + 1) * HOUR, arrivals.min(where=arrivals > start - _NEW_FOR - interval, initial=np.inf)
        )

    def step(self, block: Block, scores: Scores, late: bool) -> None:
        now, hour = float(block.times[0]), int(block.times[0] // HOUR)
        if late or hour != self._reviewed_hour:
            self._reviewed_hour = self._reviewed_hour if late else hour
            budget.review(self._groups.table.rows, self._tuning)
            self._find_peers(block.slots if late else np.arange(self._hosts.size), now)
        self._find_peers_by_name(
            block.slots[self._hosts.first_seen[block.slots] > now - _NEW_FOR - block.seconds.max()], now
        )
        series, numbers = self._series, self._hosts.group_number[block.slots]
        tables = self.by_series.rows, self.published.rows, self.by_host.rows, self._groups.table.rows
        index, block = Index(series.starts, series.keys, series.ids), block._replace(values=self._values(block))
        step.run(*tables, numbers, index, block, self._peaks, scores, self._constants)

    def accept(self, slots: Ints, now: float) -> None:
        for slot in slots.tolist():
            ids = self._series.ids[self._series.starts[slot] : self._series.starts[slot + 1]]
            step.accept(self.by_series.rows, self.by_host.rows, slot, ids, float(now), self._constants)
        self.by_host.rows["flag"]["on"][slots] = False

    def keep_alerts(self) -> None:
        """An alert that is newer than what was restored goes on, and is not replaced at the host's next sample."""
        rows = self.by_host.rows
        unknown = self._hosts.alert & ~rows["flag"]["on"]
        rows["flag"]["on"][unknown], rows["peak"][unknown] = True, np.inf

    def relearn(self, slots: Ints) -> None:
        """These hosts keep only their names and labels."""
        self.leave(slots)
        described = self.by_host.rows["peers"][slots]
        self.by_host.clear(slots)
        self.by_host.rows["peers"][slots] = described

    def contributions(self, ids: Ints) -> Floats:
        rows, flagged = self.by_series.rows, self.by_host.rows["flag"]["on"][self._series.slot[ids]]
        return np.where(flagged, rows["blame"][ids], rows["own"][ids] + rows["unlike"][ids] + rows["joint"][ids])

    def leading(self, slots: Ints) -> Ints:
        """The series that lead those of these hosts that are in an episode."""
        hosts = self.by_host.rows[slots]
        return np.asarray(hosts["leading"][hosts["flag"]["on"]])

    def expected(self, ids: Ints) -> Floats:
        """[4, n]: the usual, low, high and peers' value, on the scale of each one's transform."""
        found = np.full((4, len(ids)), np.nan)
        times = self.by_host.rows["sampled_at"][self._series.slot[ids]]
        expectation.fill(self.by_series.rows, ids, times, found, self._constants)
        for feature, curved in self._curved_series():
            if (which := np.isin(ids, curved)).any():
                found[:, which] = backward(feature, found[:, which])
        return found

    def peers(self, slot: int) -> Peers:
        found = self.by_host.rows["peers"][slot]
        if found["basis"] == search.NONE or (found["basis"] == search.BY_NAME and not found["alike"]):
            return Peers("none", [])
        pairs = zip(found["slots"].tolist(), found["likeness"].tolist(), strict=True)
        hosts = [Peer(self._hosts.names[peer], likeness) for peer, likeness in pairs if peer >= 0]
        hosts.sort(key=lambda peer: -peer.likeness)
        return Peers("name" if found["basis"] == search.BY_NAME else "behaviour", hosts)

    def state(self) -> State:
        tables = {"series": self.by_series, "published": self.published, "hosts": self.by_host}
        return {name: table.state() for name, table in tables.items()} | {"reviewed_hour": self._reviewed_hour}

    def restore(self, state: State) -> None:
        self.by_series.restore(state["series"])
        self.published.restore(state["published"])
        self.by_host.restore(state["hosts"])
        self._reviewed_hour = state["reviewed_hour"]

    def _find_peers(self, slots: Ints, now: float) -> None:
        """Each time that a host's age has doubled, and then daily. A sick host keeps the peers that it has."""
        hosts, groups = self.by_host.rows, self._hosts.group_number
        found, age = hosts["peers"], hosts["age"]
        overdue = age[slots] - found["search_at_age"][slots]
        keeps = hosts["flag"]["on"][slots] & (found["basis"][slots] != search.NONE)
        due = slots[(age[slots] > 0) & (overdue >= 0) & ~keeps]
        if not len(due):
            return
        due = due[np.lexsort((found["name"][due], found["search_at_age"][due] - age[due], groups[due]))]
        rank = np.arange(len(due)) - np.searchsorted(groups[due], groups[due])
        due = due[rank < np.maximum(self._groups.table.rows["size"][groups[due]] * HOUR / DAY, _FEWEST_SEARCHES)]
        found["search_at_age"][due] = age[due] + np.minimum(age[due], DAY)
        named = (age[due] < DAY) & (found["basis"][due] == search.BY_NAME) & found["alike"][due]
        self._find_peers_by_name(due[named | (age[due] < READY_AGE)], now)
        if len(grown := due[~named & (age[due] >= READY_AGE)]):
            series, floors = self._series, expectation.floors(self.by_series.rows, self._constants)
            profiles = search.Profiles(
                series.starts, series.keys, series.ids, self.by_series.rows["schedule"]["profile"], floors
            )
            candidates = np.flatnonzero((age >= READY_AGE) & np.isin(groups, groups[grown]))
            search.by_behaviour(found, groups.astype(np.int64), candidates, grown, profiles)

    def _find_peers_by_name(self, slots: Ints, now: float) -> None:
        if len(slots):
            groups, series, ids = self._hosts.group_number, self._series, self._series.of_all(slots)
            for index, name in enumerate(SIZES):
                own = ids[series.name[ids] == series.find(name)]
                self.by_host.rows["peers"]["size"][series.slot[own], index] = search.size_class(series.latest[own])
            known = self._hosts.first_seen < now + self._groups.by_number[groups[slots[0]]].settings.interval
            candidates = np.flatnonzero(known & np.isin(groups, groups[slots]))
            search.by_name(self.by_host.rows["peers"], groups.astype(np.int64), candidates, slots[known[slots]])

    def _values(self, block: Block) -> Floats:
        """The kernels take logarithms themselves. Other transforms are rare, and are applied here."""
        if not (curved := self._curved_series()):
            return block.values
        values, rows = block.values.copy(), self.by_series.rows
        for feature, ids in curved:
            columns = np.flatnonzero(np.isin(block.series, ids))
            values[:, columns] = forward(feature, values[:, columns])
            rows["min_deviation"][ids] = smallest_step(feature, rows["mean"][ids].astype(np.float64))
        return values

    def _curved_series(self) -> list[tuple[Feature, Ints]]:
        series = self._series
        if self._curved_version != series.version:
            kinds = [kind for kind, feature in enumerate(series.kinds) if feature.transform not in ("none", "log")]
            ids = np.flatnonzero(np.isin(series.kind, kinds)) if kinds else np.empty(0, np.intp)
            self._curved = [(series.kinds[kind], ids[places]) for kind, places in split_by(series.kind[ids])]
            self._curved_version = series.version
        return self._curved


def _traits(feature: Feature) -> tuple[float, ...]:
    """In the order of `TRAITS`."""
    logged, ignored_side = feature.transform == "log", {"up": 1, "down": 0, "both": -1}[feature.direction]
    duration = logged and feature.unit == "seconds" and feature.harm == "symptom"
    harm, unscaled = get_args(Harm).index(feature.harm), not (logged or feature.min_deviation)
    return feature.modelled, logged, unscaled, duration, ignored_side, harm, feature.offset, feature.min_deviation
