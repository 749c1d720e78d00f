"""State folders that releases have written must open whole in every later one.

A change that breaks this needs a new format version and a migration. To add the present release's folder, run
`python -m tests.released.test_stored_state`; never replace an earlier one.
"""

import shutil
import tempfile
import time
from pathlib import Path

import pytest

from monitord import __version__
from tests.support.client import report
from tests.support.stack import Stack
from tests.support.waiting import eventually

HERE = Path(__file__).parent
MODELS = ("adaptive", "gaussian", "multivariate")
HOSTS = {f"{model}-{number}": model for model in MODELS for number in range(8)}
SICK = "gaussian-0"
FOR_EVER = "2000w"
CONFIG = {
    "interval": "200ms",
    "detection": {"forget_after": FOR_EVER, "absorb_after": FOR_EVER},
    "operations": {"retention": FOR_EVER},
    "groups": {model: {"detection": {"model": model}} for model in MODELS},
}


def feed(daemon, sick):
    reports = [
        report(host, {"cpu_busy_ratio": 1.0 if host in sick else 0.2, "queue": 100 + int(host[-1])}, group=group)
        for host, group in HOSTS.items()
    ]
    assert daemon.post(reports).status == 204
    return daemon.metrics()


def knows_what_is_usual(daemon):
    hosts = (daemon.request(f"/api/v1/host?name={model}-1").json() for model in MODELS)
    return all(pytest.approx(0.2, abs=0.02) in [feature["usual"] for feature in host["features"]] for host in hosts)


@pytest.mark.parametrize("archive", sorted(HERE.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_state_folder_opens_whole(stack, tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path / "stored")
    daemon = stack.server(CONFIG, "--state-dir", tmp_path / "stored")

    metrics = daemon.metrics()
    assert metrics.value("monitord_corrupt_snapshots_total") == 0
    assert metrics.by("host", "monitord_host_anomalous") == {host: host == SICK for host in HOSTS}
    assert all(score >= 0 for score in metrics.by("host", "monitord_host_anomaly_score").values())
    incidents = daemon.request("/api/v1/incidents").json()["incidents"]
    assert [(incident["host"], incident["verdict"]) for incident in incidents] == [(SICK, "real")]
    assert knows_what_is_usual(daemon)


@pytest.mark.parametrize("archive", sorted(HERE.glob("empty/*.tar.gz")), ids=lambda path: path.name)
def test_so_does_one_that_was_saved_before_any_host_reported(stack, tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path / "stored")
    daemon = stack.server(CONFIG, "--state-dir", tmp_path / "stored")
    assert "restored 0 hosts" in daemon.log
    eventually(lambda: feed(daemon, ()).value("monitord_last_interval_hosts") == len(HOSTS))


def store_this_release():
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder)) as stack:
        daemon = stack.server(CONFIG)
        learnt = [("monitord_hosts", {"group": model, "state": "normal"}) for model in MODELS]
        eventually(lambda: all(feed(daemon, ()).value(name, **labels) == 8 for name, labels in learnt))
        own_past = time.monotonic() + 25  # until then, an adaptive host is known by its peers alone
        eventually(lambda: feed(daemon, ()) and time.monotonic() > own_past)
        eventually(lambda: feed(daemon, {SICK}).value("monitord_host_anomalous", host=SICK))
        verdict = {"incident": SICK, "verdict": "real"}
        eventually(lambda: daemon.request("/api/v1/verdict", "POST", json=verdict).status == 200)
        daemon.stop()
        shutil.make_archive(str(HERE / __version__), "gztar", daemon.state_dir)


if __name__ == "__main__":
    store_this_release()
