"""Limits, forecasts, vanished devices and reboots, on hosts whose other series are calm."""

from itertools import pairwise

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY
from monitord.config.loader import load_config
from monitord.detect.engine import Engine
from monitord.detect.views import Status
from monitord.durations import DAY, HOUR, MINUTE
from monitord.units import explanation
from tests.detect.driving import MODELS, advance, assert_same, clone, edited, feed, joined, reasons, status, table

VAR, READ_ONLY = 'filesystem_used_ratio{mountpoint="/var"}', 'filesystem_read_only{mountpoint="/var"}'
BOOT, LINK = "boot_time_seconds", 'network_link_down{device="eth1"}'


def engine_with(tmp_path=None, text=""):
    if tmp_path:
        (tmp_path / "monitord.yaml").write_text(text)
    return Engine(load_config(tmp_path and tmp_path / "monitord.yaml", {"interval": "60s"}))


def samples(hours, series, hosts=1, start=0):
    """`series` has a function of the hours since Monday for each name. Hosts come as a column."""
    times = start + np.arange(round(hours * 60))[:, None] / 60
    calm = np.random.default_rng(0).normal(100, 1, (len(times), hosts))
    values = np.stack([calm, *(np.broadcast_to(of(times), calm.shape) for of in series.values())], axis=2)
    return table(values, MONDAY + start * HOUR, features=["x", *series])


def step(at, before, after):
    return lambda hours: np.where(hours < at, before, after)


def first(story, flag):
    return (story.time[flag].min() - MONDAY) / HOUR


def words(engine, host="host-0"):
    return explanation(reasons(engine, host).values())


@pytest.mark.parametrize("model", MODELS)
def test_a_full_disk_pages_under_every_model_and_leaves_the_score_alone(tmp_path, model):
    engine = engine_with(tmp_path, f"detection: {{model: {model}, absorb_after: 30m}}")
    story = feed(engine, samples(5, {VAR: step(3, 0.5, 1.0)}))
    assert first(story, story.critical) < 3.1
    assert story.between(MONDAY + 3.1 * HOUR).critical.all()
    assert set(story.leading[story.critical]) == {VAR}
    assert np.nanmedian(story.score[story.critical]) < 1
    judged = ~np.isnan(story.score)
    assert ((story.score > 1) == (story.log_p < story.log_epsilon))[judged].all()
    assert words(engine) == "/var 100% full; limit 99%"


def test_a_host_that_is_still_learning_is_flagged_and_recovers():
    engine = engine_with()
    story = feed(engine, samples(0.2, {VAR: lambda hours: np.where((hours > 0.02) & (hours < 0.1), 1, 0.5)}))
    assert story.critical.any()
    assert status(engine, "host-0") == Status.LEARNING


def test_a_filling_disk_is_a_ticket_and_then_pages_with_the_time_left():
    engine = engine_with()
    story = feed(engine, samples(10.35, {VAR: lambda hours: 0.6 + 0.03 * hours}))
    assert first(story, story.alert) == pytest.approx(6.7, abs=0.1)
    assert first(story, story.critical) == pytest.approx(10, abs=0.1)
    assert words(engine) == "/var 91% full; full in about 3 h"


def test_a_leak_to_97_percent_over_a_day_pages_hours_before_the_end():
    noise = np.random.default_rng(1).normal(0, 0.004, (48 * 60, 1))
    leak = {"memory_used_ratio": lambda hours: 0.45 + 0.52 * np.clip(hours / 24 - 1, 0, 1) + noise}
    story = feed(engine_with(), samples(48, leak))
    assert 40 < first(story, story.critical) < 46.5
    assert story.between(MONDAY + 46.5 * HOUR).critical.all()


@pytest.mark.parametrize(("period", "known_after"), [(0.5, 1), (1, 1), (6, 6), (24, 24)])
def test_rotation_is_no_trend(period, known_after):
    story = feed(engine_with(), samples(96, {VAR: lambda hours: 0.7 + 0.23 * (hours / period % 1)}))
    assert not story.between(MONDAY + (known_after + 0.1) * HOUR).alert.any()


def test_rotation_that_stops_is_forecast():
    story = feed(engine_with(), samples(77, {VAR: lambda h: 0.7 + 0.2 * np.where(h < 48, h / 24 % 1, h / 24 - 2)}))
    assert 72 < first(story, story.between(0).alert & (story.time > MONDAY + 25 * HOUR)) < 76


