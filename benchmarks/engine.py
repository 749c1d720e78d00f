"""Score plus learn through the engine, beside River's GaussianScorer: 16 features, one 10 s interval a call.

500 simulated hosts are grown for 30 hours, and what they learnt is copied to a large fleet. The interval that turns
the hour, in which every host learns and refits its correlations, is timed along with the five minutes after it, and
the two are weighted as in an hour. Memory is the growth of a fresh process's peak, working space included.
Hosts come in one order, as from a file; in changing order, looking up their names costs about a tenth more.
River keeps objects for each host, so it is measured on the smaller fleet only.
"""

import multiprocessing
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.measure import is_quick, row
from monitord.analysis.simulator import FEATURES, MONDAY, Fleet
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import HOUR, MINUTE, Duration
from monitord.samples import DEFAULT_GROUP, Samples

PEER = "River's GaussianScorer per feature"
ORIGINALS = 500
INTERVAL = 10.0
TURN = MONDAY + 30 * HOUR
RIVER_GRACE = 3  # samples before River starts to score


class Cost(NamedTuple):
    seconds: float  # per host and sample
    bytes: float  # per host


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def intervals(hosts: int, start: float, end: float) -> Iterator[Samples]:
    fleet = Fleet(ORIGINALS, INTERVAL, mixed=True)
    names, groups, index = [f"host-{number}" for number in range(hosts)], [DEFAULT_GROUP] * hosts, np.arange(hosts)
    for now in np.arange(start, end, INTERVAL):
        values = fleet.between(now, now + INTERVAL).values[index % ORIGINALS]
        yield Samples(names, groups, FEATURES, index, np.full(hosts, now), values)


def feed(engine: Engine, samples: Samples) -> float:
    started = time.process_time()
    engine.add(samples)
    for _ in engine.advance(samples.times[-1] + engine.config.interval):
        pass
    engine.take_events()
    return time.process_time() - started


def monitord(hosts: int) -> Cost:
    grown, start = Engine(Config(interval=Duration(2 * MINUTE))), TURN - 2 * MINUTE
    for chunk in Fleet(ORIGINALS, 2 * MINUTE, mixed=True).chunks(MONDAY, start, rows=ORIGINALS):
        feed(grown, chunk)
    before = peak_bytes()
    engine = Engine(Config(interval=Duration(INTERVAL)))
    stream = intervals(hosts, start, TURN + INTERVAL + 5 * MINUTE)
    feed(engine, next(stream))
    memory, learnt = (each.groups[DEFAULT_GROUP].model.hosts for each in (engine, grown))
    for first in range(0, hosts, ORIGINALS):
        memory.copy_from(learnt, np.arange(ORIGINALS), first + np.arange(ORIGINALS), np.arange(len(FEATURES)))
    engine.hosts.first_seen[:] = MONDAY
    spent = {samples.times[0]: feed(engine, samples) for samples in stream}
    usual = np.mean([seconds for now, seconds in spent.items() if now > TURN])
    return Cost((usual + (spent[TURN] - usual) * INTERVAL / HOUR) / hosts, (peak_bytes() - before) / hosts)


def river(hosts: int) -> Cost:
    from river.anomaly import GaussianScorer

    tables = [samples.values for samples in intervals(hosts, TURN, TURN + (RIVER_GRACE + 6) * INTERVAL)]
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
    return Cost(np.mean(spent[RIVER_GRACE:]) / hosts, (peak_bytes() - before) / hosts)


def main() -> None:
    sizes = (1000,) if is_quick(__doc__) else (10_000, 100_000)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        theirs = fresh.submit(river, sizes[0]).result()
        for hosts in sizes:
            ours, fleet = fresh.submit(monitord, hosts).result(), f"{hosts:,} hosts × {len(FEATURES)} features"
            row(f"score and learn a host's sample, {fleet}", ours.seconds, "s", PEER, theirs.seconds)
            row(f"engine memory per host, {fleet}", ours.bytes, "B", PEER, theirs.bytes)


if __name__ == "__main__":
    main()
