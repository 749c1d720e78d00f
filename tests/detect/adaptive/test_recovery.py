"""An alert recovers only when its host is back at the earlier level, and is explained by that level until then."""

import numpy as np
import pytest

from monitord.analysis.simulator import FEATURES, KINDS, MONDAY, Fault
from monitord.durations import DAY, HOUR, MINUTE, WEEK
from tests.detect.driving import THURSDAY, Watch, clone, rows_of, with_gauges

START = THURSDAY + 10 * HOUR
CPU, MEMORY = "cpu_busy_ratio", "memory_used_ratio"


@pytest.mark.parametrize("hosts", [1, 12])
@pytest.mark.parametrize(("kind", "strength"), [("shift", 0.4), ("slow_disk", 0.1), ("misconfigured", 0.15)])
def test_a_mild_fault_that_goes_on_does_not_recover(kind, strength, hosts):
    fault = Fault(kind, ["web-1"], START, 3 * DAY, strength)
    watch = Watch(fault, hosts=hosts)
    watch.through(fault)
    assert watch.told("web-1", START) in (["alert"], ["alert", "absorbed"])


@pytest.mark.parametrize("kind", ["slow_disk", "shift", "dead_nic"])
def test_an_alert_recovers_soon_after_its_fault_ends(kind):
    watch = Watch(fault := Fault(kind, ["web-1"], START, DAY))
    story = watch.through(fault, after=DAY).of("web-1")
    assert watch.told("web-1", START) == ["alert", "recovered"]
    assert not story.between(START + DAY + 30 * MINUTE).flagged


def test_an_alert_does_not_recover_while_its_feature_is_missing():
    def lose_disk_statistics(samples):
        lost = rows_of(samples, "web-1") & (samples.times >= START + HOUR) & (samples.times < START + 3 * HOUR)
        samples.values[
            np.ix_(lost, [FEATURES.index(name) for name in ("disk_latency_seconds", "cpu_iowait_ratio")])
        ] = np.nan
        return samples

    watch = Watch(Fault("slow_disk", ["web-1"], START, 2 * HOUR), edit=lose_disk_statistics)
    story = watch.until(START + 3 * HOUR).of("web-1").between(START + 10 * MINUTE)
    assert watch.told("web-1", START) == ["alert"]
    assert set(story.leading) <= {"disk_latency_seconds", "cpu_iowait_ratio"}
    watch.until(START + 4 * HOUR)
    assert watch.told("web-1", START) == ["alert", "recovered"]


@pytest.mark.parametrize("age", [30 * MINUTE, 3 * HOUR])
@pytest.mark.parametrize("kind", ["slow_disk", "cpu_hog"])
def test_a_young_fleets_shared_incident_does_not_recover_while_it_goes_on(kind, age):
    fault = Fault(kind, ["web"], MONDAY + 9 * HOUR + age, 2 * HOUR)
    watch = Watch(fault, interval=10, start=fault.start - age)
    watch.through(fault)
    assert watch.told(None, fault.start)[:1] == ["alert"]
    assert "recovered" not in [event.kind for event in watch.events if event.time >= fault.start]


@pytest.mark.parametrize("hosts", [1, 12])
@pytest.mark.parametrize(("kind", "strength"), [("slow_disk", 1), ("slow_disk", 0.1), ("misconfigured", 1)])
def test_usually_is_the_level_before_the_incident(kind, strength, hosts):
    watch, name = Watch(Fault(kind, ["web-1"], START, WEEK, strength), hosts=hosts), KINDS[kind].leading[0]
    watch.until(START)
    before = watch.reasons("web-1")[name].usual
    for hours in (0.25, 1, 3, 24):
        watch.until(START + hours * HOUR)
        assert watch.reasons("web-1")[name].usual == pytest.approx(before, rel=0.6), f"after {hours} hours"


@pytest.mark.parametrize("hosts", [1, 12])
def test_usually_does_not_follow_a_mild_fault(hosts):
    """It may stand still, or follow the day as it does for a healthy twin."""
    sick, twin = Watch(Fault("shift", ["web-1"], START, WEEK, 0.4), hosts=hosts), Watch(hosts=hosts)
    sick.until(START)
    before = sick.reasons("web-1")[CPU].usual
    for hours in range(1, 13):
        for watch in (sick, twin):
            watch.until(START + hours * HOUR)
        if "absorbed" in sick.told("web-1", START):
            assert hours >= 2
            break
        assert sick.reasons("web-1")[CPU].usual < max(before, twin.reasons("web-1")[CPU].usual) + 0.05


@pytest.mark.parametrize("age", [6 * HOUR, START - MONDAY], ids=["young", "grown"])
def test_a_step_of_a_hosts_own_feature_is_explained_by_its_earlier_level_all_along(age):
    def stepping(samples):
        samples = with_gauges(1, "web-1")(samples)
        samples.values[samples.times >= START, -1] += 60
        return samples

    watch = Watch(hosts=1, start=START - age, edit=stepping)
    for hours in (1, 2, 4, 8):
        watch.until(START + hours * HOUR)
        if age < DAY and hours > 2:  # a young series cannot yet tell that the step is severe
            assert watch.told("web-1", START) == ["alert", "absorbed"]
            break
        leading, *_ = watch.reasons("web-1").values()
        assert (leading.feature.name, leading.usual) == ("gauge_0", pytest.approx(100, abs=5)), f"after {hours} hours"


def test_usually_does_not_follow_a_leak():
    watch = Watch(leak := Fault("memory_leak", ["web-1"], START, DAY))
    watch.until(START)
    before = watch.reasons("web-1")[MEMORY].usual
    watch.through(leak)
    assert watch.reasons("web-1")[MEMORY].usual == pytest.approx(before, abs=0.06)


@pytest.mark.parametrize(("kind", "strength"), [("slow_disk", 0.2), ("exfiltration", 1), ("misconfigured", 0.3)])
def test_the_explanation_never_moves_to_a_healthy_feature(kind, strength):
    fault = Fault(kind, ["web-1", "db-1"], START, 40 * HOUR, strength)
    watch, changed = Watch(fault, roles=["web", "db"]), {*KINDS[kind].leading, "cpu_iowait_ratio"}
    story = watch.through(fault, after=HOUR).of(*fault.hosts).between(START)
    assert story.flagged == set(fault.hosts)
    assert set(story.leading[story.alert]) <= changed


def test_a_new_fault_that_follows_an_old_one_at_once_is_a_new_incident():
    faults = Fault("exfiltration", ["web-1"], START, HOUR), Fault("slow_disk", ["web-1"], START + HOUR, HOUR)
    watch = Watch(*faults, interval=60)
    story = watch.through(faults[1]).of("web-1").between(START + 5 * MINUTE)
    assert story.alert.all()
    assert len(story.incidents) == 2
    assert watch.told("web-1", START) == ["alert", "recovered", "alert"]


def test_an_alert_that_is_newer_than_the_snapshot_goes_on_after_a_crash():
    watch = Watch(Fault("slow_disk", ["web-1"], START, DAY))
    watch.until(START)
    snapshot = clone(watch.engine)
    watch.until(START + HOUR)
    snapshot.restore_alerts(watch.engine.open_alerts())
    snapshot.resume(watch.now)
    watch.engine = snapshot
    assert watch.until(START + 2 * HOUR).of("web-1").alert.all()
    assert watch.told("web-1", START) == ["alert"]