@pytest.mark.parametrize(
    "series",
    [
        {VAR: lambda hours: 0.96 + 0.01 * np.sin(hours)},
        {VAR: lambda _: 1.0, READ_ONLY: lambda _: 1.0},
        {VAR: step(3, 0.5, 0.9)},
        {READ_ONLY: lambda hours: 1.0 * (abs(hours - 3) > 0.1)},
        {LINK: lambda _: 1.0, "clock_unsynchronised": lambda _: 1.0, "systemd_failed_units": lambda _: 2.0},
    ],
    ids=["cache", "image", "one large file", "image being updated", "always so"],
)
def test_what_is_so_by_design_is_quiet(series):
    assert not feed(engine_with(), samples(12, series)).alert.any()


@pytest.mark.parametrize(
    ("name", "before", "after", "pages", "text"),
    [
        (READ_ONLY, 0, 1, True, "/var has turned read-only"),
        (VAR, 0.96, 1, True, "/var 100% full; limit 99%"),
        (VAR, 1, 1, False, "/var 100% full; limit 95%"),
        (LINK, 0, 1, False, "eth1 has lost its link"),
        ('raid_missing_disks{device="md0"}', 1, 1, False, "RAID disks missing (md0) 1"),
        ('bond_members_down{device="bond0"}', 0, 1, False, "bond members down (bond0) 1"),
        ("systemd_failed_units", 1, 2, False, "failed systemd units 2"),
        ("conntrack_used_ratio", 0.1, 0.99, True, "conntrack entries used 99%; limit 95%"),
        ('gpu_xid_error{gpu="3"}', 0, 79, True, "GPU XID error (gpu 3) 79"),
    ],
)
def test_tickets_and_pages(name, before, after, pages, text):
    engine = engine_with()
    story = feed(engine, samples(2, {name: step(1, before, after)}))
    assert (story.alert[-1], story.critical[-1], words(engine)) == (True, pages, text)


def test_users_set_limits_and_override_one_series(tmp_path):
    text = f"""features:
      '{VAR}': {{limits: false}}
      battery: {{direction: down, limit: 20, critical_limit: 5, modelled: false}}
      queue: {{capacity: 1000, modelled: false}}"""
    engine = engine_with(tmp_path, text)
    story = feed(engine, samples(3, {VAR: step(0.5, 0.5, 1), "battery": step(2, 15, 4)}))
    assert (first(story, story.alert), first(story, story.critical)) == (0, 2)
    assert words(engine) == "battery 4; limit 5"
    feed(engine := engine_with(tmp_path, text), samples(9.2, {"queue": lambda hours: 100 * hours}))
    assert words(engine) == "queue 918; full in about 49 min"
    assert feed(engine, samples(2, {"queue": lambda _: 1000}, start=9.2)).critical.all()


def test_an_accepted_limit_is_quiet_until_it_gets_worse():
    engine, series = engine_with(), {VAR: lambda hours: np.select([hours < 1, hours < 4], [0.5, 0.96], 1)}
    assert feed(engine, samples(2, series)).alert[-1]
    engine.accept(["host-0"], MONDAY + 2 * HOUR)
    story = feed(engine, samples(3, series, start=2))
    assert first(story, story.alert) == first(story, story.critical) == 4


def test_a_limit_that_many_hosts_reach_is_one_page():
    engine = engine_with()
    story = feed(engine, samples(3, {VAR: step(np.array([2, 2, 2.05, 2.1, *[9] * 26]), 0.5, 1)}, hosts=30))
    assert len(story.paged) == 4
    assert len(set(story.incident[story.critical])) == 1


def disks(**spans):
    """Each is there within its spans of hours."""
    return {
        f'disk_queue_length{{device="{name}"}}': lambda hours, own=own: np.where(
            np.searchsorted(own, hours, "right") % 2, 0.1, np.nan
        )
        for name, own in spans.items()
    }


def test_a_vanished_disk_is_a_ticket_until_it_is_accepted():
    engine, series = engine_with(), disks(sda=[0], sdb=[0, 2])
    story = feed(engine, samples(3, series))
    assert (first(story, story.alert) < 2.1, story.paged, words(engine)) == (True, set(), "sdb has vanished")
    engine.accept(["host-0"], MONDAY + 3 * HOUR)
    assert not feed(engine, samples(1, series, start=3)).alert.any()


def test_a_vanished_disk_is_not_missed_once_the_settings_say_so(tmp_path):
    engine, series = engine_with(), {LINK: step(2, 0, np.nan), LINK.replace("1", "0"): lambda _: 0}
    assert feed(engine, samples(3, series)).alert[-1]
    engine.reconfigure(engine_with(tmp_path, "features: {network_link_down: {if_vanished: none}}").config)
    assert not feed(engine, samples(0.2, series, start=3)).alert[-1]


