"""`replay`, `evaluate` and `inspect` on days of history in a real Prometheus and a real VictoriaMetrics."""

import csv
import time

import numpy as np
import pytest

from tests.prometheus.estate import labels_of
from tests.prometheus.history import DAY, create_blocks, import_into, lines, node_series
from tests.support.machine import free_port
from tests.support.processes import run_monitord
from tests.support.waiting import eventually

NOW = time.time()
HOSTS = [f"web-{number}" for number in range(1, 9)]
HOG = (NOW - 6 * 3600, NOW - 5 * 3600)


def texts():
    times = np.arange(NOW - 3 * DAY, NOW - 120, 60)
    return (lines(node_series(labels_of(host), times, HOG if host == "web-3" else (0, 0)), times) for host in HOSTS)


@pytest.fixture(scope="module", params=["prometheus", "victoria_metrics"])
def store(request, module_stack):
    if request.param == "prometheus":
        return module_stack.prometheus(storage=create_blocks(module_stack.folder / "blocks", texts()))
    store = module_stack.victoria_metrics()
    import_into(store, texts())
    eventually(lambda: len(store.query("last_over_time(node_load1[1h])")) == len(HOSTS), what="the import to show")
    return store


def test_replay_finds_the_fault_in_the_history(store, tmp_path):
    done = run_monitord("replay", "--prometheus", store.url, "--since", "14d", "--output", tmp_path / "scores.csv")
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert len(rows) == pytest.approx(len(HOSTS) * 3 * DAY / 300, rel=0.01)
    alerts = [row for row in rows if row["alert"] == "1"]
    assert {row["host"] for row in alerts} == {"web-3"}
    assert HOG[0] <= float(alerts[0]["timestamp"]) <= HOG[0] + 1800


def test_inspect_reads_the_same_features(store):
    done = run_monitord("inspect", "--prometheus", store.url, "--since", "1d")
    assert done.returncode == 0, done.stderr
    assert "disk_latency_seconds" in done.stdout


def test_an_unreachable_server_is_one_clear_line():
    url = f"http://127.0.0.1:{free_port()}"
    done = run_monitord("replay", "--prometheus", url, "--since", "1h")
    assert done.returncode != 0
    assert done.stderr.strip().endswith(f"cannot query {url}: Connection refused")
