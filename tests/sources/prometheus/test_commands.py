"""`replay`, `evaluate` and `inspect` on days of history in a real Prometheus and a real VictoriaMetrics."""

import csv
import json
import time

import numpy as np
import pytest

from tests.sources.prometheus.estate import labels_of
from tests.sources.prometheus.history import DAY, STORES, create_blocks, lines, node_series, store_with
from tests.support.machine import free_port
from tests.support.processes import run_monitord
from tests.support.stack import write_yaml

NOW = time.time()
HOSTS = [f"web-{number}" for number in range(1, 9)]
HOGS = {"web-3": (NOW - 20 * 3600, NOW - 19 * 3600), "web-5": (NOW - 6 * 3600, NOW - 5 * 3600)}


def texts():
    times = np.arange(NOW - 3 * DAY, NOW - 120, 60)
    for host in HOSTS:
        yield lines(node_series(labels_of(host), times, HOGS.get(host, (0, 0))), times)
    for host, (start, end) in HOGS.items():
        yield lines({f'in_trouble{{instance="{host}"}}': (start < times) & (times <= end)}, times)


@pytest.fixture(scope="module", params=STORES)
def store(request, module_stack):
    return store_with(module_stack, request.param, texts())


def test_replay_finds_the_fault_in_the_history(store, tmp_path):
    done = run_monitord("replay", "--prometheus", store.url, "--since", "14d", "--output", tmp_path / "scores.csv")
    assert done.returncode == 0, done.stderr
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert len(rows) == pytest.approx(len(HOSTS) * 3 * DAY / 300, rel=0.01)
    alerts = [row for row in rows if row["alert"] == "1"]
    first_alerts = {row["host"]: float(row["timestamp"]) for row in reversed(alerts)}
    assert first_alerts == pytest.approx({host: start + 900 for host, (start, _) in HOGS.items()}, abs=900)


def test_evaluate_takes_its_labels_from_a_query(store, tmp_path):
    config = write_yaml(tmp_path / "monitord.yaml", {"prometheus": {"url": store.url, "incident_query": "in_trouble"}})
    done = run_monitord("evaluate", "--config", config, "--prometheus", store.url, "--model", "gaussian", "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["test"]["f1"] > 0.8


def test_inspect_reads_the_same_features(store):
    done = run_monitord("inspect", "--prometheus", store.url, "--since", "1d")
    assert done.returncode == 0, done.stderr
    assert "disk_latency_seconds" in done.stdout


def test_a_young_store_is_read_in_fine_steps_whatever_was_asked_for(stack, tmp_path):
    times = np.arange(NOW - 1500, NOW - 300, 10)
    blocks = create_blocks(tmp_path / "blocks", [lines(node_series(labels_of("web-1"), times), times)])
    url, scores = stack.prometheus(storage=blocks).url, tmp_path / "scores.csv"
    assert run_monitord("replay", "--prometheus", url, "--since", "14d", "--output", scores).returncode == 0
    assert len(scores.read_text().splitlines()) == pytest.approx(len(times), abs=2)


def test_an_unreachable_server_is_one_clear_line():
    url = f"http://127.0.0.1:{free_port()}"
    done = run_monitord("replay", "--prometheus", url, "--since", "1h")
    assert done.returncode != 0
    assert done.stderr.strip().endswith(f"cannot query {url}: Connection refused")
