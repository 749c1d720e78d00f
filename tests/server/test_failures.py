"""What breaks around a running daemon. MONITORD_THOROUGH=1 gives 100 kills and a million churning hosts."""

import os
import random
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from monitord.server.storage import snapshot
from tests.server.fleets import BRISK, PEERS, Peers, flagged, numbered, silent, wait_for_intervals
from tests.support.client import report
from tests.support.waiting import eventually

THOROUGH = bool(os.environ.get("MONITORD_THOROUGH"))
SAVING = {"server": {"snapshot_interval": "200ms"}}

WITH_SHIFTED_CLOCK = """
import pathlib
fast_time = time.time
time.time = lambda: fast_time() + float(pathlib.Path("shift").read_text())
"""
AS_IF_LARGE = """
from monitord.server import daemon
daemon._MOST_SERIES_COPIED = 0
"""
WITH_HANGING_SYNC = """
import os
def sync(descriptor):
    while not os.path.exists("synced"):
        time.sleep(0.1)
os.fsync = sync
"""


def start_under(script, daemon):
    daemon.kill()
    daemon.command[2] = daemon.command[2].replace("sys.exit(main())", script + "sys.exit(main())")
    return daemon.start()


def saved_at(daemon):
    return daemon.metrics().value("monitord_snapshot_last_success_timestamp_seconds")


def wait_for_snapshots(daemon, count):
    seen = set()
    eventually(lambda: seen.add(saved_at(daemon)) or len(seen) > count)


def ever_silent(daemon, seconds):
    found, end = set(), time.monotonic() + seconds
    while time.monotonic() < end:
        found |= silent(daemon)
        time.sleep(0.05)
    return found


@pytest.mark.timeout(1800)
def test_kill_9_at_any_moment_keeps_alerts_and_all_that_was_saved(stack):
    daemon = stack.server({"server": {"snapshot_interval": "50ms"}, "detection": {"silent_after": "1d"}}, fast=True)
    daemon.post([report(f"ballast-{number}", {"x": 1}) for number in range(3000)])
    Peers(stack, daemon).sicken("web-7")
    chance, draft, cut_short = random.Random(0), daemon.state_dir / "snapshot.tmp", 0
    for kill in range(100 if THOROUGH else 4):
        daemon.post(report(f"marker-{kill}", {"x": 1}))
        wait_for_snapshots(daemon, 2)
        time.sleep(chance.uniform(0, 0.2))
        if kill % 2:
            eventually(draft.exists, every=0)
        daemon.kill()
        cut_short += draft.exists()
        metrics = daemon.start().metrics()
        assert metrics.value("monitord_host_anomalous", host="web-7") == 1
        assert metrics.value("monitord_host_up", host=f"marker-{kill}") == 1
        assert metrics.value("monitord_corrupt_snapshots_total") == 0
    assert cut_short or not THOROUGH


def test_an_alert_newer_than_the_last_snapshot_stays_open_and_a_closed_one_closed(stack):
    daemon = stack.server(fast=True)
    peers = Peers(stack, daemon)
    peers.sicken("web-1")
    assert daemon.stop() == 0
    old = (daemon.state_dir / "snapshot").read_bytes()
    daemon.start()
    peers.sick = {"web-2"}
    eventually(lambda: flagged(daemon) == {"web-2"})
    peers.stop()
    daemon.kill()
    (daemon.state_dir / "snapshot").write_bytes(old)
    assert flagged(daemon.start()) == {"web-2"}


def test_a_truncated_snapshot_gives_way_to_the_previous_and_a_newer_one_stops_the_start(stack):
    daemon = stack.server(SAVING, fast=True)
    daemon.post(report("web-1", {"x": 1}))
    wait_for_snapshots(daemon, 2)
    daemon.stop()
    current = daemon.state_dir / "snapshot"
    current.write_bytes(current.read_bytes()[:-100])
    metrics = daemon.start().metrics()
    assert (metrics.value("monitord_host_up", host="web-1"), metrics.value("monitord_corrupt_snapshots_total")) == (
        1,
        1,
    )
    daemon.stop()
    current.write_bytes(newer := snapshot.preamble(snapshot.VERSION + 1))
    assert daemon.start(wait=False).wait() == 2
    assert ("newer monitord" in daemon.log, current.read_bytes()) == (True, newer)


