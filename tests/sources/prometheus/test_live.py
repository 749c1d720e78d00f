"""Live reads ask no more often than Prometheus scrapes, and lose nothing by it."""

import time

import numpy as np
import pytest

from monitord.sources.prometheus.source import Source
from tests.sources.prometheus.history import lines, node_series, store_with
from tests.sources.prometheus.proxy import FaultyProxy
from tests.sources.prometheus.reading import configured

START = (time.time() // 3600 - 4) * 3600
END = START + 600
INTERVAL = 10
PERIODS = {5: INTERVAL, 15: 15, 45: 22.5, 60: 30}  # by scrape interval


def texts():
    def node(host, job, times, cores=1):
        series = node_series(f'instance="{host}",job="{job}"', times)
        for core in range(1, cores):
            series |= {name.replace('cpu="0"', f'cpu="{core}"'): values for name, values in series.items()}
        return lines(series, times)

    for every in PERIODS:
        for offset in (1, 4, 8, 13):
            yield node(f"host-{offset}", every, np.arange(START - 300 + offset, END, every))
    yield node("old", "growing", np.arange(START - 299, END, 15))
    yield node("new", "growing", np.arange(START + 61, END, 15), cores=2)
    times = np.arange(START - 299, END, 10)
    yield lines({'queue{instance="appliance",job="15"}': times % 7}, times)


@pytest.fixture(scope="module")
def prometheus(module_stack):
    return store_with(module_stack, "prometheus", texts())


def poll(server, job, seconds=300, **settings):
    """As the daemon does. Gives each read's samples, by host."""
    source, now, reads = Source(configured(server.url, selector=f'job="{job}"', **settings)), START, []
    while now < START + seconds:
        samples = source.latest(now + 0.01, INTERVAL).samples
        rows = zip(samples.host_index, samples.values.tolist(), strict=True)
        reads.append({samples.hosts[host]: dict(zip(samples.features, row, strict=True)) for host, row in rows})
        now += source.period(INTERVAL) - now % source.period(INTERVAL)
    return reads


@pytest.mark.parametrize(("every", "period"), PERIODS.items())
def test_reads_follow_the_scrape_interval_and_each_scrape_gives_a_sample(prometheus, every, period):
    reads = poll(prometheus, every, 180)
    assert len(reads) == 180 / period
    for host in reads[0]:
        assert sum(host in read for read in reads) == pytest.approx(180 / max(every, INTERVAL), abs=1)


def test_a_host_without_node_exporter_is_read_each_interval(prometheus):
    assert sum("appliance" in read for read in poll(prometheus, 15, 100, queries={"queue": "queue"})) == 10


def test_cores_are_counted_rarely_but_a_new_hosts_as_soon_as_it_has_rates(stack, prometheus):
    proxy = FaultyProxy(stack, prometheus)
    reads = poll(proxy, "growing")
    assert {read["old"]["cpu_cores"] for read in reads} == {1}
    assert {sample["cpu_cores"] for sample in [read["new"] for read in reads if "new" in read][1:]} == {2}
    assert sum("count without (cpu)" in form["query"] for form in proxy.requests) <= len(reads) / 3
