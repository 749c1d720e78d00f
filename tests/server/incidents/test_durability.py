"""What was acknowledged survives a crash, and trouble with the database never stops the scoring."""

import resource
import shutil
import sqlite3
from contextlib import closing

from tests.support.waiting import eventually


def healthy(site):
    return site.daemon.metrics().value("monitord_storage_healthy", store="incidents")


def copy_state(site, folder):
    site.daemon.stop()
    shutil.copytree(site.daemon.state_dir, folder, ignore=shutil.ignore_patterns("operations.db*"))
    site.daemon.start()


def crash_back_to(site, folder):
    """As if no snapshot had been written since the copy."""
    site.daemon.kill()
    for path in site.daemon.state_dir.iterdir():
        if not path.name.startswith("operations.db"):
            path.unlink()
    shutil.copytree(folder, site.daemon.state_dir, dirs_exist_ok=True)
    site.daemon.start()


def test_actions_survive_a_kill_with_an_older_snapshot(site, tmp_path):
    site.fall_sick("db-1", "db-2")
    site.silent.add("web-9")
    copy_state(site, tmp_path / "old")
    site.fall_sick("db-4")  # which the old snapshot knows nothing of

    for path, body in [
        ("accept", {"host": "db-1"}),
        ("accept", {"host": "db-4"}),
        ("forget", {"host": "web-9"}),
        ("maintenance", {"host": "web-2", "duration": "1d"}),
        ("maintenance", {"host": "web-3", "duration": "1d"}),
        ("maintenance/end", {"host": "web-3"}),
        ("verdict", {"incident": "db-2", "verdict": "real"}),
    ]:
        assert site.post(path, **body).status == 200
    crash_back_to(site, tmp_path / "old")

    assert site.daemon.request("/api/v1/host?name=web-9").status == 404
    site.wait_intervals(10)
    states = {host: site.host(host)["state"] for host in ("db-1", "db-2", "db-4", "web-2", "web-3")}
    assert states == {
        "db-1": "normal",
        "db-2": "anomalous",
        "db-4": "normal",
        "web-2": "maintenance",
        "web-3": "normal",
    }
    found = sorted((one["host"], one["outcome"], one["verdict"]) for one in site.incidents() if one["host"])
    assert found == [("db-1", "accepted", None), ("db-2", None, "real"), ("db-4", "accepted", None)]


def test_open_incidents_follow_the_restored_engine(site, tmp_path):
    copy_state(site, tmp_path / "old")
    site.fall_sick("db-1", "db-2")
    site.post("verdict", incident="db-2", verdict="real")
    site.daemon.kill()
    site.sick.remove("db-1")
    crash_back_to(site, tmp_path / "old")
    site.wait_for("db-2", "anomalous")
    found = sorted((incident["host"], incident["outcome"], incident["verdict"]) for incident in site.incidents())
    assert found == [("db-1", "interrupted", None), ("db-2", None, "real")]


def test_a_locked_database_delays_incidents_and_refuses_actions(site):
    with closing(sqlite3.connect(site.daemon.state_dir / "operations.db", isolation_level=None)) as lock:
        lock.execute("BEGIN EXCLUSIVE")
        site.fall_sick("db-1")
        eventually(lambda: healthy(site) == 0)
        refused = site.post("accept", host="db-1")
        assert refused.status == 503 and "locked" in refused.json()["error"]
        page = site.daemon.request("/").text
        assert "disk latency 480 ms" in page and "database is locked" in page
    eventually(lambda: healthy(site) == 1)
    assert [(incident["host"], incident["ended"]) for incident in site.incidents()] == [("db-1", None)]


def test_a_full_disk_loses_nothing(site):
    site.fall_sick("db-1")
    site.post("verdict", incident="db-1", verdict="real")
    limits = resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    site.fall_sick("db-2")
    eventually(lambda: healthy(site) == 0)
    assert site.post("maintenance", host="db-2", duration="1d").status == 503
    assert [incident["verdict"] for incident in site.incidents()] == ["real"]
    resource.prlimit(site.daemon.pid, resource.RLIMIT_FSIZE, limits)
    eventually(lambda: healthy(site) == 1)
    assert [(incident["host"], incident["verdict"]) for incident in site.incidents()] == [
        ("db-2", None),
        ("db-1", "real"),
    ]


def test_a_corrupt_database_is_kept_and_reported(site):
    site.fall_sick("db-1")
    site.post("maintenance", host="web-1", duration="1d")
    site.daemon.stop()
    (site.daemon.state_dir / "operations.db").write_bytes(b"not a database" * 100)
    site.daemon.start()

    (kept,) = site.daemon.state_dir.glob("operations.db.corrupt-*")
    assert kept.read_bytes() == b"not a database" * 100
    assert healthy(site) == 0
    assert site.host("web-1")["state"] == "maintenance"
    eventually(lambda: [incident["host"] for incident in site.incidents("open=true")] == ["db-1"])
    assert site.post("accept", host="db-1").status == 200
    kept.unlink()
    eventually(lambda: healthy(site) == 1)


def test_a_newer_schema_is_refused_untouched(stack):
    daemon = stack.server()
    daemon.stop()
    path = daemon.state_dir / "operations.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    daemon.start(wait=False)
    assert daemon.wait() == 2
    assert "schema version 99" in daemon.log
    assert path.read_bytes() == before
