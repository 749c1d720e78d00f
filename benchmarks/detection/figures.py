"""Scores and flags held against the labels. Only labelled rows count."""

from typing import NamedTuple

import numpy as np

from benchmarks.detection.data import DataSet
from monitord.analysis.replay.run import Rows
from monitord.analysis.replay.summary import GRACE, Tally
from monitord.durations import HOUR, MINUTE, WEEK

_SAME_EVENT = 30 * MINUTE
_RESAMPLES = 2000


class Output(NamedTuple):
    """What a detector says of each row of a data set."""

    score: np.ndarray
    alert: np.ndarray
    critical: np.ndarray


class Shares(NamedTuple):
    """A figure as a weighted mean over incidents, so that it can be resampled."""

    values: np.ndarray
    weights: np.ndarray

    def __float__(self) -> float:
        return float(np.average(self.values, weights=self.weights))


class Truth:
    def __init__(self, data: DataSet, within: np.ndarray | bool = True) -> None:
        self._rows = np.flatnonzero(~np.isnan(data.labels) & within)
        self._data = data = data.only(self._rows)
        self._bad = data.labels == 1
        self.host_weeks = len(self._rows) * data.interval / WEEK
        onsets = self._onsets(self._bad)
        self.first_rows = self._rows[onsets]
        self._began = data.times[onsets]
        self._incident = np.cumsum(onsets[self._bad]) - 1  # of each bad row
        self._starts = np.flatnonzero(onsets[self._bad])
        marks = np.concatenate([[-np.inf], data.keys[self._bad], [np.inf]])
        after = np.searchsorted(marks, data.keys)
        self._quiet = np.minimum(data.keys - marks[after - 1], marks[after] - data.keys) > GRACE
        hours = (data.host * 2.0**32 + data.times // HOUR)[self._quiet]
        self._hour_starts = np.flatnonzero(np.diff(hours, prepend=-1))

    def caught(self, score: np.ndarray, budget: float = 1) -> Shares:
        """Whether each incident passes the one threshold that spends `budget` false hours per host-week."""
        score = self._ranked(score)
        peaks = np.sort(np.maximum.reduceat(score[self._quiet], self._hour_starts))[::-1]
        caught = np.maximum.reduceat(score[self._bad], self._starts) > peaks[int(budget * self.host_weeks)]
        return Shares(caught.astype(float), np.ones(len(caught)))

    def average_precision(self, score: np.ndarray) -> Shares:
        """The precision at each bad row's score within its host; every host with an incident weighs the same."""
        score, precisions, weights = self._ranked(score), [], []
        for rows in self._data.each_host():
            if len(bad := score[rows][self._bad[rows]]):
                true, flagged = (len(some) - np.searchsorted(np.sort(some), bad) for some in (bad, score[rows]))
                precisions.append(true / flagged)
                weights.append(np.full(len(bad), 1 / len(bad)))
        weight = np.concatenate(weights)
        total, weight = (np.bincount(self._incident, part) for part in (np.concatenate(precisions) * weight, weight))
        return Shares(total / weight, weight)

    def change(self, before: Shares, after: Shares) -> tuple[float, float, float]:
        """The change, and its 95% bootstrap interval. Incidents that begin together are drawn together."""
        order = np.argsort(self._began, kind="stable")
        event = np.cumsum(np.diff(self._began[order], prepend=self._began.min()) > _SAME_EVENT)
        parts = (after.values - before.values) * before.weights, before.weights
        gains, weights = (np.bincount(event, part[order]) for part in parts)
        draws = np.random.default_rng(0).integers(len(gains), size=(_RESAMPLES, len(gains)))
        low, high = np.percentile(gains[draws].sum(axis=1) / weights[draws].sum(axis=1), (2.5, 97.5))
        return gains.sum() / weights.sum(), low, high

    def figures(self, output: Output) -> dict[str, float]:
        figures = {"incidents": len(self._began), "ap": float(self.average_precision(output.score))}
        figures |= {f"caught@{budget}": float(self.caught(output.score, budget)) for budget in (0.1, 1, 3)}
        tally = self._tally(output)
        for level, flags in (("alert", output.alert[self._rows]), ("critical", output.critical[self._rows])):
            catch = tally.catch(level == "critical")
            figures |= {
                f"{level}_caught": catch.caught / catch.incidents,
                f"{level}_false_hours": catch.false_hours,
                f"{level}_false_onsets": (self._onsets(flags) & self._quiet).sum() / self.host_weeks,
                f"{level}_delay_minutes": np.nan if catch.delay is None else catch.delay / MINUTE,
                f"{level}_held": self._held(flags),
            }
        return figures

    def _tally(self, output: Output) -> Tally:
        data, tally = self._data, Tally(self._data.interval)
        score, alert, critical = (column[self._rows] for column in output)
        rows = Rows(data.times, data.host, score, score, alert, critical, np.zeros_like(data.host), data.labels)
        tally.add(rows.pick(np.argsort(data.times, kind="stable")))
        return tally

    def _held(self, flags: np.ndarray) -> float:
        shares = [own[own.argmax() :].mean() for own in np.split(flags[self._bad], self._starts[1:]) if own.any()]
        return float(np.mean(shares)) if shares else np.nan

    def _onsets(self, on: np.ndarray) -> np.ndarray:
        return on & ~(np.roll(on, 1) & (np.diff(self._data.host, prepend=-1) == 0))

    def _ranked(self, score: np.ndarray) -> np.ndarray:
        """A row without a score ranks last."""
        return np.fmax(score[self._rows], -np.inf)
