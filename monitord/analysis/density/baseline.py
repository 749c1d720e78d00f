"""A classic model fitted to rows of a table in one go: the daemon's features and densities, without its clock."""

from collections.abc import Iterator, Sequence

import numpy as np

from monitord.analysis.density.schema import Schema
from monitord.config.detection import Detection
from monitord.config.root import Config
from monitord.detect.arrays import Floats, Ints
from monitord.detect.models.classic.densities import DENSITIES, Fit
from monitord.errors import UserError
from monitord.features import Feature
from monitord.sources.files.table import Table

_CHUNK_VALUES = 1 << 16  # small enough to stay in the CPU's cache
_UNEXPLAINED = 0.002  # a feature is redundant when others leave less than this share of its variance


class GroupBaseline:
    def __init__(self, table: Table, settings: Detection, model: str, train: Ints) -> None:
        self.schema = Schema(settings, table.features)
        self.features, self.size = self.schema.features, len(train)
        if not self.features:
            raise UserError("the config switches off every feature of this table")
        self._columns = dict(zip(table.features, np.ascontiguousarray(table.values.T), strict=True))
        self.density = DENSITIES[model](len(self.features))
        for chunk in self._chunks(train):
            self.density.learn(self.modelled(chunk))
        self.floor = self.density.floor(self.features)

    def natural(self, rows: Ints) -> Floats:
        """[n, F] in the features' own units, derived ones included."""
        values = np.empty((len(self.schema.columns), len(rows)))
        for name, index in self.schema.columns.items():
            values[index] = self._columns[name].take(rows) if name in self._columns else np.nan
        return self.schema.complete(values.T)

    def modelled(self, rows: Ints) -> Floats:
        return self.schema.modelled(self.natural(rows).T).T

    def fit(self, rows: Ints) -> Fit:
        return self.density.fit(self.modelled(rows), self.floor)

    def log_p(self, rows: Ints) -> Floats:
        return np.concatenate([self.fit(chunk).log_p for chunk in self._chunks(rows)])

    def _chunks(self, rows: Ints) -> Iterator[Ints]:
        size = max(_CHUNK_VALUES // len(self.features), 16 * len(self.features))
        return (rows[start : start + size] for start in range(0, len(rows), size))


class Baseline:
    """One density for each peer group that has training rows."""

    def __init__(self, table: Table, config: Config, model: str, train: Ints) -> None:
        self.table, self.model = table, model
        self.groups = {
            name: GroupBaseline(table, config.detection_for(name), model, train[which])
            for name, which in by_group(table, train)
        }

    def log_p(self, rows: Ints) -> Floats:
        """NaN for a row with no value, or of a group with no density."""
        log_p = np.full(len(rows), np.nan)
        for name, which in by_group(self.table, rows):
            if name in self.groups:
                log_p[which] = self.groups[name].log_p(rows[which])
        return log_p


def by_group(table: Table, rows: Ints) -> list[tuple[str, Ints]]:
    """Each group among `rows`, with the positions of its own."""
    names = {name: number for number, name in enumerate(dict.fromkeys(table.groups))}
    if len(names) == 1 and len(rows):
        return [(table.groups[0], np.arange(len(rows)))]
    numbers = np.array([names[name] for name in table.groups])[table.host_index[rows]]
    pieces = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers, minlength=len(names))))
    return [(name, which) for name, which in zip(names, pieces, strict=False) if len(which)]


def sample(rows: Ints, most: int) -> Ints:
    """At random but always the same, since a stride could fall in step with the hosts or the day."""
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False, shuffle=False))]


def redundancies(correlation: Floats, names: Sequence[str]) -> dict[str, list[str]]:
    """Each feature that is all but a linear function of earlier ones, with those.

    >>> redundancies(np.array([[1.0, 0, -1], [0, 1, 0], [-1, 0, 1]]), "abc")
    {'c': ['a']}
    """
    kept: list[int] = []
    found, residual = {}, correlation.copy()
    for index, name in enumerate(names):
        if residual[index, index] > _UNEXPLAINED:
            residual -= np.outer(residual[index], residual[index]) / residual[index, index]
            kept.append(index)
        else:
            weights = np.abs(np.linalg.solve(correlation[np.ix_(kept, kept)], correlation[kept, index]))
            found[name] = [names[kept[place]] for place in np.flatnonzero(weights > 0.05 * weights.max())]
    return found


def formula(feature: Feature) -> str:
    """
    >>> formula(Feature("x", "x", transform="log", offset=2.0))
    'log(x + 2)'
    """
    x = f"x + {feature.offset:g}" if feature.offset else "x"
    power = f"{f'({x})' if feature.offset else x}^{feature.power:g}"
    forms = {"none": "x", "log": f"log({x})", "power": power, "yeo_johnson": f"Yeo-Johnson({x}, λ={feature.power:g})"}
    return forms[feature.transform]