def test_a_lost_gpu_pages():
    gpus = {f'gpu_temperature_celsius{{gpu="{n}"}}': step(2, 60, np.nan if n == 3 else 60) for n in range(4)}
    story = feed(engine := engine_with(), samples(3, gpus))
    assert (first(story, story.critical) < 2.1, words(engine)) == (True, "gpu 3 has vanished")


@pytest.mark.parametrize(
    "spans",
    [
        {"sda": [0], "sdb": [1, 2, 3, 4]},
        {"sda": [0], "sdb": [0, 4], "sdc": [1, 2], "sdd": [3]},
        {"sda": [0], "sdb": [0, 2], "sdc": [2]},
        {"sda": [0, 2], "sdb": [0, 2]},
        {"sda": [0], "sdb": [0, 2, 2.02]},
    ],
    ids=["attached for a job", "volumes come and go", "renamed", "the collector fails", "one sample missing"],
)
def test_devices_that_go_by_design_are_quiet(spans):
    assert not feed(engine_with(), samples(6, disks(**spans))).alert.any()


def booted_at(*boots):
    return lambda hours: MONDAY + HOUR * np.array([-999, *boots])[np.searchsorted(boots, hours, "right")]


def test_a_reboot_between_two_samples_settles_and_a_step_of_the_clock_does_not():
    story = feed(engine_with(), samples(9, {BOOT: lambda hours: booted_at(6)(hours) + 300 * (hours > 8)}))
    later = story.between(MONDAY + 5 * HOUR)
    assert (later.time[np.isnan(later.score)] - MONDAY - 6 * HOUR).tolist() == [n * MINUTE for n in range(10)]
    assert not story.alert.any()


def test_a_break_without_a_boot_is_judged_at_once():
    whole = samples(9, {BOOT: booted_at()})
    story = feed(engine_with(), edited(whole, abs(whole.times - MONDAY - 6 * HOUR) > 2 * MINUTE))
    assert not np.isnan(story.between(MONDAY + 5 * HOUR).score).any()


def test_a_host_may_stay_away_for_as_long_as_its_last_reboot_took():
    engine, whole = engine_with(), samples(4, {BOOT: booted_at(2.08)})
    feed(engine, edited(whole, (whole.times < MONDAY + 2 * HOUR) | (whole.times >= MONDAY + 2.1 * HOUR)))
    advance(engine, MONDAY + 4 * HOUR + 8 * MINUTE)
    assert status(engine, "host-0") != Status.SILENT
    advance(engine, MONDAY + 4 * HOUR + 12 * MINUTE)
    assert status(engine, "host-0") == Status.SILENT


def test_a_host_that_reboots_every_35_minutes_is_flagged_until_it_stays_up():
    engine, boots = engine_with(), 3 + np.arange(5) * 35 / 60
    story = feed(engine, samples(6, {BOOT: booted_at(*boots)}))
    assert [first(story, story.alert), first(story, story.critical)] == pytest.approx(boots[2:4], abs=0.02)
    assert words(engine) == "keeps rebooting; last booted 2024-01-01 05:20 UTC"
    assert not feed(engine, samples(2, {BOOT: booted_at(*boots)}, start=6)).alert[-1]


def test_findings_do_not_depend_on_how_samples_are_split_or_on_a_restart():
    series = {VAR: lambda h: np.minimum(0.7 + 0.04 * h * np.array([1, 1, 0.5]), 1), BOOT: booted_at(2, 2.5, 3)}
    whole, engine, parts = samples(8, series | disks(sda=[0], sdb=[0, 1, 1.5]), hosts=3), engine_with(), []
    cuts = MONDAY + MINUTE * np.unique([0, *np.random.default_rng(2).integers(0, 480, 60), DAY])
    for start, end in pairwise(cuts):
        parts.append(feed(engine := clone(engine), edited(whole, (whole.times >= start) & (whole.times < end))))
    assert joined(parts).critical.any()
    assert_same(feed(engine_with(), whole), joined(parts))


def test_a_host_with_no_past_gets_peers_of_its_size():
    cores = np.array([4, 64] * 8)
    feed(engine := engine_with(), samples(0.2, {"cpu_cores": lambda _: cores}, hosts=16))
    assert {peer.host for peer in engine.peers(engine.hosts.slots["host-0"]).hosts} == {
        f"host-{number}" for number in range(2, 16, 2)
    }
