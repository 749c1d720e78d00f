"""`monitord inspect`: each feature's distribution, its best transform, and what is wrong with it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from monitord.analysis.density.baseline import GroupBaseline, formula, redundancies, sample
from monitord.analysis.inspect.transforms import SAMPLING_MISFIT, best_transform, config_entry, misfit, quantiles, skew
from monitord.analysis.printing import Listing, to_yaml
from monitord.config.root import Config
from monitord.detect.arrays import Floats, Ints
from monitord.detect.models.classic.densities import Multivariate
from monitord.detect.transforms import forward
from monitord.errors import UserError
from monitord.features import Feature
from monitord.sources.files.table import Table
from monitord.tables import printable
from monitord.units import format_value

_SHAPE_ROWS = 100_000
_BARS = " ▁▂▃▄▅▆▇█"
_BAR_COUNT = 14
_NUMERIC = ("min", "median", "max", "misfit", "misfit after")
_COLUMNS = ("feature", "min", "median", "max", "shape", "misfit", "transform", "shape after", "misfit after", "remarks")
_GOOD_MISFIT = 0.02
_FEW_VALUES = 10
_DOMINANT_SHARE = 0.2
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

    @cached_property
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
            self._why_poor(): self.misfits[1] >= _GOOD_MISFIT and not self.counter,
            "counter: it only rises, so send its rate instead": self.counter,
            f"redundant: follows from {', '.join(self.follows)}": bool(self.follows),
            f"{max(self.missing, 0.01):.0%} missing": 0 < self.missing < 1,
        }
        return [remark for remark, holds in remarks.items() if holds]

    def _why_poor(self) -> str:
        """Why the best transform leaves a misfit."""
        ordered = quantiles(self.values)
        if not len(ordered) or self.misfits[1] < SAMPLING_MISFIT / len(ordered):
            return "too few rows to judge the fit"
        values, counts = np.unique(ordered, return_counts=True)
        if (share := counts.max() / len(ordered)) >= _DOMINANT_SHARE:
            commonest = format_value(values[counts.argmax()], self.feature.unit, 3)
            return f"not Gaussian: {min(share, 0.99):.0%} of the values are {commonest}"
        if len(values) <= _FEW_VALUES:
            return f"not Gaussian: only {len(values)} different values"
        modelled = forward(self.best, ordered)
        kurtosis = np.mean(((modelled - modelled.mean()) / (modelled.std() or 1)) ** 4)  # 3 for a Gaussian
        return f"not Gaussian: {'long tails' if kurtosis > 3 else 'flat, or several humps'}"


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
        return f"{len(self.rows):,} rows{anomalies}. A misfit of 0 is Gaussian; under {_GOOD_MISFIT} is good."

    def listing(self, bars: bool = True) -> Listing:
        header = [name for name in _COLUMNS if bars or not name.startswith("shape")]
        rows = [[cells.get(name, "") for name in header] for cells in map(_cells, self.profiles)]
        return Listing(header, rows, [place for place, name in enumerate(header) if name in _NUMERIC])

    @property
    def unchanged(self) -> str:
        """What to say in place of YAML."""
        if poor := sum(each.misfits[1] >= _GOOD_MISFIT for each in self.profiles):
            return f"No other transform would help much. The remarks say why {poor} of the features fit poorly."
        return "No transform needs changing."

    def text(self) -> str:
        ending = f"# To apply the transforms, put this in the daemon's config:\n{self.yaml}"
        lines = (ending if self.yaml else f"# {self.unchanged}").splitlines()
        return "\n".join([self.heading, "", str(self.listing()), "", *map(printable, lines)])

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        features = {
            each.feature.name: {
                **{key: getattr(each, key) for key in ("missing", "low", "high", "constant", "counter", "follows")},
                "remarks": each.remarks,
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
        rows = np.arange(len(table)) if table.labels is None else np.flatnonzero(table.labels != 1)
        left_out = len(table) - len(rows)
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


def _cells(profile: Profile) -> dict[str, str]:
    cells = {"feature": profile.feature.name, "remarks": "; ".join(profile.remarks)}
    if len(profile.values):
        numbers = {"min": profile.low, "median": float(np.median(profile.values)), "max": profile.high}
        cells |= {name: format_value(number, profile.feature.unit, 3) for name, number in numbers.items()}
    if profile.low < profile.high:
        cells |= {"shape": _bars(profile.values), "misfit": f"{profile.misfits[0]:.3f}"}
        if (transform := formula(profile.best)) != "x":
            after = _bars(forward(profile.best, profile.values))
            cells |= {"transform": transform, "shape after": after, "misfit after": f"{profile.misfits[1]:.3f}"}
    return cells


def _bars(values: Floats) -> str:
    shares = histogram(values, _BAR_COUNT)[0]
    return "".join(_BARS[height] for height in np.ceil(shares / shares.max() * (len(_BARS) - 1)).astype(int))


def _is_counter(values: Floats, hosts: Ints) -> bool:
    """Whether `values`, in host order, keep rising but for the odd reset."""
    present = ~np.isnan(values)
    steps = np.diff(values[present])[np.diff(hosts[present]) == 0]
    rises = np.count_nonzero(steps > 0)
    return bool(rises >= _FEWEST_RISES and np.count_nonzero(steps < 0) <= _RESETS_PER_RISE * rises)
