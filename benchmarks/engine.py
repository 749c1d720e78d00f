"""Score plus learn through the engine, beside River's GaussianScorer: 16 features, one 10 s interval a call.

Simulated hosts of mixed roles and sizes first get 30 hours of past, a sample every 15 minutes. Then the hour around
midnight is timed, so that work done once an hour or once a day is in it. Ungrouped hosts have to find their peers.
Memory is the growth of a fresh process's peak, working space included.
Hosts come in one order, as from a file; in changing order, looking up their names costs about a tenth more.
"""

import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.measure import is_quick, row
from monitord.analysis.simulator import FEATURES, MONDAY, ROLES, Fleet
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import DAY, HOUR, MINUTE, Duration
from monitord.samples import DEFAULT_GROUP, Samples

PEER = "River's GaussianScorer per feature"
INTERVAL = 10.0
PAST_INTERVAL = 15 * MINUTE
MIDNIGHT = MONDAY + 2 * DAY
RIVER_GRACE = 3  # samples before River starts to score


class Cost(NamedTuple):
    seconds: float  # per host and sample
    bytes: float  # per host
    slowest: float  # seconds for one interval of all hosts


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def intervals(hosts: int, interval: float, start: float, span: float, group_size: int = 0) -> Iterator[Samples]:
    """With a `group_size`, hosts are alike and have groups; without, they are mixed and have none."""
    fleet = Fleet(hosts, interval, roles=["web"] if group_size else list(ROLES), mixed=not group_size)
    groups = [f"group-{index // group_size}" if group_size else DEFAULT_GROUP for index in range(hosts)]
    for samples in fleet.chunks(start, start + span, rows=hosts):
        yield replace(samples, groups=groups)


def feed(engine: Engine, samples: Samples) -> float:
    started = time.process_time()
    engine.add(samples)
    for _ in engine.advance(samples.times[-1] + engine.config.interval):
        pass
    engine.take_events()
    return time.process_time() - started


def monitord(hosts: int, span: float, group_size: int = 0) -> Cost:
    Engine.compile()  # its time and memory are the same for any fleet
    before, start = peak_bytes(), MIDNIGHT - span / 2 // PAST_INTERVAL * PAST_INTERVAL
    engine = Engine(Config(interval=Duration(PAST_INTERVAL)))
    for samples in intervals(hosts, PAST_INTERVAL, start - 30 * HOUR, 30 * HOUR, group_size):
        feed(engine, samples)
    engine.reconfigure(Config(interval=Duration(INTERVAL)))
    spent = [feed(engine, samples) for samples in intervals(hosts, INTERVAL, engine.closed_until, span, group_size)]
    return Cost(np.mean(spent) / hosts, (peak_bytes() - before) / hosts, max(spent))


def river(hosts: int) -> Cost:
    from river.anomaly import GaussianScorer

    tables = [samples.values for samples in intervals(hosts, INTERVAL, MIDNIGHT, (RIVER_GRACE + 6) * INTERVAL)]
    before = peak_bytes()
    scorers = [[GaussianScorer(grace_period=RIVER_GRACE) for _ in FEATURES] for _ in range(hosts)]
    spent = []
    for table in tables:
        rows, started = table.tolist(), time.process_time()
        for own, values in zip(scorers, rows, strict=True):
            for scorer, value in zip(own, values, strict=True):
                scorer.score_one(None, value)
                scorer.learn_one(None, value)
        spent.append(time.process_time() - started)
    return Cost(np.mean(spent[RIVER_GRACE:]) / hosts, (peak_bytes() - before) / hosts, max(spent))


def main() -> None:
    hosts, grouped, span = (1000, 100, 5 * MINUTE) if is_quick(__doc__) else (10_000, 5000, HOUR)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        theirs, ours = fresh.submit(river, hosts).result(), fresh.submit(monitord, hosts, span).result()
        fleet = f"{hosts:,} ungrouped hosts × {len(FEATURES)} features"
        row(f"score and learn a host's sample, {fleet}", ours.seconds, "s", PEER, theirs.seconds)
        row(f"slowest {INTERVAL:g} s interval", ours.slowest, "s")
        row("engine memory per host", ours.bytes, "B", PEER, theirs.bytes)
        small, whole = (fresh.submit(monitord, grouped, span, size).result() for size in (5, grouped))
        what, against = f"score and learn a host's sample, {grouped // 5:,} groups of 5", f"one group of {grouped:,}"
        row(what, small.seconds, "s", against, whole.seconds)


if __name__ == "__main__":
    main()
