"""The charts' history: faithful, bounded, and never another host's."""

import shutil

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY
from monitord.config.detection import DetectionConfig
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.detect.views import Maintenance
from monitord.durations import HOUR, MINUTE, Duration
from monitord.samples import Samples
from monitord.server.storage import snapshot
from monitord.server.ui.charts import read_curves
from monitord.server.ui.history import SPAN, ChartHistory
from monitord.server.ui.history_file import HistoryFiles
from tests.support.machine import CHECKOUT

HOSTS = [f"h{number}" for number in range(20)]


class Bench:
    def __init__(self, interval=MINUTE, model="gaussian"):
        self.engine = Engine(Config(interval=Duration(interval), detection=DetectionConfig(model=model)))
        self.history, self.now, self.random = ChartHistory(), MONDAY, np.random.default_rng(0)

    def add(self, hosts, features=("a", "b"), group="g", **levels):
        values = self.random.normal(100, 1, (len(hosts), len(features)))
        for host, level in levels.items():
            values[hosts.index(host)] = level
        times = np.full(len(hosts), self.now)
        self.engine.add(Samples(hosts, [group] * len(hosts), features, np.arange(len(hosts)), times, values))

    def step(self, *arguments, **levels):
        self.add(*arguments, **levels)
        self.now += self.engine.config.interval
        for results in self.engine.advance(self.now):
            self.history.add(self.engine, results, self.now)
        self.history.compact(self.engine, self.now)

    def locate(self, host, feature):
        series, slot = self.engine.series, self.engine.hosts.slots[host]
        return slot, np.array([one for one in series.of(slot) if series.feature(one).name == feature])

    def series(self, host, feature="b"):
        slot, ids = self.locate(host, feature)
        points = self.history.read_samples(self.engine, slot, ids, 0)
        return points.times, points.series[:, 0, 0]

    def band(self, host, feature="b"):
        points = self.history.read_bands(self.engine, *self.locate(host, feature))
        return points.times, *points.series[..., 0].T

    @property
    def bytes(self):
        return sum(step.hosts.nbytes + step.series.nbytes for step in self.history.samples + self.history.bands)


def test_one_samples_spike_is_still_there_hours_later():
    bench = Bench(interval=30)
    for step in range(2 * 60 * 3):
        bench.step(HOSTS, **({"h3": 500} if step == 77 else {}))
    times, values = bench.series("h3")
    assert values.max() == 500
    assert times[values.argmax()] == MONDAY + 77 * 30
    assert times[0] < MONDAY + 5 * MINUTE and np.diff(times).max() < 10 * MINUTE and times[-1] == bench.now - 30
    times, low, high = bench.band("h3")
    assert len(times) == 6 and (low < 99).all() and (high > 101).all() and high.max() < 110


def test_a_new_host_or_feature_inherits_nothing():
    bench = Bench()
    for _ in range(5):
        bench.step(HOSTS, h19=7, h0=1)
    bench.engine.forget(["h0"], bench.now)
    bench.history.remove([event.slot for event in bench.engine.take_events() if event.kind == "removed"])
    for _ in range(5):
        bench.step(["new", *HOSTS[1:]], ("0", "a", "b"), h19=7, new=2)
    np.testing.assert_equal(bench.series("h19")[1], [7] * 10)
    for feature in "0ab":
        np.testing.assert_equal(bench.series("new", feature)[1], [np.nan] * 5 + [2] * 5)
    np.testing.assert_equal(bench.series("h19", "0")[1], [np.nan] * 5 + [7] * 5)
    slot, ids = bench.locate("new", "a")
    assert np.isnan(bench.history.read_samples(bench.engine, slot, ids, 0).hosts[:5]).all()


def test_an_outage_is_a_gap():
    bench = Bench()
    for step in range(10):
        bench.step(HOSTS)
        bench.now += HOUR * (step == 4)
    assert np.isnan(bench.series("h1")[1]).sum() == 1


def test_a_host_pays_for_its_own_series_alone_and_a_group_for_nothing():
    plain, mixed = Bench(), Bench()
    plain.step(HOSTS)
    for host in HOSTS[:10]:
        mixed.add([host], group=host)
    mixed.add(["h10"], ("c", "d"))
    mixed.step(HOSTS[11:])
    assert mixed.bytes == plain.bytes


@pytest.mark.parametrize("most", [10**9, 60_000])
def test_a_week_fits_the_room_though_hosts_come_and_go(monkeypatch, most):
    monkeypatch.setattr("monitord.server.ui.history.MOST_BYTES", most)
    bench, features = Bench(15 * MINUTE), [f"f{number}" for number in range(16)]
    for step in range(int(1.1 * SPAN / (15 * MINUTE))):
        bench.engine.forget(HOSTS[1:][step % 20 :][:1], bench.now)
        bench.step(HOSTS, features)
    assert bench.bytes <= min(1.2 * most, 14_000 * len(HOSTS))
    assert SPAN * 0.8 <= bench.now - bench.series("h0", "f1")[0][0] <= SPAN * 1.1


