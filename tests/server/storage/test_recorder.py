"""Recorded samples: what `replay` and `evaluate` read, within the room that they are given."""

import csv
import gzip
import json

import numpy as np

from monitord.analysis.simulator import MONDAY, Fleet
from monitord.config.detection import DetectionConfig
from monitord.config.operations import OperationsConfig
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.samples import Samples
from monitord.server.storage.recorder import Recorder
from monitord.sources.files.table import read_table
from tests.support.processes import run_monitord
from tests.support.site import Site

CONFIG = Config(detection=DetectionConfig(model="gaussian"))


def record(recorder, engine, samples, megabytes=1000):
    engine.add(samples)
    for results in engine.advance(samples.times.max() + 10):
        recorder.add(engine, results)
    recorder.flush(OperationsConfig(record_megabytes=megabytes))


def test_replay_and_evaluate_take_the_verdicts_as_labels(stack, tmp_path):
    # A backlog is not recorded, so the daemon learns live, as the replay must.
    with Site(stack.server({"operations": {"record_samples": True}}, fast=True), warm=False) as site:
        for host, verdict in (("db-1", "real"), ("db-2", "false"), ("db-3", None), ("web-1", "real")):
            site.wait_intervals(5)
            site.fall_sick(host)
            site.wait_intervals(3)
            site.recover(host)
            assert verdict is None or site.post("verdict", incident=host, verdict=verdict).status == 200
        site.daemon.stop()
    folder = site.daemon.state_dir / "recordings"

    table = read_table([folder], Config())
    slow = table.values[:, table.features.index("disk_latency_seconds")] > 0.4
    labels = {host: table.labels[slow & (table.host_index == table.hosts.index(host))] for host in site.hosts}
    assert {table.hosts[index] for index in table.host_index[table.labels == 1]} == {"db-1", "web-1"}
    assert (labels["db-2"] == 0).all() and np.isnan(labels["db-3"]).any()

    replayed = run_monitord("replay", folder, "--config", site.daemon.config_file, "--output", tmp_path / "scores.csv")
    assert replayed.returncode == 0, replayed.stderr
    with (tmp_path / "scores.csv").open() as scores:
        assert {row["host"] for row in csv.DictReader(scores) if row["alert"] == "1"} == {
            "db-1",
            "db-2",
            "db-3",
            "web-1",
        }
    evaluated = run_monitord("evaluate", folder, "--model", "gaussian", "--json")
    assert evaluated.returncode == 0, evaluated.stderr
    assert json.loads(evaluated.stdout)["validation"]["recall"] > 0


def test_values_come_back_exactly_with_odd_names_and_a_new_feature(tmp_path):
    recorder, engine = Recorder(tmp_path), Engine(CONFIG)
    hosts, index = ['a,"b', "=1+1"], np.arange(2)
    first, second = np.array([[0.1 + 0.2], [1e-300]]), np.array([[1 / 3, np.nan], [2.0, 1e29]])
    record(recorder, engine, Samples(hosts, ["g", "h"], ['q{x="1,2"}'], index, np.full(2, MONDAY), first))
    record(
        recorder, engine, Samples(hosts, ["g", "h"], ['q{x="1,2"}', "label"], index, np.full(2, MONDAY + 10), second)
    )
    table = read_table([tmp_path], Config())
    assert sorted(table.features) == ["label_value", 'q{x="1,2"}']
    assert sorted(table.values[:, table.features.index('q{x="1,2"}')]) == [1e-300, 0.1 + 0.2, 1 / 3, 2]
    assert np.isnan(table.values).sum() == 3 and table.labels is None and 'a,"b' in table.hosts
    assert all(b'"\'=1+1"' in gzip.decompress(path.read_bytes()) for path in tmp_path.iterdir())


def test_hosts_with_features_of_their_own_share_one_file_though_they_report_in_turn(tmp_path):
    recorder, engine = Recorder(tmp_path), Engine(CONFIG)
    for step in range(12):
        name, times, values = "abc"[step % 3], np.array([MONDAY + 10 * step]), np.array([[step, -step]], float)
        record(recorder, engine, Samples([name], ["g"], [f"of_{name}", "common"], np.zeros(1, int), times, values))
    table = read_table([tmp_path], Config())
    assert len(list(tmp_path.iterdir())) == 3
    for host, time, row in zip(table.host_index, table.times, table.values, strict=True):
        known = {name: value for name, value in zip(table.features, row, strict=True) if not np.isnan(value)}
        assert known == {f"of_{table.hosts[host]}": (time - MONDAY) / 10, "common": (MONDAY - time) / 10}


def test_the_oldest_files_make_room(tmp_path):
    recorder, engine, fleet = Recorder(tmp_path), Engine(CONFIG), Fleet(hosts=100)
    for samples in fleet.chunks(MONDAY, MONDAY + 2000, rows=2000):
        record(recorder, engine, samples, megabytes=1)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1e6
    times = read_table([tmp_path], Config()).times
    assert times.max() == MONDAY + 1990 and MONDAY < times.min() < MONDAY + 1600
    assert recorder.dropped == 0


def test_a_write_cut_short_by_a_crash_is_mended(tmp_path):
    engine, fleet, recorder = Engine(CONFIG), Fleet(hosts=6), Recorder(tmp_path)
    for start in (0, 100):
        record(recorder, engine, fleet.between(MONDAY + start, MONDAY + start + 100))
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-50])
    record(Recorder(tmp_path), engine, fleet.between(MONDAY + 200, MONDAY + 300))
    assert sum(gzip.decompress(path.read_bytes()).count(b"\n") - 1 for path in tmp_path.iterdir()) == 120


def test_samples_that_cannot_be_written_are_counted(tmp_path):
    engine, fleet, recorder = Engine(CONFIG), Fleet(hosts=6), Recorder(tmp_path / "recordings")
    recorder.folder.touch()
    record(recorder, engine, fleet.between(MONDAY, MONDAY + 100))
    assert recorder.dropped == 60 and "cannot record" in recorder.problem
    recorder.folder.unlink()
    record(recorder, engine, fleet.between(MONDAY + 100, MONDAY + 200))
    assert recorder.dropped == 60 and recorder.problem is None