def test_on_a_disk_that_takes_no_more_it_keeps_scoring_and_its_last_snapshot(stack):
    daemon = stack.server(SAVING, fast=True)
    peers, process = Peers(stack, daemon), psutil.Process(daemon.pid)
    wait_for_snapshots(daemon, 2)
    unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1000, unlimited[1]))  # writes fail part-way, as on a full disk
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 0)
    good = (daemon.state_dir / "snapshot").read_bytes()
    peers.sicken("web-7")
    assert (daemon.state_dir / "snapshot").read_bytes() == good
    process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 1)


def test_on_a_disk_that_stops_answering_it_keeps_scoring_and_saves_again_afterwards(stack):
    daemon = stack.server(SAVING, fast=True)
    peers, draft = Peers(stack, daemon), daemon.state_dir / "snapshot.tmp"
    wait_for_snapshots(daemon, 2)
    eventually(lambda: not draft.exists() and os.mkfifo(draft) is None)  # opening it blocks until there is a reader
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 0)
    peers.sicken("web-7")
    assert "the disk has not answered" in daemon.log
    draft.read_bytes()
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 1)
    daemon.kill()
    assert flagged(daemon.start()) == {"web-7"}


def test_a_snapshot_that_is_being_written_holds_up_neither_scoring_nor_a_restart(stack):
    daemon = stack.server(SAVING, fast=True)
    peers, draft = Peers(stack, daemon), daemon.state_dir / "snapshot.tmp"
    peers.wait_until_learnt()
    eventually(lambda: not draft.exists() and os.mkfifo(draft) is None)
    wait_for_intervals(daemon, 5)
    (writer,) = psutil.Process(daemon.pid).children()
    stack.callback(writer.kill)
    assert "the disk has not answered" not in daemon.log
    daemon.signal(signal.SIGKILL)
    daemon.wait()
    draft.unlink()
    assert daemon.start().metrics().value("monitord_host_up", host="web-7") == 1


def test_a_large_fleets_scoring_waits_for_a_stalled_snapshot_only_until_it_is_given_up(stack):
    daemon = start_under(AS_IF_LARGE, stack.server({"server": {"snapshot_interval": "2s"}}, wait=False, fast=True))
    peers, draft = Peers(stack, daemon), daemon.state_dir / "snapshot.tmp"
    peers.wait_until_learnt()
    missed = daemon.metrics().value("monitord_missed_intervals_total")
    eventually(lambda: not draft.exists() and os.mkfifo(draft) is None)
    eventually(lambda: daemon.metrics().value("monitord_missed_intervals_total") > missed + 25)  # of 50 in the 10 s
    assert "the disk has not answered" in daemon.log
    draft.unlink()
    peers.sicken("web-7")


def test_a_sync_that_hangs_shows_in_the_metrics(stack):
    daemon = start_under(WITH_HANGING_SYNC, stack.server(SAVING, wait=False, fast=True))
    Peers(stack, daemon).sicken("web-7")
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 0)
    (daemon.folder / "synced").touch()
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 1)


def test_stopping_during_a_warm_start_is_clean(stack):
    mute = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    daemon = stack.server(None, "--prometheus", f"http://127.0.0.1:{mute.getsockname()[1]}")
    eventually(lambda: "learning the last" in daemon.log)
    assert (daemon.stop(), "Traceback" in daemon.log) == (0, False)


