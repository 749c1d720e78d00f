import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitord.agent.collectors.textfiles import MOST_FEATURES
from monitord.agent.outbox import Outbox, Reading
from monitord.agent.sender import Origin
from monitord.agent.service import next_sample_in
from monitord.config.agent import AgentConfig
from monitord.features import CATALOGUE
from monitord.wire import MAX_FEATURE_NAME

PLAIN = {"cpu_busy_ratio": 0.5}


def filled(count, features=lambda seq: PLAIN):
    outbox = Outbox(keep=3600, longest_backoff=20)
    for seq in range(count):
        outbox.add(Reading(seq, 10.0 * seq, features(seq)))
    return outbox


def drain(outbox, acceptable):
    """The readings that a server takes, and how many requests that needs."""
    taken, requests = [], 0
    while batch := outbox.batch(now=5000):
        requests += 1
        if all(map(acceptable, batch)):
            outbox.delivered(batch)
            taken += batch
        else:
            outbox.refused(batch, now=5000)
    return taken, requests


def test_an_outage_keeps_the_last_hour_and_delivers_it_in_order():
    outbox = filled(1000)
    taken, requests = drain(outbox, lambda reading: True)
    assert [reading.seq for reading in taken] == list(range(639, 1000))
    assert (outbox.dropped, requests) == (639, 4)


def test_expiry_during_a_request_loses_nothing_else():
    outbox = filled(361)
    batch = outbox.batch(0)
    outbox.add(Reading(361, 3650, PLAIN))
    outbox.delivered(batch)
    assert outbox.readings[0].seq == batch[-1].seq + 1


@given(st.sets(st.integers(0, 299), max_size=5))
def test_only_the_refused_samples_are_lost(bad):
    taken, requests = drain(filled(300), lambda reading: reading.seq not in bad)
    assert [reading.seq for reading in taken] == [seq for seq in range(300) if seq not in bad]
    assert requests <= 3 + 30 * len(bad)


def test_a_refused_custom_feature_costs_no_built_in_one_and_is_tried_again():
    outbox = filled(300, lambda seq: PLAIN | {"mine": 1.0})
    taken, requests = drain(outbox, lambda reading: "mine" not in reading.features)
    assert [(reading.seq, reading.features) for reading in taken] == [(seq, PLAIN) for seq in range(300)]
    assert requests < 20
    outbox.add(Reading(300, 3000, PLAIN | {"mine": 1.0}))
    assert "mine" in outbox.batch(now=6000)[0].features


DISKS = {f'disk_queue_length{{device="sd{number}"}}': 1.0 for number in range(200)}


@pytest.mark.parametrize(("refuses_mine", "left"), [(False, {"mine": 1.0}), (True, {})])
def test_a_daemon_with_no_room_for_the_devices_gets_the_rest(refuses_mine, left):
    outbox = filled(3, lambda seq: PLAIN | DISKS | {"mine": 1.0})
    taken, _ = drain(outbox, lambda one: len(one.features) <= 128 and not (refuses_mine and "mine" in one.features))
    assert [reading.features for reading in taken] == [PLAIN | left] * 3


def test_the_first_release_is_sent_only_what_it_knows_until_it_is_upgraded():
    whole = PLAIN | {"mine": 1.0, "boot_time_seconds": 1e9}
    outbox = filled(1, lambda seq: whole)
    outbox.delivered([], first_release=True)
    assert outbox.batch(0)[0].features == PLAIN | {"mine": 1.0}
    outbox.delivered([])
    assert outbox.batch(0)[0].features == whole


def test_the_largest_batch_fits_the_servers_limit():
    names = [*CATALOGUE, *(f"{number:0{MAX_FEATURE_NAME}}" for number in range(MOST_FEATURES))]
    batch = filled(360, lambda seq: dict.fromkeys(names, -1.2345678901234567e-100)).batch(0)
    assert len(msgspec.json.encode(Origin("web-1", "id", AgentConfig()).report(batch))) < 4 * 1024**2


def test_back_off_grows_to_a_limit_varies_and_starts_over():
    outbox, waits = filled(1), []
    for _ in range(2000):
        outbox.failed(now=0)
        waits.append(outbox.due)
    assert waits[0] <= 1
    assert 5 <= min(waits[5:]) < 7 < 18 < max(waits) <= 20
    outbox.delivered(outbox.batch(0))
    outbox.failed(now=0)
    assert outbox.due <= 1


def test_retry_after_is_honoured_within_reason():
    outbox = filled(1)
    outbox.failed(now=0, retry_after=120)
    assert 120 < outbox.due <= 121
    outbox.failed(now=0, retry_after=1e12)
    assert outbox.due < outbox.keep


@given(st.floats(0, 2e9), st.sampled_from([1, 10, 300]), st.floats(0.05, 0.85))
def test_whatever_the_wall_clock_does_the_next_sample_is_about_an_interval_away(wall_clock, interval, phase):
    wait = next_sample_in(wall_clock, interval, phase)
    assert interval / 2 <= wait <= 1.5 * interval
    assert abs((wall_clock + wait) % interval / interval - phase) < 1e-3
