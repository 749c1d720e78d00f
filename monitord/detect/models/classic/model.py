"""The classic models as the engine sees them: lays each group's series out as a table for its density."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from monitord.detect.arrays import Floats, Ints, State, spans, split_by
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.groups import Groups
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.series import Series
from monitord.detect.state.table import Table
from monitord.detect.transforms import backward, forward

if TYPE_CHECKING:
    from monitord.detect.models.classic.group import GroupDensity


class ClassicModel:
    def __init__(self, hosts: Hosts, groups: Groups, series: Series) -> None:
        self._hosts, self._groups, self._series = hosts, groups, series
        # The shift is from the group's mean to an accepted new normal.
        self.by_series = Table({"accepted_shift": (np.float64, 0)})
        self.by_host = Table({"outside": (np.bool_, False)})
        self.densities: dict[str, GroupDensity] = {}
        self._columns: dict[str, Ints] = {}  # for each group, the column of each series' name, or -1
        self._arranged_for: object = None

    def step(self, block: Block, scores: Scores, late: bool) -> None:
        for name, density, hosts in self._by_group(block.slots):
            places = spans(block.starts[hosts], block.starts[hosts + 1])
            ids, values = self._laid_out(name, block.slots[hosts], block.values[:, places])
            values[~block.in_service[:, hosts]] = np.nan
            if late:
                density.learn_late(self._shifted(density, values, ids)[block.in_service[:, hosts]])
            else:
                self._score(density, block, hosts, values, ids, scores)

    def accept(self, slots: Ints) -> None:
        for name, density, hosts in self._by_group(slots):
            ids, values = self._latest(name, slots[hosts])
            self.by_series.rows["accepted_shift"][ids[ids >= 0]] = np.nan_to_num(values[0] - density.mean)[ids >= 0]

    def describe(self, slots: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
        """By group: these hosts' series, their parts of the score, and [4, n] usual, low, high and peers' value."""
        for name, density, hosts in self._by_group(slots):
            ids, values = self._latest(name, slots[hosts])
            shifted = self._shifted(density, values, ids)[0]
            usual = density.mean + np.nan_to_num(values[0] - shifted)
            others = (column[~np.isnan(column)] for column in self._latest(name, self._groups[name].slots)[1][0].T)
            peers = np.broadcast_to(
                [np.median(column) if len(column) > 1 else np.nan for column in others], usual.shape
            )
            found = np.stack([usual, usual - density.reach, usual + density.reach, peers])
            for column, feature in enumerate(density.features):
                found[..., column] = backward(feature, found[..., column])
            yield (
                ids[ids >= 0],
                np.maximum(density.judge(density.damped(shifted, self._series.sensitivity[ids])).fit.parts, 0)[
                    ids >= 0
                ],
                found[:, ids >= 0],
            )

    def state(self) -> State:
        tables = {"series": self.by_series.state(), "hosts": self.by_host.state()}
        groups = ({"name": name, **density.state()} for name, density in self.densities.items())
        return tables | {"groups": {str(index): group for index, group in enumerate(groups)}}

    def restore(self, state: State) -> None:
        self.by_series.restore(state["series"])
        self.by_host.restore(state["hosts"])
        for saved in state["groups"].values():
            self.densities[saved["name"]] = _new_density(saved["model"])
            self.densities[saved["name"]].restore(saved)

    def adopt(self, other: "ClassicModel", groups: set[str]) -> None:
        """A density is taken whole, so only where it knows all the features that this one does."""
        for name in groups & other.densities.keys():
            if (
                name not in self.densities
                or other.densities[name].definitions.keys() >= self.densities[name].definitions.keys()
            ):
                self.densities[name] = other.densities[name]
        self.rearrange()

    def rearrange(self) -> None:
        self._arranged_for = None

    def _score(
        self, density: "GroupDensity", block: Block, hosts: Ints, values: Floats, ids: Ints, scores: Scores
    ) -> None:
        from monitord.detect.models.classic.group import Rows

        table, slots, first = self.by_host.rows, block.slots[hosts], 0
        outside, seen = table["outside"][slots], np.asarray(~np.isnan(values).all(axis=2))
        while len(sampled := first + np.flatnonzero(seen[first:].any(axis=1))):
            start = int(sampled[0])
            first = max(int(np.searchsorted(block.times, density.begin(block.times[start]))), start + 1)
            part = slice(start, first)
            rows = Rows(
                block.times[part], self._shifted(density, values[part], ids), seen[part], block.seconds[part, hosts]
            )
            (fit, score, log_epsilon), (steps, own) = (
                density.step(rows, outside, self._series.sensitivity[ids]),
                np.nonzero(seen[part]),
            )
            cells = steps + part.start, hosts[own]
            scores.log_p[cells], scores.log_epsilon[cells], scores.score[cells] = fit.log_p, log_epsilon, score
            scores.leading[cells] = np.where(np.isnan(score), -1, ids[own, fit.parts.argmax(axis=1)])
        table["outside"][slots] = outside
        size = self._groups.table.rows["size"][self._hosts.group_number[slots[0]]]
        scores.urgency[:, hosts] = scores.score[:, hosts] / (2 + np.log10(size) / 2)

    def _by_group(self, slots: Ints) -> Iterator[tuple[str, "GroupDensity", Ints]]:
        """Each classic group among `slots` that has features, with its hosts' positions."""
        numbers, adaptive = self._hosts.group_number[slots], self._groups.table.rows["adaptive"]
        if adaptive.all() and not self.densities:
            return
        self._arrange()
        classic = np.flatnonzero(~adaptive[numbers])
        for number, places in split_by(numbers[classic]):
            if (density := self.densities[name := self._groups.by_number[number].name]).features:
                yield name, density, classic[places]

    def _arrange(self) -> None:
        """Gives each density the features that its group's hosts have now, in order of name."""
        series = self._series
        if self._arranged_for == (current := (series.version, self._hosts.version)):
            return
        self._arranged_for, before, self.densities, self._columns = current, self.densities, {}, {}
        for name, group in self._groups.items():
            if (model := group.settings.model) != "adaptive":
                ids = series.of_all(group.slots)
                firsts = ids[np.unique(series.name[ids], return_index=True)[1]].tolist()
                firsts = sorted(
                    (id for id in firsts if series.feature(id).modelled), key=lambda id: series.feature(id).name
                )
                self.densities[name] = (
                    before[name] if name in before and before[name].model == model else _new_density(model)
                )
                self.densities[name].configure(group.settings, [series.feature(id) for id in firsts])
                self._columns[name] = np.full(len(series.names), -1)
                self._columns[name][series.name[firsts]] = np.arange(len(firsts))

    def _latest(self, name: str, slots: Ints) -> tuple[Ints, Floats]:
        return self._laid_out(name, slots, self._series.latest[self._series.of_all(slots)][None])

    def _laid_out(self, name: str, slots: Ints, values: Floats) -> tuple[Ints, Floats]:
        """From the hosts' series [T, S] to their ids [H, F], -1 where there is none, and modelled values [T, H, F]."""
        series, features = self._series, self.densities[name].features
        own = series.of_all(slots)
        hosts = np.repeat(np.arange(len(slots)), series.starts[slots + 1] - series.starts[slots])
        columns = self._columns[name][series.name[own]]
        ids, table, on = (
            np.full((len(slots), len(features)), -1),
            np.full((len(values), len(slots), len(features)), np.nan),
            columns >= 0,
        )
        ids[hosts[on], columns[on]], table[:, hosts[on], columns[on]] = own[on], values[:, on]
        for column, feature in enumerate(features):
            table[..., column] = forward(feature, table[..., column])
        return ids, table

    def _shifted(self, density: "GroupDensity", values: Floats, ids: Ints) -> Floats:
        """Less an accepted shift, wherever that brings a value nearer to the mean."""
        shift, offset = self.by_series.rows["accepted_shift"][ids], values - density.mean
        return np.where(np.abs(offset - shift) < np.abs(offset), values - shift, values)


def _new_density(model: str) -> "GroupDensity":
    from monitord.detect.models.classic.group import GroupDensity  # needs scipy, which a default daemon need not hold

    return GroupDensity(model)
