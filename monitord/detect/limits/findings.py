"""Limits as the engine sees them. They act on the flags, and leave log p and the score as the model gave them."""

import math
from typing import get_args

import numpy as np

from monitord.detect.arrays import Ints, State
from monitord.detect.limits import step
from monitord.detect.limits.records import HOST, PAGE, RULE, SERIES, VANISHED, WELL, rule_of
from monitord.detect.models.block import Block, Scores
from monitord.detect.state.hosts import Hosts
from monitord.detect.state.series import Series
from monitord.detect.state.table import Rows, Table
from monitord.features import Feature, Finding, FindingKind


class Findings:
    def __init__(self, hosts: Hosts, series: Series) -> None:
        self.by_series, self.by_host = Table(SERIES), Table(HOST)
        self._hosts, self._series = hosts, series
        self._kinds: list[Feature] = []
        self._known_rules: Rows = np.zeros(0, RULE)

    def step(self, block: Block, scores: Scores) -> Scores:
        """What the flags are to follow: `scores`, raised where a host has a finding."""
        raised = Scores._make(column.copy() for column in scores)
        tables = self.by_series.rows, self.by_host.rows, self._hosts.rows, self._series.rows
        step.run(*tables, self._rules(), block, raised)
        return raised

    def severities(self, ids: Ints) -> Ints:
        return np.asarray(self.by_series.rows["severity"][ids] * self._rules()["watched"][self._series.kind[ids]])

    def leading(self, slots: Ints) -> Ints:
        """For each host, the series of its latest worst finding, or -1."""
        return np.asarray(self.by_host.rows["leading"][slots])

    def finding(self, id: int) -> Finding:
        """Of a series that has a severity."""
        row, feature = self.by_series.rows[id], self._series.feature(id)
        kind, critical = get_args(FindingKind)[row["kind"]], bool(row["severity"] == PAGE)
        limit = feature.critical_limit if critical or feature.limit is None else feature.limit
        return Finding(
            kind,
            critical,
            limit if kind == "limit" and limit is not None else math.nan,
            float(row["seconds_left"]) if kind == "forecast" else math.nan,
        )

    def accept(self, slots: Ints) -> None:
        """What is past a limit is tolerated until it gets worse, and what has vanished is not missed."""
        rows, ids = self.by_series.rows, self._series.of_all(slots)
        ids = ids[(rows["severity"][ids] > WELL) | (rows["past_limit"][ids] > 0)]
        present = ids[rows["kind"][ids] < VANISHED]
        rows["tolerated"][present] = self._series.latest[present] * self._rules()["sign"][self._series.kind[present]]
        rows["accepted"][present], rows["severity"][ids] = True, WELL
        self.by_host.clear(slots)
        self._hosts.rows["limited"][slots] = WELL

    def state(self) -> State:
        return {"series": self.by_series.state(), "hosts": self.by_host.state()}

    def restore(self, state: State) -> None:
        self.by_series.restore(state["series"])
        self.by_host.restore(state["hosts"])

    def _rules(self) -> Rows:
        """By kind. The list of kinds only grows, until new settings replace it."""
        if self._kinds is not self._series.kinds:
            self._kinds, self._known_rules = self._series.kinds, self._known_rules[:0]
        if new := self._kinds[len(self._known_rules) :]:
            self._known_rules = np.concatenate([self._known_rules, np.array(list(map(rule_of, new)), RULE)], dtype=RULE)
        return self._known_rules
