"""Samples from a query API, a chunk of time after another."""

import logging
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from monitord.config.root import Config
from monitord.durations import DAY, MINUTE
from monitord.promql import narrow, one_of
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples
from monitord.sources.prometheus.answers import Floats, Grid, Labels, Matrix, TooMuch
from monitord.sources.prometheus.client import BadQuery, Client, Unreachable
from monitord.sources.prometheus.hosts import Naming, Roster, Target, Targets, merge
from monitord.sources.prometheus.queries import LOOKBACK, built_in_queries, node_clock, own_queries

log = logging.getLogger(__name__)

NODE_EXPORTER = "node_exporter"  # stands for a feature's name in a problem of all the built-in queries
_INCIDENTS = "the incidents"
_CHUNK_SAMPLES = 50_000  # hosts × steps
_SERVER_POINTS = 5_000_000  # a tenth of what Prometheus lets a query hold
_MAX_STEPS = 10_000  # Prometheus refuses more than 11,000 points a series
_PARALLEL_QUERIES = 4
_PROBES = 100
_COUNTER_STEPS = 36  # of 10 minutes
_OLDEST_COMPANION = LOOKBACK / 2  # how far a user's feature may lag behind the rest of its sample


class Chunk(NamedTuple):
    end: float
    samples: Samples
    labels: dict[str, Labels]  # static labels, by host
    foreign: set[str]  # hosts that belong to other shards
    problems: dict[str, str]  # by feature; the values concerned are left out
    partial: bool  # some of the store did not answer, so a missing host may be alive


