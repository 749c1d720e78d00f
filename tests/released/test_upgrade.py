"""What a release has learnt seeds the present model.

Each folder in learnt/ is that release's state after it watched `FLEET` from `MONDAY` until `STOPPED`, by default
settings at the fleet's interval. Its file of open alerts is newer than its snapshot.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY, Fault, Fleet
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import DAY, HOUR, WEEK
from monitord.server.daemon import Daemon
from tests.detect.driving import configured, play, reasons

STOPPED = MONDAY + WEEK + 10 * HOUR
MENDED = STOPPED + 4 * HOUR
DATABASES = {f"db-{number}" for number in range(1, 6)}
SICK = DATABASES | {"web-3"}
FAULTS = [
    Fault("cpu_hog", ["web-3"], STOPPED - 2 * HOUR, 6 * HOUR),
    Fault("slow_disk", sorted(DATABASES), STOPPED - HOUR, 5 * HOUR),
]
FLEET = Fleet(15, 300, mixed=True, faults=FAULTS)
ARCHIVES = sorted((Path(__file__).parent / "learnt").glob("*.tar.gz"))
pytestmark = pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)


def opened(archive, folder, without=()):
    shutil.unpack_archive(archive, folder)
    for name in without:
        (folder / name).unlink()
    scorer = Daemon(configured(FLEET.interval, server__state_dir=str(folder))).scorer
    scorer.load()
    scorer.engine.resume(STOPPED)
    return scorer.engine


@pytest.mark.parametrize("without", [(), ("open-alerts",)])
def test_open_incidents_stay_open_and_untold_until_their_faults_end(archive, tmp_path, without):
    engine = opened(archive, tmp_path, without)
    (shared,) = engine.shared
    assert {engine.hosts.names[slot] for slot in shared.slots} == DATABASES
    assert next(iter(reasons(engine, "db-1"))) == "disk_latency_seconds"

    during = play(engine, FLEET, STOPPED, MENDED)
    assert during.of(*SICK).alert.all() and len(during.of(*SICK).incidents) == 2
    assert not [event for event in engine.take_events() if event.kind == "alert" and event.host in SICK | {None}]
    play(engine, FLEET, MENDED, MENDED + HOUR)
    assert {event.host for event in engine.take_events() if event.kind == "recovered"} >= SICK | {None}


def test_no_host_learns_anew_and_a_day_is_as_quiet_as_with_a_past_of_its_own(archive, tmp_path):
    upgraded, native = opened(archive, tmp_path), Engine(configured(FLEET.interval))
    assert set(upgraded.hosts.status) == {Status.NORMAL, Status.ANOMALOUS}
    play(native, FLEET, MONDAY, STOPPED)
    ours, theirs = (play(engine, FLEET, STOPPED, STOPPED + DAY) for engine in (upgraded, native))
    assert np.isfinite(ours.score).all()
    assert ours.paged <= SICK
    assert len(ours.flagged - SICK) <= len(theirs.flagged - SICK) + 1


def test_a_new_fault_is_caught_at_once(archive, tmp_path):
    fleet = Fleet(15, 300, mixed=True, faults=[*FAULTS, Fault("slow_disk", ["web-1"], STOPPED, HOUR)])
    assert "web-1" in play(opened(archive, tmp_path), fleet, STOPPED, STOPPED + HOUR / 4).flagged
