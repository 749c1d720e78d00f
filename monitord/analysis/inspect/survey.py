"""`monitord inspect`: each feature's distribution, its best transform, and what is wrong with it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitord.analysis.density.baseline import GroupBaseline, formula, redundancies, sample
from monitord.analysis.inspect.transforms import best_transform, config_entry, misfit, quantiles, skew
from monitord.analysis.printing import Listing, to_yaml
from monitord.config.root import Config
from monitord.detect.arrays import Floats, Ints
from monitord.detect.densities import Multivariate
from monitord.detect.transforms import forward
from monitord.errors import UserError
from monitord.features import Feature
from monitord.sources.files.table import Table
from monitord.tables import printable
from monitord.units import format_value

_SHAPE_ROWS = 100_000
_BARS = " ▁▂▃▄▅▆▇█"
_BAR_COUNT = 14
_FEWEST_RISES = 10
_RESETS_PER_RISE = 0.05


@dataclass(frozen=True)
class Profile:
    feature: Feature  # as the config has it
    best: Feature
    values: Floats  # those present, or a sample of them
    missing: float  # as a share
    low: float
    high: float
    counter: bool
    follows: list[str]  # the features that determine it

    @property
    def constant(self) -> bool:
        return self.low == self.high

    @property
    def misfits(self) -> tuple[float, float]:
        """Without a transform and with the best."""
        ordered = quantiles(self.values)
        return (misfit(ordered), misfit(forward(self.best, ordered))) if self.low < self.high else (math.nan, math.nan)

    @property
    def remarks(self) -> list[str]:
        kept = self.best == self.feature and self.feature.transform != "none" and self.low < self.high
        remarks = {
            "empty": not len(self.values),
            "constant": self.constant,
            "transform already in use": kept,
            "counter: it only rises, so send its rate instead": self.counter,
            f"redundant: follows from {', '.join(self.follows)}": bool(self.follows),
            f"{max(self.missing, 0.01):.0%} missing": 0 < self.missing < 1,
        }
        return [remark for remark, holds in remarks.items() if holds]


@dataclass(frozen=True)
class Survey:
    rows: Ints
    left_out: int  # labelled anomalies
    profiles: list[Profile]

    @property
    def changes(self) -> dict[str, dict[str, Any]]:
        """For the config's `features`."""
        return {
            each.feature.name: {"enabled": False} if each.counter else config_entry(each.best)
            for each in self.profiles
            if each.counter or each.best != each.feature
        }

    @property
    def yaml(self) -> str:
        return to_yaml({"features": self.changes}) if self.changes else ""

    @property
    def heading(self) -> str:
        anomalies = f", without {self.left_out:,} labelled as anomalies" if self.left_out else ""
        return f"{len(self.rows):,} rows{anomalies}. A misfit of 0 is Gaussian; under 0.02 is good."

    def listing(self, bars: bool = True) -> Listing:
        header = ["feature", "min", "median", "max", "as it is", "misfit", "transform", "after", "misfit", "remarks"]
        rows = [header, *map(_cells, self.profiles)]
        if not bars:
            rows = [row[:4] + row[5:7] + row[8:] for row in rows]
        return Listing(rows[0], rows[1:], (1, 2, 3, 5, 8) if bars else (1, 2, 3, 4, 6))

    def text(self) -> str:
        ending = f"# To apply the transforms, put this in the daemon's config:\n{self.yaml}"
        lines = (ending if self.yaml else "# No transform needs changing.").splitlines()
        return "\n".join([self.heading, "", str(self.listing()), "", *map(printable, lines)])

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        features = {
            each.feature.name: {
                **{key: getattr(each, key) for key in ("missing", "low", "high", "constant", "counter", "follows")},
                "best": config_entry(each.best),
                "before": {"misfit": each.misfits[0], "skew": skew(each.values)},
                "after": {"misfit": each.misfits[1], "skew": skew(forward(each.best, each.values))},
            }
            for each in self.profiles
        }
        return {"rows": len(self.rows), "features": features, "yaml": self.yaml}


def survey(table: Table, config: Config, rows: Ints | None = None) -> Survey:
    """Of `rows`, or of all that are not labelled as anomalies. Groups are pooled, as the transforms are the fleet's."""
    left_out = 0
    if rows is None:
        rows = np.arange(len(table.rows)) if table.labels is None else np.flatnonzero(table.labels != 1)
        left_out = len(table.rows) - len(rows)
    if not len(rows):
        raise UserError("every row is labelled as an anomaly, so there is nothing normal to inspect")
    some, order = sample(rows, _SHAPE_ROWS), table.host_order()
    modelled = GroupBaseline(table, config.detection_for(""), "gaussian", some[:1])
    place = {name: index for index, name in enumerate(table.features)}
    features = sorted(modelled.features, key=lambda feature: place.get(feature.name, len(place)))
    values = modelled.natural(some).T[[modelled.schema.columns[feature.name] for feature in features]]
    density, names = Multivariate(len(features)), [feature.name for feature in features]
    density.learn(values.T)
    follows = redundancies(density.correlation(), names) if len(some) > 2 * len(names) else {}
    hosts, profiles = table.host_index[order], []
    for feature, shown in zip(features, values, strict=True):
        column = table.values[:, place[feature.name]] if feature.name in place else None
        every = shown if column is None else column[rows]
        present = every[~np.isnan(every)]
        low, high = (float(present.min()), float(present.max())) if len(present) else (math.nan, math.nan)
        shown = shown[~np.isnan(shown)] if len(present) > _SHAPE_ROWS else present
        counter = column is not None and _is_counter(column[order], hosts)
        best = feature if counter else best_transform(feature, quantiles(shown), low)
        missing = 1 - len(present) / len(every)
        profiles.append(Profile(feature, best, shown, missing, low, high, counter, follows.get(feature.name, [])))
    return Survey(rows, left_out, profiles)


def histogram(values: Floats, bins: int) -> tuple[Floats, Floats]:
    """Shares of `values` and the edges of their bins, which a few far values do not get to stretch."""
    low, high = np.quantile(values, [0.0005, 0.9995], method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    margin = max(0.02 * (high - low), 1e-12 * abs(high)) if low < high else abs(high) / 2 or 1.0
    counts, edges = np.histogram(values, bins, (low - margin, high + margin))
    return counts / len(values), edges


def _cells(profile: Profile) -> list[str]:
    name, remarks = profile.feature.name, "; ".join(profile.remarks)
    if not len(profile.values):
        return [name, *[""] * 8, remarks]
    numbers = profile.low, float(np.median(profile.values)), profile.high
    cells = [name, *(format_value(number, profile.feature.unit, 3) for number in numbers)]
    if profile.constant:
        return [*cells, *[""] * 5, remarks]
    before, after = (f"{value:.3f}" for value in profile.misfits)
    changed = [formula(profile.best), _bars(forward(profile.best, profile.values)), after]
    return [*cells, _bars(profile.values), before, *(["", "", ""] if changed[0] == "x" else changed), remarks]


def _bars(values: Floats) -> str:
    shares = histogram(values, _BAR_COUNT)[0]
    return "".join(_BARS[height] for height in np.ceil(shares / shares.max() * (len(_BARS) - 1)).astype(int))


def _is_counter(values: Floats, hosts: Ints) -> bool:
    """Whether `values`, in host order, keep rising but for the odd reset."""
    present = ~np.isnan(values)
    steps = np.diff(values[present])[np.diff(hosts[present]) == 0]
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= _FEWEST_RISES and np.count_nonzero(steps < 0) <= _RESETS_PER_RISE * rises)