class Source:
    """It remembers each host's last scrape, so read it in order of time, from one thread. Raises `Unreachable`."""

    def __init__(self, config: Config, incident_query: str | None = None) -> None:
        """With `incident_query`, samples are labelled 1 where it gives their host a value other than 0."""
        self._incident_query = incident_query
        self.client = Client(config.prometheus)
        self._settings = config.prometheus
        self._naming = Naming(config)
        self._built_in, self._own = built_in_queries(config), own_queries(config)
        self.features = [*self._built_in, *self._own]
        self._counters: dict[str, str] | None = None
        self._unanswered = set(self.features)
        self._targets: dict[Target, float] = {}
        self._scraped: dict[str, float] = {}
        self._was_empty, self._scrapes = False, 0
        self._widest = 1  # the most series in an answer of the latest chunk

    @property
    def sought(self) -> str:
        """What is asked for, in words."""
        kinds = ["node_exporter's series"] * bool(self._built_in) + [f"the query for {name}" for name in self._own]
        return " or ".join(kinds) + (
            f", with the selector {self._settings.selector}" if self._settings.selector else ""
        )

    def first_data(self, start: float, end: float) -> float:
        """About when the data begin, or `start` if that cannot be told."""
        grid = Grid.between(start, end, (end - start) / _PROBES)
        queries = [node_clock(self._settings)] if self._built_in else [one.expression for one in self._own.values()]
        try:
            counts = self._ask_all({query: f"count({query})" for query in queries}, grid, 3, {})
        except TooMuch:
            return start
        found = [grid.times[(count.values > 0).any(axis=0)].min(initial=end) for count in counts.values()]
        return max(start, min(found, default=start) - grid.step)

    def history(self, grid: Grid) -> Iterator[Chunk]:
        """Chunks are sized to the fleet, and halved for good whenever the server finds one too much."""
        if not grid.steps:
            return
        self._find_counters(grid.last, attempts=3)
        first, stop = grid.first, grid.first + grid.steps
        # Measured at the end, since an empty start says nothing about the size of what follows.
        ceiling = self._fitting_steps(Grid(stop - 1, 1, grid.step))
        while first < stop:
            steps = max(1, min(stop - first, ceiling, _CHUNK_SAMPLES // self._widest))
            try:
                chunk = self._read(Grid(first, steps, grid.step), attempts=7)
            except TooMuch as error:
                ceiling = steps // 2
                log.debug("asking for %d steps at a time: %s", ceiling, error)
                continue
            first += steps
            yield chunk

    def latest(self, time: float, step: float) -> Chunk:
        """What has been scraped since the previous read, as of the start of the interval that holds `time`."""
        self._find_counters(time, attempts=2)
        chunk = self._read(Grid(int(time // step), 1, step), attempts=2)
        self._warn_of_absence(chunk)
        return chunk

    def _warn_of_absence(self, chunk: Chunk) -> None:
        """Once for each change. Features are judged at the second scrape, since the first has no rates."""
        empty = not chunk.samples.hosts
        if empty and not self._was_empty:
            cause = "only other shards' hosts" if chunk.foreign else "no data"
            log.warning("%s has %s at present for %s", self.client.url, cause, self.sought)
        self._was_empty = empty
        if len(chunk.samples.times):
            self._scrapes += 1
            if self._scrapes == 2:
                self.warn_of_unanswered()

    def warn_of_unanswered(self) -> None:
        """Names the features for which no series has come so far."""
        for name in sorted(self._unanswered & self._own.keys()):
            log.warning("the query for %s gives no series: %s", name, self._own[name].expression)
        if missing := sorted(self._unanswered & self._built_in.keys()):
            by_name = any(name.startswith(("disk_", "network_")) for name in missing)
            hint = "; devices are chosen by prometheus.disks and prometheus.network_interfaces" if by_name else ""
            log.warning("%s has no node_exporter series for %s%s", self.client.url, ", ".join(missing), hint)

    def _fitting_steps(self, moment: Grid) -> int:
        """How many steps keep a chunk small, both here and in the server, which holds a point for every core's mode."""
        budgets = dict.fromkeys((query.expression for query in self._own.values()), _CHUNK_SAMPLES)
        if self._built_in:
            budgets[node_clock(self._settings)] = _CHUNK_SAMPLES
            budgets[narrow("node_cpu_seconds_total", self._settings.matchers)] = _SERVER_POINTS
        counts = self._ask_all({query: f"count({query})" for query in budgets}, moment, 3, {})
        fitting = (budgets[query] // max(np.nansum(count.values), 1) for query, count in counts.items())
        return int(min([_MAX_STEPS, *fitting]))

    def _read(self, grid: Grid, attempts: int) -> Chunk:
        problems = dict(self._counters or {})
        own = {name: query for name, query in self._own.items() if name not in problems}
        nothing = Matrix([], np.empty((0, grid.steps)))
        # Clocks first: a scrape that lands meanwhile then makes a value newer than its clock, never older.
        wanted = {name: query.clock for name, query in own.items() if query.clock}
        wanted |= {NODE_EXPORTER: node_clock(self._settings)} if self._built_in else {}
        refused: dict[str, str] = {}
        clocks = self._ask_all(wanted, grid, attempts, refused)
        if NODE_EXPORTER in refused:
            raise Unreachable(refused[NODE_EXPORTER])
        roster = Roster(self._naming)
        targets = Targets(clocks.get(NODE_EXPORTER, nothing), roster, self._targets)
        if targets.problem:
            problems[NODE_EXPORTER] = f"in node_exporter's series, {targets.problem}"
        wanted = self._narrowed(targets) | {name: query.expression for name, query in own.items()}
        wanted |= {_INCIDENTS: self._incident_query} if self._incident_query else {}
        answers = self._ask_all(wanted, grid, attempts, problems)

        columns = {name: targets.values(answers[name]) for name in self._built_in if name in answers}
        own_clocks = {}
        for name in own:
            answer = answers.get(name, nothing)
            rows, nameless = roster.place(answer.labels)
            columns[name], clash = merge(answer, rows, roster, grid)
            own_clocks[name] = self._own_clock(clocks.get(name), columns[name], roster, grid)
            if clash:
                clash += f"; make them one, as in sum by ({self._settings.host_label}) (...)"
            if nameless or clash:
                problems[name] = f"in the query for {name}, {nameless or clash}"

        everything = [*clocks.values(), *answers.values()]
        self._targets = targets.latest
        self._widest = max([1, *(len(answer.labels) for answer in everything)])
        self._unanswered -= {name for name, answer in answers.items() if answer.labels} | problems.keys()
        samples = self._samples(roster, grid, targets.clock, own_clocks, columns)
        if _INCIDENTS in answers:
            samples = _labelled(samples, answers[_INCIDENTS], roster, grid)
        labels = {member.host: member.labels for member in roster.members} if self._settings.labels else {}
        return Chunk(grid.end, samples, labels, roster.foreign, problems, any(one.partial for one in everything))

    def _narrowed(self, targets: Targets) -> dict[str, str]:
        """The built-in queries. A shard by hash asks only for the values of the group label that its hosts have."""
        settings = self._settings
        ours = [labels for labels, row in zip(targets.labels, targets.rows.tolist(), strict=True) if row >= 0]
        matchers = settings.matchers
        if settings.shard:
            matchers.append(one_of(settings.group_label, {labels.get(settings.group_label, "") for labels in ours}))
        return {name: narrow(query, matchers) for name, query in self._built_in.items()} if ours else {}

    def _own_clock(self, clock: Matrix | None, values: Floats, roster: Roster, grid: Grid) -> Floats:
        """[H, steps]. Where the host label comes from a join or the like, every point has to count as a scrape."""
        if clock is None or any(self._settings.host_label not in labels for labels in clock.labels):
            return np.where(np.isnan(values), np.nan, grid.times)
        rows, times = roster.find(clock.labels), np.full(values.shape, np.nan)
        np.fmax.at(times, rows[rows >= 0], clock.values[rows >= 0])
        return times

    def _samples(
        self, roster: Roster, grid: Grid, node: Floats, clocks: dict[str, Floats], columns: dict[str, Floats]
    ) -> Samples:
        """A host's features come together, at the pace of its node_exporter or else of the first query that has it."""
        hosts = [member.host for member in roster.members]
        pace = _padded(node, len(hosts))
        for name, clock in clocks.items():
            clock = _padded(clock, len(hosts))
            pace = np.where(np.isnan(pace), clock, pace)
            columns[name] = np.where(pace - clock <= _OLDEST_COMPANION, _padded(columns[name], len(hosts)), np.nan)
        before = np.column_stack([[self._scraped.get(host, np.nan) for host in hosts], pace[:, :-1]])
        self._scraped = dict(zip(hosts, pace[:, -1].tolist(), strict=True))
        steps, rows = np.nonzero(((pace != before) & ~np.isnan(pace)).T)
        values = np.full((len(rows), len(self.features)), np.nan)
        for index, name in enumerate(self.features):
            if name in columns:
                values[:, index] = _padded(columns[name], len(hosts))[rows, steps]
        kept = ~np.isnan(values).all(axis=1)
        groups = [member.group for member in roster.members]
        return Samples(hosts, groups, self.features, rows[kept], grid.times[steps[kept]], values[kept])

    def _find_counters(self, now: float, attempts: int) -> None:
        """Once: which of the user's queries did nothing but grow over the last day."""
        if self._counters is not None:
            return
        found, grid = {}, Grid.between(now - DAY, now, 10 * MINUTE)
        for name, query in self._own.items():
            if name in self._settings.gauges:
                continue
            try:
                changes = np.diff(self.client.query(f"({query.expression})", grid, attempts).values)
            except (BadQuery, TooMuch):
                continue  # reading it will tell
            known = ~np.isnan(changes)
            rises, falls, total = (changes > 0).sum(), (changes < 0).sum(), known.sum()
            if known.sum(axis=1).max(initial=0) >= _COUNTER_STEPS and rises >= 0.8 * total and falls <= 0.01 * total:
                found[name] = (
                    f"the query for {name} looks like a raw counter: for hours it has only grown; "
                    f"put it in rate(...[5m]), or list {name} under prometheus.gauges if it is no counter"
                )
        self._counters = found

    def _ask_all(
        self, queries: Mapping[str, str], grid: Grid, attempts: int, refused: dict[str, str]
    ) -> dict[str, Matrix]:
        answers = {}
        pool = ThreadPoolExecutor(_PARALLEL_QUERIES, "prometheus")
        try:
            futures = {name: pool.submit(self.client.query, text, grid, attempts) for name, text in queries.items()}
            for name, future in futures.items():
                try:
                    answers[name] = future.result()
                except BadQuery as error:
                    refused[name] = f"{self.client.url} refuses the query for {name}: {error}"
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return answers


def _labelled(samples: Samples, incidents: Matrix, roster: Roster, grid: Grid) -> LabelledSamples:
    rows, truth = roster.find(incidents.labels), np.zeros((len(samples.hosts), grid.steps))
    np.maximum.at(truth, rows[rows >= 0], np.abs(incidents.values[rows >= 0]) > 0)
    labels = truth[samples.host_index, np.searchsorted(grid.times, samples.times)]
    return LabelledSamples(
        samples.hosts, samples.groups, samples.features, samples.host_index, samples.times, samples.values, labels
    )


def _padded(values: Floats, rows: int) -> Floats:
    """With rows of NaN for the hosts that later queries have added."""
    return values if len(values) == rows else np.pad(values, ((0, rows - len(values)), (0, 0)), constant_values=np.nan)