@pytest.mark.parametrize("hosts", [HOSTS, ["h3"]], ids=["scored", "learning"])
def test_at_every_age_a_step_is_one_step_and_each_point_is_a_sample_at_its_own_time(hosts):
    bench, sent = Bench(interval=30), {}
    for step in range(150):
        sent[bench.now] = (100 if step < 47 else 480) + step / 100
        bench.step(hosts, h3=sent[bench.now])
        times, values = bench.series("h3")
        assert (np.diff(times) > 0).all()
        np.testing.assert_allclose(values, [sent[time] for time in times], rtol=1e-6)


def curve_of(bench, host, relearnt=()):
    return read_curves(bench.engine, bench.history, bench.engine.hosts.slots[host], ["b"], 0, relearnt)[0].points


def test_samples_in_maintenance_are_at_their_own_times():
    bench = Bench()
    for step in range(20):
        if step == 5:
            bench.engine.set_maintenance([Maintenance("h3", None, bench.now + HOUR)], bench.now)
        bench.step(HOSTS, h3=100 + step)
    np.testing.assert_equal(curve_of(bench, "h3")[:2], [MONDAY + MINUTE * np.arange(20), 100 + np.arange(20)])


def test_a_new_normal_leaves_the_past_band_as_it_was():
    bench = Bench(model="adaptive")
    for step in range(100):
        bench.step(HOSTS, **({"h3": 500} if step > 90 else {}))
    before, accepted = curve_of(bench, "h3"), bench.now
    bench.engine.accept(["h3"], accepted)
    for _ in range(10):
        bench.step(HOSTS, h3=500)
    times, values, low, high, _ = curve_of(bench, "h3", [accepted])
    assert (high[(times < accepted) & (times > accepted - 20 * MINUTE)] < 200).all() and before[3, -2] < 200
    assert ((low <= values) & (values <= high))[times >= accepted].all()


def test_a_crash_loses_only_what_came_after_the_last_save_and_a_save_writes_little(tmp_path):
    bench, files, features = Bench(), HistoryFiles(tmp_path), [f"f{number}" for number in range(48)]
    for step in range(1, 401):
        bench.step(HOSTS, features)
        if step % 5 == 0:
            files.save(bench.history, bench.engine)
        if step % 100 == 0:
            saved = bench.series("h3", "f7"), bench.band("h3", "f7")
            files = HistoryFiles(tmp_path)
            bench.history = files.load(bench.engine)
            np.testing.assert_equal((bench.series("h3", "f7"), bench.band("h3", "f7")), saved)
    hourly = sum(path.stat().st_size for path in tmp_path.iterdir())
    assert len(list(tmp_path.iterdir())) == 12 and 24 * hourly / len(HOSTS) < 2e6


def test_saved_history_finds_its_hosts_and_features_by_name(tmp_path):
    before, after = Bench(), Bench()
    for step in range(100):
        before.step(HOSTS, h3=step)
    HistoryFiles(tmp_path).save(before.history, before.engine)
    after.step(HOSTS[:1:-1], ("b", "0"))
    after.history, after.now = HistoryFiles(tmp_path).load(after.engine), before.now
    np.testing.assert_equal(after.series("h3"), before.series("h3"))
    np.testing.assert_equal(after.band("h4"), before.band("h4"))
    assert np.isnan(after.series("h3", "0")[1]).all()
    after.step(HOSTS, h3=500)
    np.testing.assert_equal(after.series("h3")[1][-2:], [99, 500])


def test_the_charts_of_release_0_1_0_open(tmp_path, caplog):
    shutil.unpack_archive(CHECKOUT / "tests/released/charts/0.1.0.tar.gz", tmp_path)
    bench = Bench()
    bench.add(["db-1"], ["a", "c"], "db")
    bench.step(["web-1", "web-2"])
    bench.history = HistoryFiles(tmp_path).load(bench.engine)
    times, values = bench.series("web-2")
    assert times[0] == MONDAY and times[-1] == MONDAY + 98 * MINUTE and np.diff(times).max() < 10 * MINUTE
    assert (np.diff(values) >= 0).all()
    np.testing.assert_allclose(values[-20:], 1000 + np.arange(79, 99), rtol=0.002)
    np.testing.assert_allclose(bench.series("db-1", "c")[1], 7, rtol=0.002)
    times, low, high = bench.band("web-1")
    assert len(times) >= 3 and low[-1] < 100 < high[-1] and not caplog.text


@pytest.mark.parametrize(("content", "kept"), [(b"torn", False), (snapshot.preamble(snapshot.VERSION + 1), True)])
def test_an_unusable_file_gives_empty_charts_and_a_newer_one_is_left_alone(tmp_path, caplog, content, kept):
    (tmp_path / "charts").write_bytes(content)
    bench, file = Bench(), HistoryFiles(tmp_path)
    file.save(file.load(bench.engine), bench.engine)
    assert "the charts lack" in caplog.text
    assert ((tmp_path / "charts").read_bytes() == content) == kept
