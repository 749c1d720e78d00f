"""The charts' history: faithful, bounded, and never another host's."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.analysis.simulator import MONDAY
from monitord.config.detection import DetectionConfig
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import HOUR, MINUTE, Duration
from monitord.samples import Samples
from monitord.server.storage import snapshot
from monitord.server.ui.history import FIRST_FEATURE, HOST_BYTES, SPAN, History
from monitord.server.ui.history_file import HistoryFile
from monitord.server.ui.ring import decode, encode


class Bench:
    def __init__(self, interval=MINUTE):
        self.engine = Engine(Config(interval=Duration(interval), detection=DetectionConfig(model="gaussian")))
        self.history, self.now, self.random = History(), MONDAY, np.random.default_rng(0)

    def step(self, hosts, features=("a", "b"), **levels):
        values = self.random.normal(100, 1, (len(hosts), len(features)))
        for host, level in levels.items():
            values[hosts.index(host)] = level
        times = np.full(len(hosts), self.now)
        self.engine.add(Samples(hosts, ["g"] * len(hosts), features, np.arange(len(hosts)), times, values))
        self.now += self.engine.config.interval
        for verdicts in (results.block for results in self.engine.advance(self.now)):
            self.history.add(self.engine, verdicts, self.now)

    def series(self, host, feature="b"):
        times, values, peers = self.history.samples(self.engine, self.engine.hosts.slots[host], [feature], 0)
        return times, values[:, FIRST_FEATURE], peers[:, FIRST_FEATURE]


HOSTS = [f"h{number}" for number in range(20)]


@given(st.floats(-1e30, 1e30))
def test_a_number_comes_back_to_three_figures(number):
    assert decode(encode(np.array([number])))[0] == pytest.approx(number, rel=0.0014, abs=2e-9)


def test_missing_stays_missing_and_zero_zero():
    np.testing.assert_equal(decode(encode(np.array([np.nan, 0.0]))), [np.nan, 0])


def test_one_samples_spike_is_still_there_hours_later():
    bench = Bench(interval=30)
    for step in range(2 * 60 * 3):
        bench.step(HOSTS, **({"h3": 500} if step == 77 else {}))
    times, values, peers = bench.series("h3")
    assert values.max() == pytest.approx(500, rel=0.002)
    assert abs(times[values.argmax()] - (MONDAY + 77 * 30)) <= 5 * MINUTE
    assert times[0] == MONDAY and np.diff(times).max() <= 5 * MINUTE and times[-1] - times[-2] == MINUTE
    assert np.abs(peers - 100).max() < 2


def test_history_follows_a_host_through_changes_of_members_and_features():
    bench = Bench()
    for _ in range(5):
        bench.step(HOSTS, h19=7, h0=1)
    bench.engine.forget(["h0"], bench.now)
    (removed,) = (event for event in bench.engine.take_events() if event.kind == "removed")
    bench.history.remove(removed.slot, removed.time)
    for _ in range(5):
        bench.step(["new", *HOSTS[1:]], ("0", "a", "b"), h19=7, new=2)
    assert bench.engine.hosts.slots["new"] == removed.slot
    assert bench.series("h19")[1] == pytest.approx([7] * 9, rel=0.002)
    assert bench.series("new")[1] == pytest.approx([2] * 4, rel=0.002)
    assert np.isnan(bench.series("h19", "0")[1]).sum() == 5


def test_an_outage_is_a_gap():
    bench = Bench()
    for step in range(10):
        bench.step(HOSTS)
        bench.now += HOUR * (step == 4)
    assert np.isnan(bench.series("h1")[1]).sum() == 1


def test_a_newcomer_does_not_inherit_the_column_of_a_host_that_left():
    bench = Bench()
    for hosts in (HOSTS, [*HOSTS, "spare"], HOSTS[1:], [*HOSTS[1:], "new"]):
        for gone in bench.engine.hosts.slots.keys() - hosts:
            bench.engine.add(Samples([gone], ["other"], ["a"], np.array([0]), np.array([bench.now]), np.ones((1, 1))))
        for _ in range(3):
            bench.step(hosts, h19=7, **({"new": 2} if "new" in hosts else {}))
    assert bench.series("h19")[1] == pytest.approx([7] * 11, rel=0.002)
    assert bench.series("new")[1] == pytest.approx([2] * 2, rel=0.002)


def test_saved_history_finds_its_hosts_by_name(tmp_path):
    before, after = Bench(), Bench()
    for step in range(100):
        before.step(HOSTS, h3=step)
    HistoryFile(tmp_path).save(before.history, before.engine)
    after.step(HOSTS[:1:-1])
    after.history, after.now = History(), before.now
    HistoryFile(tmp_path).load(after.history, after.engine)
    np.testing.assert_equal(after.series("h3")[:2], before.series("h3")[:2])
    for _ in range(2):
        after.step(HOSTS, h3=500)
    assert after.series("h3")[1][-2:] == pytest.approx([98, 500], rel=0.002)


@pytest.mark.parametrize(("content", "kept"), [(b"torn", False), (snapshot.preamble(snapshot.VERSION + 1), True)])
def test_an_unusable_file_gives_empty_charts_and_a_newer_one_is_left_alone(tmp_path, caplog, content, kept):
    (tmp_path / "charts").write_bytes(content)
    bench, file = Bench(), HistoryFile(tmp_path)
    file.load(bench.history, bench.engine)
    file.save(bench.history, bench.engine)
    assert "the charts start empty" in caplog.text
    assert ((tmp_path / "charts").read_bytes() == content) == kept


@pytest.mark.parametrize(("size", "width"), [(1, 16), (2, 16), (150, 16), (150, 128)])
def test_a_host_costs_at_most_8_kib_though_members_come_and_go(size, width):
    bench, hosts, features = Bench(), [f"h{number}" for number in range(size)], [f"f{i}" for i in range(width)]
    tracemalloc.start()
    try:
        for step in range(int(1.1 * SPAN / MINUTE)):
            bench.engine.forget(hosts[1:][step % size :][:1], bench.now)
            bench.step(hosts, features)
        held = tracemalloc.get_traced_memory()[0]
        times = bench.series("h0", "f1")[0]
        bench.history = None
        held -= tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert HOST_BYTES / 2 < held / len(hosts) <= HOST_BYTES
    assert bench.now - times[0] >= SPAN * 0.9