def test_on_a_read_only_folder_it_starts_and_scores_and_says_so(stack):
    daemon = stack.server(SAVING, fast=True)
    peers = Peers(stack, daemon)
    peers.wait_until_learnt()
    daemon.stop()
    for path in (daemon.state_dir, *daemon.state_dir.iterdir()):
        stack.callback(path.chmod, path.stat().st_mode)
        path.chmod(0o500)
    if os.geteuid() == 0:  # who ignores permissions
        daemon.command[:0] = ["setpriv", "--bounding-set=-dac_override"]
    daemon.start()
    peers.sicken("web-7")
    eventually(lambda: daemon.metrics().value("monitord_snapshot_last_successful") == 0)
    assert (daemon.stop(), "cannot save a snapshot" in daemon.log) == (1, True)


def test_a_pause_or_a_long_stop_silences_only_the_host_that_is_gone(stack):
    daemon = stack.server(SAVING, fast=True)
    peers = Peers(stack, daemon)
    peers.wait_until_learnt()
    for halt, go_on in (
        (lambda: daemon.signal(signal.SIGSTOP), lambda: daemon.signal(signal.SIGCONT)),
        (daemon.kill, daemon.start),
    ):
        peers.silent = set(PEERS)
        halt()
        time.sleep(3.5)
        go_on()
        wait_for_intervals(daemon)
        assert not silent(daemon)
        peers.silent = set()
        wait_for_snapshots(daemon, 2)
    peers.silent = {"web-1"}
    eventually(lambda: silent(daemon) == {"web-1"})


def test_steps_of_the_daemons_clock_neither_stop_scoring_nor_silence_hosts(stack):
    def shift(seconds):
        (daemon.folder / "shift.new").write_text(str(seconds))
        (daemon.folder / "shift.new").replace(daemon.folder / "shift")

    daemon = stack.server(SAVING, wait=False, fast=True)
    shift(0)
    peers = Peers(stack, start_under(WITH_SHIFTED_CLOCK, daemon))
    peers.wait_until_learnt()
    for seconds, host in ((7200, "web-1"), (-7200, "web-2")):
        shift(seconds)
        assert not ever_silent(daemon, 1)
        peers.sick = {host}
        eventually(lambda host=host: flagged(daemon) == {host})
    assert daemon.metrics().value("monitord_missed_intervals_total") < 100


def test_every_backlog_at_once_is_counted_once_and_live_samples_are_never_refused(stack):
    daemon = stack.server(BRISK | {"server": {"limits": {"backlog_values": 5000}}})
    peers = Peers(stack, daemon)

    def deliver(number):
        """Twice, as after a lost answer."""
        put_off = 0
        for _ in range(2):
            while (response := daemon.post(numbered(f"late-{number}", range(300), age=600))).status == 503:
                put_off += 1
                time.sleep(int(response.headers["Retry-After"]))
            assert response.status == 204
        return put_off

    with ThreadPoolExecutor(10) as pool:
        assert sum(pool.map(deliver, range(10)))
    peers.stop()
    assert set(peers.statuses) == {204}
    assert daemon.metrics().value("monitord_samples_total") == 3000 + peers.samples


@pytest.mark.timeout(1800)
def test_memory_levels_off_while_host_names_churn(stack):
    groups = {"pods": {"ephemeral": True, "detection": {"silent_after": "200ms"}}}
    daemon = stack.server({"interval": "200ms", "groups": groups, "server": {"limits": {"hosts": 4000}}})
    rounds, resident = 1000 if THOROUGH else 40, []
    for batch in range(rounds):
        names = (f"pod-{batch}-{number}" for number in range(1000))
        reports = [numbered(name, [1], group="pods", labels={"pod": name}) for name in names]
        eventually(lambda reports=reports: daemon.post(reports).status == 204)
        daemon.request("/metrics")
        resident.append(psutil.Process(daemon.pid).memory_info().rss)
    assert max(resident) - max(resident[: rounds // 2]) < 10 * 1024**2
    eventually(lambda: not daemon.metrics().series("monitord_host_up"))
