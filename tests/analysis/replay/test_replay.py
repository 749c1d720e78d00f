import csv
import gzip
import json
import re
import signal
import subprocess
import time
from itertools import groupby

import numpy as np
import pytest

from monitord.analysis.replay.run import Rows
from monitord.analysis.replay.summary import Catch, Tally
from monitord.analysis.simulator import FEATURES, MONDAY, Fault, Fleet
from monitord.cli import main
from monitord.config.loader import load_config
from monitord.detect.views import rounded
from monitord.durations import DAY, HOUR, WEEK
from monitord.server.daemon import Daemon
from tests.support.processes import MONITORD, run_monitord
from tests.support.waiting import eventually

MODELS = ["adaptive", "gaussian", "multivariate"]
COMPARED = ("log_p", "score", "alert", "critical")
HOG = Fault("cpu_hog", ["web-2"], MONDAY + 2.5 * DAY, 2 * HOUR)


def write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture(scope="module")
def fleet():
    """A header and rows: three days, a host that joins late, one with a gap, and one fault."""
    faults = [HOG, Fault("gap", ["web-3"], MONDAY, 2 * DAY), Fault("gap", ["db-1"], MONDAY + DAY, 5 * HOUR)]
    samples = Fleet(8, 300, roles=("web", "db"), faults=faults).between(MONDAY, MONDAY + 3 * DAY)
    cells = zip(
        samples.times.tolist(), samples.host_index, samples.values.tolist(), samples.labels.tolist(), strict=True
    )
    rows = [[at, samples.hosts[host], samples.groups[host], *values, label] for at, host, values, label in cells]
    return ["timestamp", "host", "group", *FEATURES, "label"], rows


@pytest.fixture
def replay(tmp_path):
    def replay(header, rows, *flags):
        table, scores = write(tmp_path / "table.csv", header, rows), tmp_path / "scores.csv"
        assert main(["replay", str(table), "--output", str(scores), *map(str, flags)]) == 0
        with scores.open(newline="") as file:
            return list(csv.DictReader(file))

    return replay


def column(scores, name):
    return np.array([float(row[name] or "nan") for row in scores])


def assert_same_scores(scores, expected):
    assert [(row["timestamp"], row["host"]) for row in scores] == [(row["timestamp"], row["host"]) for row in expected]
    for name in COMPARED:
        np.testing.assert_allclose(column(scores, name), column(expected, name), rtol=1e-3, atol=1e-3)


def test_a_row_per_host_and_interval_and_a_summary_that_finds_the_fault(replay, fleet, capsys):
    scores = replay(*fleet)
    assert ",".join(scores[0]) == "timestamp,host,log_p,score,alert,critical,leading_feature,log_epsilon,incident"
    assert sorted((int(row["timestamp"]), row["host"]) for row in scores) == sorted(tuple(row[:2]) for row in fleet[1])
    (during,) = [row for row in scores if row["host"] == "web-2" and float(row["timestamp"]) == HOG.start + HOUR]
    assert during["alert"] == "1"
    assert during["leading_feature"] in FEATURES
    summary = capsys.readouterr().out
    for words in ("8 hosts over 3d", "every 5m", "1 of 1 (100%)", "Noisiest hosts", "web-2"):
        assert words in summary


@pytest.mark.parametrize("model", MODELS)
def test_cutting_off_the_end_changes_no_earlier_score(replay, fleet, model):
    header, rows = fleet
    whole = replay(header, rows, "--model", model)
    for cut in (MONDAY + 1.9 * DAY + 700, HOG.start + 900):
        earlier = replay(header, [row for row in rows if row[0] < cut], "--model", model)
        assert_same_scores(earlier, whole[: len(earlier)])


def test_the_size_of_chunks_changes_neither_scores_nor_summary(replay, fleet, monkeypatch, capsys):
    whole, summary = replay(*fleet), capsys.readouterr().out
    monkeypatch.setattr("monitord.sources.files.chunks._CHUNK_CELLS", 1)
    assert_same_scores(replay(*fleet), whole)
    assert capsys.readouterr().out == summary


