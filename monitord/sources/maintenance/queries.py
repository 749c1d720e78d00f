"""Windows for as long as a PromQL expression gives a host a value other than 0."""

from collections.abc import Iterator

import numpy as np

from monitord.config.maintenance import QueryConfig
from monitord.config.root import Config
from monitord.errors import UserError
from monitord.sources.maintenance.windows import Target, Window
from monitord.sources.prometheus.answers import Grid, Labels, TooMuch
from monitord.sources.prometheus.client import BadQuery, Client
from monitord.sources.prometheus.hosts import describe

_MOST_STEPS = 10_000


class Query:
    def __init__(self, config: Config, own: QueryConfig, name: str) -> None:
        self.name, self.client = name, Client(config.prometheus, patient=False)
        self._hosts, self._own = config.hosts, own
        self._host_labels = (own.host_label,) if own.host_label else config.prometheus.host_labels

    def hosts(self, now: float) -> set[str]:
        """Raises `UserError`, as `history` does."""
        return {host for host, _, _ in self._runs(Grid(int(now), 1, 1), live=True)}

    def history(self, grid: Grid) -> list[Window]:
        return [self.window(*run) for run in self._runs(grid, live=False)]

    def window(self, host: str, start: float, until: float) -> Window:
        return Window(Target(host), start, until, self._own.reason or self._own.query, "query")

    def _runs(self, grid: Grid, live: bool) -> Iterator[tuple[str, float, float]]:
        try:
            if grid.steps > _MOST_STEPS:
                raise TooMuch("too many steps")
            answer = self.client.query(self._own.query, grid, live)
        except TooMuch:
            half = grid.steps // 2
            yield from self._runs(grid._replace(steps=half), live)
            yield from self._runs(Grid(grid.first + half, grid.steps - half, grid.step), live)
            return
        except BadQuery as error:
            raise UserError(f"{self.client.url} refuses {self.name}: {error}") from None
        if answer.partial and live:
            raise UserError(f"{self.client.url} answers {self.name} only in part")
        for labels, values in zip(answer.labels, answer.values, strict=True):
            host, edges = self._host_of(labels), np.flatnonzero(np.diff(np.abs(values) > 0, prepend=0, append=0))
            for start, until in ((grid.first + edges) * grid.step).reshape(-1, 2).tolist():
                yield host, start, until

    def _host_of(self, labels: Labels) -> str:
        try:
            return self._hosts.normalise("@".join(labels[name] for name in self._host_labels))
        except (KeyError, ValueError):
            problem = f"{describe(labels)} names no host in {' and '.join(self._host_labels)}"
            raise UserError(f"{self.name}: {problem}; set its host_label") from None


def load_queries(config: Config) -> list[Query]:
    return [Query(config, one, f"maintenance.queries[{index}]") for index, one in enumerate(config.maintenance.queries)]
