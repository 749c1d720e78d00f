"""Samples from a query API, a chunk of time after another."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from monitord.config.root import Config
from monitord.durations import MINUTE
from monitord.promql import narrow, one_of
from monitord.samples import Samples
from monitord.sources.labelled import LabelledSamples
from monitord.sources.prometheus.answers import Floats, Grid, Labels, Matrix, TooMuch
from monitord.sources.prometheus.built_in import GPUS, LOOKBACK
from monitord.sources.prometheus.chunk_size import ChunkSize
from monitord.sources.prometheus.client import BadQuery, Client, Unreachable
from monitord.sources.prometheus.columns import Column, built_in_columns, own_columns
from monitord.sources.prometheus.counters import find_counters
from monitord.sources.prometheus.hosts import HostRows, Ints, Naming
from monitord.sources.prometheus.missing import MissingFeatures
from monitord.sources.prometheus.queries import (
    NODENAME,
    built_in_topics,
    node_clock,
    node_names,
    own_queries,
    scrape_interval,
)
from monitord.sources.prometheus.requests import Request, live_requests, range_requests, topic_answer
from monitord.sources.prometheus.targets import NameClash, Target, Targets, describe_lost
from monitord.units import count_of

log = logging.getLogger(__name__)

Key = TypeVar("Key", bound=str | Request)
NODE_EXPORTER = "node_exporter"  # stands for a feature's name in a problem of all the built-in queries
_INCIDENTS, _NAMES = "the incidents", "the node names"
_CHUNK_SAMPLES = 50_000  # hosts × steps
_FIRST_CHUNK_DIVISOR = 8  # the first is smaller, so that there soon are results
_SERIES_PER_HOST, _COLUMNS_PER_HOST = 20, 100  # with more series in an answer or a chunk, a host counts as several
_SERVER_POINTS = 5_000_000  # a tenth of what Prometheus lets a query hold
_MAX_STEPS = 10_000  # Prometheus refuses more than 11,000 points a series
_PARALLEL_QUERIES = 4
_PROBES = 100
_LONGEST_LAG = LOOKBACK / 2  # how far a user's feature may lag behind the rest of its sample
_FACTS_KEPT = 2 * MINUTE
_LONGEST_PERIOD = 30.0  # between live reads, unless the daemon's interval is longer


class Chunk(NamedTuple):
    end: float
    samples: Samples
    labels: dict[str, Labels]  # static labels, by host
    foreign: set[str]  # hosts that belong to other shards
    problems: dict[str, str]  # by feature; the values concerned are left out
    partial: bool  # some of the store did not answer, so a missing host may be alive
    refused: set[str]  # the features among `problems` whose query the server refused
    left_out: dict[str, str]  # by feature: why some hosts lack it, while the rest have it
    targets: dict[str, tuple[str, str]]  # each host's instance and job


class Source:
    """It remembers each host's last scrape, so read it in order of time, from one thread. Raises `Unreachable`."""

    def __init__(self, config: Config, incident_query: str | None = None, patient: bool = True) -> None:
        """With `incident_query`, samples are labelled 1 where it gives their host a value other than 0."""
        self._incident_query = incident_query
        self.client = Client(config.prometheus, patient)
        self._settings = config.prometheus
        self._naming = Naming(config)
        self._built_in, self._own = built_in_topics(config), own_queries(config)
        self._naming_labels: defaultdict[str, set[str]] = defaultdict(set)  # of each user's query
        self._counters: dict[str, str] | None = None
        self._missing = MissingFeatures(self.client.url, self._built_in, self._own)
        self._targets: dict[Target, float] = {}
        self._warned_of_duplicates = False
        self._scraped: dict[str, float] = {}
        self._was_empty, self._scrapes = False, 0
        self._facts: dict[Request, Matrix] = {}  # the answers that live reads may reuse
        self._facts_at = -math.inf
        self._scrape_interval, self._scrape_interval_at = 0.0, -math.inf
        self._only_node_exporters = False  # whether all of the latest chunk's hosts have one
        self._weight = 1  # the latest chunk's hosts, or more if they have unusually many series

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
        return max(start, min(self.times_with_data(grid), default=end) - grid.step)

    def times_with_data(self, grid: Grid) -> list[float]:
        """All of them, if that cannot be told."""
        queries = [node_clock(self._settings)] if self._built_in else [one.expression for one in self._own.values()]
        try:
            counts = list(self._ask_all({query: f"count({query})" for query in queries}, grid).values())
        except TooMuch:
            counts = []
        if not counts or any(count.partial for count in counts):
            return list(grid.times)
        return list(grid.times[(np.concatenate([count.values for count in counts]) > 0).any(axis=0)])

    def history(self, grid: Grid) -> Iterator[Chunk]:
        """Chunks are sized to the fleet, and to what the server can answer."""
        if not grid.steps:
            return
        self._find_counters(grid.last, live=False)
        first, stop = grid.first, grid.first + grid.steps
        # Measured at the end, since an empty start says nothing about the size of what follows.
        most = self._fitting_steps(Grid(stop - 1, 1, grid.step))
        size = ChunkSize(most, first=max(most // _FIRST_CHUNK_DIVISOR, 1))
        while first < stop:
            steps = max(1, min(stop - first, size.steps, _CHUNK_SAMPLES // self._weight))
            try:
                chunk = self._read(Grid(first, steps, grid.step), live=False)
            except TooMuch as error:
                size.shrink(steps)
                log.debug("asking for %d steps at a time: %s", size.steps, error)
                if error.slow:
                    self.client.pause(size.failures)
                continue
            size.grow()
            first += steps
            yield chunk

    def period(self, interval: float) -> float:
        """The time between live reads. One for each scrape loses nothing, and more would only load the server."""
        scrape = self._scrape_interval if self._only_node_exporters else 0
        return max(interval, scrape / max(math.ceil(scrape / _LONGEST_PERIOD), 1))

    def latest(self, time: float, interval: float) -> Chunk:
        """What has been scraped since the previous read, as of the latest start of an interval or period."""
        self._find_counters(time, live=True)
        starts = (Grid(int(time // step), 1, step) for step in (interval, self.period(interval)))
        chunk = self._read(max(starts, key=lambda grid: grid.start), live=True)
        self._warn_of_absence(chunk)
        if len(chunk.samples.times) and abs(time - self._scrape_interval_at) >= _FACTS_KEPT:
            self._find_scrape_interval(time)
        return chunk._replace(end=(time // interval + 1) * interval)

    def _find_scrape_interval(self, time: float) -> None:
        query = {NODE_EXPORTER: scrape_interval(self._settings)} if self._built_in else {}
        for answer in self._ask_all(query, Grid(int(time), 1, 1), live=True).values():
            self._scrape_interval, self._scrape_interval_at = float(np.nansum(answer.values).round()), time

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
        self._missing.warn_of_unanswered()

    def _fitting_steps(self, moment: Grid) -> int:
        """How many steps keep a chunk small, both here and in the server, which holds a point for every core's mode."""
        budgets = dict.fromkeys((query.expression for query in self._own.values()), _CHUNK_SAMPLES)
        if self._built_in:
            budgets[node_clock(self._settings)] = _CHUNK_SAMPLES
            budgets[narrow("node_cpu_seconds_total", self._settings.matchers)] = _SERVER_POINTS
        counts = self._ask_all({query: f"count({query})" for query in budgets}, moment)
        fitting = (budgets[query] // max(np.nansum(count.values), 1) for query, count in counts.items())
        return int(min([_MAX_STEPS, *fitting]))

    def _read(self, grid: Grid, live: bool) -> Chunk:
        problems = dict(self._counters or {})
        own = {name: query for name, query in self._own.items() if name not in problems}
        nothing = Matrix([], np.empty((0, grid.steps)))
        # Clocks first: a scrape that lands meanwhile then makes a value newer than its clock, never older.
        wanted = {name: query.clock for name, query in own.items() if query.clock}
        wanted |= {NODE_EXPORTER: node_clock(self._settings)} if self._built_in else {}
        wanted |= {_NAMES: names} if self._built_in and (names := node_names(self._settings)) else {}
        refused: dict[str, str] = {}
        clocks = self._ask_all(wanted, grid, live, refused)
        if cause := refused.get(NODE_EXPORTER) or refused.get(_NAMES):
            raise Unreachable(cause)
        host_rows = HostRows(self._naming)
        node, nodenames = clocks.get(NODE_EXPORTER, nothing), clocks.get(_NAMES, nothing)
        targets = Targets(node, nodenames, host_rows, self._targets, grid.step)
        # A host keeps node_exporter's labels, even while only a user's query has it.
        scraped = dict(host_rows.targets) if self._built_in else host_rows.targets
        left_out = self._report_clashes(targets.clashes, host_rows)
        if targets.problem:
            left_out[NODE_EXPORTER] = f"in node_exporter's series, {targets.problem}"
        wanted = {name: query.expression for name, query in own.items()}
        wanted |= {_INCIDENTS: self._incident_query} if self._incident_query else {}
        answers = self._ask_topics(targets, grid, live, problems) | self._ask_all(wanted, grid, live, problems)

        columns: dict[str, Column] = {}
        for name, topic in self._built_in.items():
            if name in answers:
                columns |= built_in_columns(topic, *self._assign(name, answers[name], targets, host_rows))
            elif name in problems:
                problems |= dict.fromkeys((one.feature for one in topic.definitions), problems.pop(name))
        own_series, unanswered = {}, problems.keys() - (self._counters or {})
        for name in own:
            answer = targets.without_duplicates(answers.get(name, nothing))
            rows, problem = host_rows.place(answer.labels)
            found, misnamed = own_columns(name, answer, rows, grid, self._naming_labels[name])
            own_series[name] = found, self._own_clock(clocks.get(name), found, host_rows, grid)
            if problem := misnamed or problem:
                (left_out if found else problems)[name] = f"in the query for {name}, {problem}"

        everything = [*clocks.values(), *answers.values()]
        self._targets = targets.began
        samples = self._samples(host_rows, grid, targets.clock, columns, own_series.values())
        hosts, most_series = len(host_rows.members), max((len(answer.labels) for answer in everything), default=0)
        self._only_node_exporters = hosts == len(targets.clock)
        self._weight = max(
            1, hosts, most_series // _SERIES_PER_HOST, hosts * len(samples.features) // _COLUMNS_PER_HOST
        )
        self._missing.answered(name for name in own if name in problems or answers.get(name, nothing).labels)
        self._missing.answered([*columns, *problems])
        if not (partial := any(one.partial for one in everything)):
            self._missing.warn_of_lacking_hosts(columns, host_rows.members)
        if _INCIDENTS in answers:
            samples = _labelled(samples, answers[_INCIDENTS], host_rows, grid)
        labels = {member.host: member.labels for member in host_rows.members} if self._settings.labels else {}
        return Chunk(grid.end, samples, labels, host_rows.foreign, problems, partial, unanswered, left_out, scraped)

    def _report_clashes(self, clashes: list[NameClash], host_rows: HostRows) -> dict[str, str]:
        """A host that is scraped twice only earns a note. Returns the problem, if machines seem to be left out."""
        ours = [one for one in clashes if one.host not in host_rows.foreign]
        if (twice := [one for one in ours if one.is_one_machine]) and not self._warned_of_duplicates:
            self._warned_of_duplicates, hosts = True, count_of(len({one.host for one in twice}), "host")
            log.warning("%s scraped twice: %s; prometheus.selector can choose", hosts, twice[0])
        lost = [one for one in ours if not one.is_one_machine]
        return {NODE_EXPORTER: describe_lost(lost, self._settings.host_labels)} if lost else {}

    def _ask_topics(self, targets: Targets, grid: Grid, live: bool, refused: dict[str, str]) -> dict[str, Matrix]:
        """The answer for each built-in topic that is not `refused`."""
        if not live or targets.has_newcomer or abs(grid.start - self._facts_at) >= _FACTS_KEPT:
            self._facts, self._facts_at = {}, grid.start
        requests = self._requests(targets, live)
        due = {request: query for request, query in requests.items() if request not in self._facts}
        answers = self._facts | self._ask_all(due, grid, live, refused)
        if not targets.has_newcomer:  # whose cores can be counted only at its second scrape
            self._facts = {request: one for request, one in answers.items() if request.facts and not one.partial}
        return {
            name: topic_answer({request: answers[request] for request in requests if request.topic == name})
            for name in {request.topic for request in requests} - refused.keys()
        }

    def _requests(self, targets: Targets, live: bool) -> dict[Request, str]:
        """The built-in queries. A shard by hash asks only for the values of the group label that its hosts have."""
        settings = self._settings
        ours = [labels for labels, row in zip(targets.labels, targets.rows.tolist(), strict=True) if row >= 0]
        matchers = settings.matchers
        if settings.shard:
            scraped = (name for name in settings.group_labels if name != NODENAME)
            matchers += [one_of(name, {labels.get(name, "") for labels in ours}) for name in scraped]
        # The DCGM exporter is a job of its own, and its series count only for the hosts that node_exporter has.
        any_job = [matcher for matcher in settings.matchers if matcher[0] != "job"]
        return {
            request: narrow(query, any_job if name == GPUS else matchers)
            for name, topic in self._built_in.items()
            for request, query in (live_requests if live else range_requests)(name, topic).items()
            if ours
        }

    def _assign(self, topic: str, answer: Matrix, targets: Targets, host_rows: HostRows) -> tuple[Matrix, Ints]:
        if topic != GPUS:
            return targets.assign(answer)
        # In Kubernetes the DCGM exporter's address is its pod's, and only its own label names the machine.
        renamed = (one | {self._settings.host_labels[0]: one.get("Hostname", "")} for one in answer.labels)
        rows = host_rows.find(answer.labels)
        return answer, np.where(rows >= 0, rows, host_rows.find(renamed))

    def _own_clock(self, clock: Matrix | None, columns: dict[str, Column], host_rows: HostRows, grid: Grid) -> Floats:
        """[H, steps]. Where the host label comes from a join or the like, every point has to count as a scrape."""
        times = np.full((len(host_rows.members), grid.steps), np.nan)
        if clock is None or any(name not in one for one in clock.labels for name in self._settings.host_labels):
            for rows, values in columns.values():
                times[rows] = np.where(np.isnan(values), times[rows], grid.times)
        else:
            rows = host_rows.find(clock.labels)
            np.fmax.at(times, rows[rows >= 0], clock.values[rows >= 0])
        return times

    def _samples(
        self,
        host_rows: HostRows,
        grid: Grid,
        node: Floats,
        built_in: dict[str, Column],
        own: Iterable[tuple[dict[str, Column], Floats]],
    ) -> Samples:
        """A host gets a sample at each scrape of its node_exporter, or else of the first query that has it."""
        hosts, columns = [member.host for member in host_rows.members], dict(built_in)
        scraped_at = _padded(node, len(hosts))
        for found, clock in own:
            clock = _padded(clock, len(hosts))
            scraped_at = np.where(np.isnan(scraped_at), clock, scraped_at)
            fresh = scraped_at - clock <= _LONGEST_LAG
            columns |= {name: Column(at, np.where(fresh[at], points, np.nan)) for name, (at, points) in found.items()}
        before = np.column_stack([[self._scraped.get(host, np.nan) for host in hosts], scraped_at[:, :-1]])
        self._scraped = dict(zip(hosts, scraped_at[:, -1].tolist(), strict=True))
        steps, rows = np.nonzero(((scraped_at != before) & ~np.isnan(scraped_at)).T)
        sample_at = np.full(scraped_at.shape, -1)
        sample_at[rows, steps] = np.arange(len(rows))
        values = np.full((len(rows), len(columns)), np.nan)
        for index, column in enumerate(columns.values()):
            places = sample_at[column.rows]
            values[places[places >= 0], index] = column.values[places >= 0]
        kept = ~np.isnan(values).all(axis=1)
        groups = [member.group for member in host_rows.members]
        return Samples(hosts, groups, list(columns), rows[kept], grid.times[steps[kept]], values[kept])

    def _find_counters(self, now: float, live: bool) -> None:
        if self._counters is None:
            self._counters = find_counters(self.client, self._own, self._settings.gauges, now, live)

    def _ask_all(
        self, queries: Mapping[Key, str], grid: Grid, live: bool = False, refused: dict[str, str] | None = None
    ) -> dict[Key, Matrix]:
        answers, refused = {}, {} if refused is None else refused
        pool = ThreadPoolExecutor(_PARALLEL_QUERIES, "prometheus")
        try:
            futures = {name: pool.submit(self.client.query, text, grid, live) for name, text in queries.items()}
            for name, future in futures.items():
                try:
                    answers[name] = future.result()
                except BadQuery as error:
                    refused[str(name)] = f"{self.client.url} refuses the query for {name}: {error}"
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return answers


def _labelled(samples: Samples, incidents: Matrix, host_rows: HostRows, grid: Grid) -> LabelledSamples:
    rows, truth = host_rows.find(incidents.labels), np.zeros((len(samples.hosts), grid.steps))
    np.maximum.at(truth, rows[rows >= 0], np.abs(incidents.values[rows >= 0]) > 0)
    labels = truth[samples.host_index, np.searchsorted(grid.times, samples.times)]
    return LabelledSamples(
        samples.hosts, samples.groups, samples.features, samples.host_index, samples.times, samples.values, labels
    )


def _padded(values: Floats, rows: int) -> Floats:
    """With rows of NaN for the hosts that later queries have added."""
    return values if len(values) == rows else np.pad(values, ((0, rows - len(values)), (0, 0)), constant_values=np.nan)