@pytest.mark.parametrize("model", MODELS)
def test_order_units_of_unknown_features_and_labels_change_no_alert(replay, fleet, model):
    header = [*fleet[0][:3], *(f"m{i}" for i in range(len(FEATURES))), "label"]
    expected = column(replay(header, fleet[1], "--model", model), "alert")
    units = 10.0 ** np.linspace(-7, 8, len(FEATURES))
    changed = [[*row[:3], *(units * row[3:-1]).tolist(), 1 - row[-1]][::-1] for row in reversed(fleet[1])]
    assert expected.any()
    np.testing.assert_array_equal(column(replay(header[::-1], changed, "--model", model), "alert"), expected)


def test_it_agrees_with_the_live_daemon(stack, replay):
    """Each second the daemon gets one sample a host, stamped in the middle of that second."""
    daemon = stack.server({"interval": "1s"})
    fleet, rows, live = Fleet(40, 1, roles=("web",)), [], []
    for _ in range(6):
        time.sleep(1.3 - time.time() % 1)
        second = int(time.time())
        values = fleet.between(second, second + 1).values.tolist()
        rows += [[second + 0.3, host, *row] for host, row in zip(fleet.hosts, values, strict=True)]
        samples = ({"timestamp": second + 0.3, "features": dict(zip(FEATURES, row, strict=True))} for row in values)
        now = time.time()
        daemon.post([{"host": h, "sent_at": now, "samples": [s]} for h, s in zip(fleet.hosts, samples, strict=True)])
    scores = replay(["timestamp", "host", *FEATURES], rows, "--interval", "1s")
    expected = {row["host"]: float(row["log_p"]) for row in scores[-40:]}
    deadline = time.monotonic() + 10
    while live != pytest.approx(expected, rel=1e-4) and time.monotonic() < deadline:
        time.sleep(0.2)
        live = daemon.metrics().by("host", "monitord_host_log_probability")
    assert live == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_it_agrees_with_the_daemon_through_an_incident(replay, fleet, model, tmp_path):
    """The daemon's own ingest and scoring, an interval at a time, on a simulated clock."""
    header, rows = fleet
    scores, live = replay(header, rows, "--model", model), {}
    config = load_config(
        None, {"interval": "5m", "detection.model": model, "server.state_dir": str(tmp_path / "state")}
    )
    daemon = Daemon(config)
    daemon.scorer.load()
    for start, batch in groupby(rows, key=lambda row: row[0]):
        reports = [
            {"host": host, "group": group, "sent_at": start, "samples": [{"timestamp": start, "features": features}]}
            for _, host, group, *values, _ in batch
            for features in [dict(zip(FEATURES, values, strict=True))]
        ]
        daemon.ingest.open_since = start
        daemon.ingest.accept(json.dumps(reports).encode(), None, start + 1)
        daemon.scorer.receive(daemon.ingest.take(), start + 1)
        daemon.scorer.close_intervals(start + 300, alerting=True)
        daemon.ingest.renew_allowances()
        hosts = daemon.scorer.engine.hosts
        for host, slot in hosts.slots.items():
            live[start, host] = [getattr(hosts, name)[slot] for name in COMPARED]
    daemon.scorer.close()
    assert column(scores, "alert").any()
    expected = [live[float(row["timestamp"]), row["host"]] for row in scores]
    np.testing.assert_allclose(
        np.transpose([column(scores, name) for name in COMPARED]), expected, rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_score_is_past_1_exactly_where_log_p_is_below_log_epsilon(replay, fleet, model):
    scores = [row for row in replay(*fleet, "--model", model) if row["score"] and row["log_p"]]
    past = column(scores, "score") > 1
    assert past.any() and not np.isnan(column(scores, "log_epsilon")).any()
    np.testing.assert_array_equal(past, column(scores, "log_p") < column(scores, "log_epsilon"))


def test_rounding_keeps_a_row_on_its_side_of_the_threshold():
    random = np.random.default_rng(0)
    log_epsilon, margin = random.normal(-30, 20, 1000), random.normal(0, 1e-6, 1000)
    log_p, threshold, score = rounded(log_epsilon - margin, log_epsilon, (1 + margin / 30).astype(np.float32))
    for past in (log_p < threshold, score > 1, score >= 1):
        np.testing.assert_array_equal(past, margin > 0)
    np.testing.assert_array_equal(threshold, log_epsilon.round(6))


def test_hosts_that_change_together_are_one_incident_however_the_table_is_cut(replay, monkeypatch, capsys):
    faults = [Fault("cpu_hog", ["db-2"], MONDAY + 2.2 * DAY, HOUR), Fault("cpu_hog", ["web"], MONDAY + 2.5 * DAY, HOUR)]
    samples = Fleet(16, 300, roles=("web", "db"), faults=faults).between(MONDAY, MONDAY + 2.6 * DAY)
    cells = zip(samples.times.tolist(), samples.host_index, samples.values.tolist(), strict=True)
    rows = [[at, samples.hosts[host], samples.groups[host], *values] for at, host, values in cells]
    scores = replay(["timestamp", "host", "group", *FEATURES], rows)
    assert all(bool(row["incident"]) == (row["alert"] == "1") for row in scores)

    def told(fault, prefix):
        during = (row for row in scores if abs(float(row["timestamp"]) - fault.start - HOUR / 2) < 300)
        return {row["incident"] for row in during if row["host"].startswith(prefix)}

    (alone,), (shared,) = told(faults[0], "db-2"), told(faults[1], "web")
    assert alone.startswith("db-2@") and shared not in ("", alone)
    assert re.search(r"^ +web +\S+ 12:\d\d UTC +\S+ 13:\d\d UTC +8 ", capsys.readouterr().out, re.MULTILINE)
    monkeypatch.setattr("monitord.sources.files.chunks._CHUNK_CELLS", 1)
    again = replay(["timestamp", "host", "group", *FEATURES], rows)
    assert [row["incident"] for row in again] == [row["incident"] for row in scores]


def test_samples_within_an_interval_are_averaged(replay):
    rows = [[60 * i, (i // 5) % 7 + (i % 5 - 2) * 3] for i in range(2000)]
    averaged = replay(["time", "a"], [[300 * i, i % 7] for i in range(400)])
    assert_same_scores(replay(["time", "a"], rows, "--interval", "5m"), averaged)


def test_incidents_false_hours_and_delay():
    times = np.arange(0, WEEK, 600)
    label, alert = np.zeros(len(times)), np.zeros(len(times), bool)
    label[100:106] = label[500:503] = 1
    label[102] = np.nan  # an unlabelled row does not split an incident
    alert[103:109] = True  # half an hour late, and on for half an hour after: not false
    alert[299:302] = True  # false, in two clock hours
    zeros = np.zeros(len(times), np.intp)
    rows, tally = (
        Rows(times, zeros, -2.0 * alert, zeros - 1.0, alert * 2.0, alert, zeros > 0, zeros, alert * 1, label),
        Tally(600),
    )
    for part in np.split(np.arange(len(times)), [101, 104, 300]):
        tally.add(rows.pick(part))
    assert tally.catch(critical=False) == Catch(2, 1, pytest.approx(2, rel=0.01), 1800)
    assert tally.catch(critical=True) == Catch(2, 0, 0, None)
    assert [(alert.start, alert.end) for alert in tally.alerts()] == [(61_800, 65_400), (179_400, 181_200)]


def test_names_keep_their_spelling_and_formulas_stay_text(replay):
    names = ["Web-1:9100", "=1+1", 'a,"b"', "100%s", "007"]
    scores = replay(["time", "host", "@x"], [[60 * i, name, i % 3] for i in range(300) for name in names])
    assert {row["host"] for row in scores} == {"Web-1:9100", "'=1+1", 'a,"b"', "100%s", "007"}
    assert scores[-1]["leading_feature"] == "'@x"


def test_no_input_is_overwritten_and_no_output_half_written(tmp_path, capsys):
    table, scores = write(tmp_path / "t.csv", ["time", "a"], [[1, 2], [2, "oops"]]), tmp_path / "scores.csv"
    before = table.read_text()
    scores.write_text("earlier")
    (tmp_path / "link.csv").symlink_to(table)
    for output, message in (
        (tmp_path / "link.csv", "would overwrite"),
        (scores, "oops"),
        (scores / "x", "cannot write"),
    ):
        assert main(["replay", str(table), "--output", str(output)]) == 2
        assert message in capsys.readouterr().err
    assert (table.read_text(), scores.read_text()) == (before, "earlier")
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_reading_ends_it_quietly_and_leaves_no_file(stack, tmp_path, number):
    (table := tmp_path / "t.csv").write_text("time,a\n" + "1 Mar 2024 10:00,1 MiB\n" * 1_000_000)
    (scratch := tmp_path / "scratch").mkdir()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would its children
    run = stack.run(*MONITORD, "replay", table, "--output", scratch / "scores.csv", env={"TMPDIR": str(scratch)})
    eventually(lambda: len(list(scratch.glob("monitord-*/*"))) == 2)  # the link to the table, and a sample of it
    run.popen.send_signal(number)
    assert (run.popen.wait(60), run.log, list(scratch.iterdir())) == (130, "", [])


def test_scores_on_standard_output_are_added_to_the_file_that_it_appends_to(tmp_path):
    table, scores = write(tmp_path / "t.csv", ["time", "a"], [[60, 1], [120, 2]]), tmp_path / "all.csv"
    scores.write_text("earlier\n")
    with scores.open("a") as file:
        subprocess.run([*MONITORD, "replay", table, "--output", "/dev/stdout"], stdout=file, check=True)
    assert [line.split(",")[0] for line in scores.read_text().splitlines()] == ["earlier", "timestamp", "60", "120"]


def test_it_reads_a_pipe_and_compresses_its_output(tmp_path):
    done = run_monitord("replay", "/dev/stdin", "--output", tmp_path / "s.csv.gz", input="time,a\n60,1\n120,2\n")
    assert done.returncode == 0, done.stderr
    assert len(gzip.decompress((tmp_path / "s.csv.gz").read_bytes()).splitlines()) == 3


@pytest.mark.parametrize(("name", "step"), [("memory_raw", 30), ("memory_formatted", 15), ("legacy_long", 15)])
def test_grafana_exports_replay_as_they_are(public_data, name, step, capsys):
    assert main(["replay", str(public_data / "exports" / f"grafana_{name}.csv")]) == 0
    summary = capsys.readouterr().out
    assert summary.startswith("1 host over")
    assert f"every {step}s" in summary


def test_the_report_draws_offline_and_keeps_markup_as_text(replay, fleet, tmp_path, page):
    name = "<img src=x></script><b>web"
    rows = [[row[0], row[1].replace("web-2", name), *row[2:]] for row in fleet[1]]
    replay(fleet[0], rows, "--report", tmp_path / "report.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    for chart in (page.locator("#timeline .chart"), page.locator(".grid .chart").first):
        chart.scroll_into_view_if_needed()
        chart.locator("svg").first.wait_for()
    assert name in page.locator("#timeline .ytick").all_text_contents()
    page.locator(".card > .chart").first.scroll_into_view_if_needed()
    page.locator(".card > .chart[data-drawn]").wait_for()
    place = "plots => plots.map(({_fullLayout: {xaxis: x}}) => [x._offset, x._length, x.range])"
    counts, timeline = page.locator(":is(.card, #timeline) > .chart .plot").evaluate_all(place)
    assert counts == timeline
    assert page.locator("h3", has_text=name).count() >= 1
    assert page.locator("img").count() == 0
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [page.url]
