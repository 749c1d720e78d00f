import numpy as np
import pytest

from monitord.analysis.simulator import FEATURES, KINDS, MONDAY, Fault, Fleet
from monitord.durations import DAY, HOUR, WEEK


def series(samples, host, feature):
    return samples.values[samples.host_index == samples.hosts.index(host), FEATURES.index(feature)]


@pytest.mark.parametrize("interval", [1, 10, 45, 300])
def test_chunking_changes_no_value(interval):
    faults = [Fault(kind, ["web-1"], MONDAY + 30 * i * interval, 25 * interval) for i, kind in enumerate(KINDS)]
    fleet = Fleet(7, interval, seed=3, faults=faults)
    whole, pieces = fleet.between(MONDAY, MONDAY + 700 * interval), fleet.chunks(MONDAY, MONDAY + 700 * interval, 90)
    np.testing.assert_allclose(np.concatenate([piece.values for piece in pieces]), whole.values, rtol=1e-12)


def test_the_seed_decides_the_values():
    first, again, other = (Fleet(3, seed=seed).between(MONDAY, MONDAY + HOUR).values for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()


def test_short_intervals_average_to_long_ones():
    fine, coarse = (Fleet(3, interval).between(MONDAY, MONDAY + DAY) for interval in (5, 300))
    averaged = series(fine, "db-1", "disk_read_bytes_per_second").reshape(-1, 60).mean(axis=1)
    assert np.corrcoef(averaged, series(coarse, "db-1", "disk_read_bytes_per_second"))[0, 1] > 0.98


def test_a_week_has_cycles_backups_zeros_and_correlation():
    week = Fleet(3, 300).between(MONDAY, MONDAY + WEEK)
    cpu = series(week, "web-1", "cpu_busy_ratio")
    hourly = cpu.reshape(7, 24, 12).mean(axis=2)
    assert hourly[:5, 14].mean() > 3 * hourly[:5, 2].mean()
    assert hourly[:5, 14].mean() > 1.3 * hourly[5:, 14].mean()
    assert np.corrcoef(cpu, series(week, "web-1", "network_transmit_bytes_per_second"))[0, 1] > 0.9
    assert 0.8 < (series(week, "web-1", "disk_read_bytes_per_second") == 0).mean() < 1
    assert (series(week, "db-1", "disk_read_bytes_per_second").reshape(7, -1).argmax(axis=1) // 12 == 2).all()


@pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.leading])
def test_a_fault_is_labelled_and_touches_only_its_host_and_time(kind):
    healthy = Fleet(6, 60).between(MONDAY, MONDAY + DAY)
    sick = Fleet(6, 60, faults=[Fault(kind, ["web-2"], MONDAY + 13 * HOUR, HOUR)]).between(MONDAY, MONDAY + DAY)
    leading = FEATURES.index(KINDS[kind].leading[0])
    assert sick.labels.sum() == 60
    assert ((sick.values != healthy.values).any(axis=1) == sick.labels).all()
    assert (sick.values[:, leading] != healthy.values[:, leading]).sum() == 60


def test_gaps_and_reboots_leave_rows_out_and_are_not_incidents():
    faults = [Fault("gap", ["db"], MONDAY, 600), Fault("reboot", ["web-1"], MONDAY + 600, 900)]
    samples = Fleet(6, 60, faults=faults).between(MONDAY, MONDAY + HOUR)
    assert np.bincount(samples.host_index).tolist() == [58, 50, 60, 60, 50, 60]
    assert not samples.labels.any()
