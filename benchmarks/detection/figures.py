"""Scores and flags held against the labels. Only labelled rows count."""

from typing import NamedTuple

import numpy as np

from benchmarks.detection.data import DataSet
from monitord.analysis.replay.summary import GRACE
from monitord.durations import HOUR, MINUTE, WEEK

_SAME_EVENT = 30 * MINUTE
_RESAMPLES = 2000


class Output(NamedTuple):
    """What a detector says of each row of a data set."""

    score: np.ndarray
    alert: np.ndarray
    critical: np.ndarray
    incident: np.ndarray  # equal on flagged rows that people are told of as one; where 0, each onset is its own


class Shares(NamedTuple):
    """A figure as a weighted mean over incidents, so that it can be resampled."""

    values: np.ndarray
    weights: np.ndarray

    def __float__(self) -> float:
        return float(np.average(self.values, weights=self.weights))


class Truth:
    """A data set's labels, indexed once, so that many runs can be judged quickly."""

    def __init__(self, data: DataSet) -> None:
        self._host, self._times = data.host, data.times
        self._rows = rows = np.flatnonzero(~np.isnan(data.labels))
        self._data = data = data.only(rows)
        self._bad = bad = data.labels == 1
        self.host_weeks = len(rows) * data.interval / WEEK
        onsets = bad & ~(np.roll(bad, 1) & (np.diff(data.host, prepend=-1) == 0))
        self.first_rows, self._began = rows[onsets], data.times[onsets]
        self._bad_rows, self._starts = rows[bad], np.flatnonzero(onsets[bad])
        self._incident = np.cumsum(onsets[bad]) - 1  # of each bad row
        marks = np.concatenate([[-np.inf], data.keys[bad], [np.inf]])
        after = np.searchsorted(marks, data.keys)
        quiet = np.minimum(data.keys - marks[after - 1], marks[after] - data.keys) > GRACE
        new_hour = np.diff((data.host * 2.0**32 + data.times // HOUR)[quiet], prepend=-1) != 0
        self._quiet_rows, self._hour_starts = rows[quiet], np.flatnonzero(new_hour)
        # By row of the whole data set; -1 where there is none.
        self._quiet_hour, self._judged_before = np.full((2, len(self._host)), -1, np.int32)
        self._quiet_hour[self._quiet_rows] = np.cumsum(new_hour) - 1
        self._judged_before[rows[1:]] = np.where(np.diff(data.host) == 0, rows[:-1], -1)

    def caught(self, score: np.ndarray, budget: float = 1) -> Shares:
        """Whether each incident passes the one threshold that spends `budget` false hours per host-week."""
        peaks = np.sort(_peaks(score[self._quiet_rows], self._hour_starts))[::-1]
        caught = _peaks(score[self._bad_rows], self._starts) > peaks[int(budget * self.host_weeks)]
        return Shares(caught.astype(float), np.ones(len(caught)))

    def average_precision(self, score: np.ndarray) -> Shares:
        """The precision at each bad row's score within its host; every host with an incident weighs the same."""
        score, precisions, weights = np.fmax(score[self._rows], -np.inf), [], []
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
        return figures | self.flag_figures(output, "alert") | self.flag_figures(output, "critical")

    def flag_figures(self, output: Output, level: str = "alert") -> dict[str, float]:
        """With `caught`, all that tuning needs. Its cost follows the flagged rows, which are few."""
        flags = getattr(output, level)
        on = np.flatnonzero(flags)
        false, hits = on[self._quiet_hour[on] >= 0], np.flatnonzero(flags[self._bad_rows])
        before = self._judged_before[false]
        caught, first, flagged = np.unique(self._incident[hits], return_index=True, return_counts=True)
        delays = self._times[self._bad_rows[hits[first]]] - self._began[caught]
        rows_left = np.append(self._starts[1:], len(self._bad_rows))[caught] - hits[first]

        notification, sent = self._notifications(on, output.incident[on])
        of_hits = notification[np.searchsorted(on, self._bad_rows[hits])]
        tells = sent[of_hits] >= self._began[self._incident[hits]] - GRACE
        of_false = notification[np.searchsorted(on, false)]
        needless = np.setdiff1d(of_false[sent[of_false] == self._times[false]], of_hits[tells])
        figures = {
            "caught": len(caught) / len(self._began),
            "told": len(np.unique(self._incident[hits[tells]])) / len(self._began),
            "false_hours": len(np.unique(self._quiet_hour[false])) / self.host_weeks,
            "false_onsets": np.count_nonzero((before < 0) | ~flags[before]) / self.host_weeks,
            "false_notifications": 100 * len(needless) / self.host_weeks,
            "delay_minutes": np.median(delays) / MINUTE if len(caught) else np.nan,
            "held": np.mean(flagged / rows_left) if len(caught) else np.nan,
        }
        return {f"{level}_{name}": float(value) for name, value in figures.items()}

    def _notifications(self, on: np.ndarray, incident: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A number for each flagged row's notification, and by that number when it was sent. Unlabelled rows count."""
        onsets = (np.diff(on, prepend=-2) > 1) | (np.diff(self._host[on], prepend=-1) != 0)
        distinct, notification = np.unique(np.where(incident > 0, incident, -np.cumsum(onsets)), return_inverse=True)
        sent = np.full(len(distinct), np.inf)
        np.minimum.at(sent, notification, self._times[on])
        return notification, sent


def _peaks(score: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The highest score of each stretch. One with no score ranks last."""
    return np.fmax(np.fmax.reduceat(score, starts), -np.inf)
