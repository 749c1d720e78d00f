"""Whatever happens to an engine, in whatever order, its books balance."""

import numpy as np
import pytest

from monitord.analysis.simulator import MONDAY
from monitord.detect.views import Maintenance, Status
from monitord.durations import HOUR
from monitord.samples import Samples
from tests.detect.driving import MODELS, advance, clone, configured, new_engine

pytestmark = pytest.mark.filterwarnings("error")

HOSTS = [f"host-{index}" for index in range(12)]
FEATURES = ["cpu_busy_ratio", "network_receive_bytes_per_second", "network_transmit_bytes_per_second", "x"]
ENDINGS = {"recovered", "absorbed", "accepted", "maintenance", "forgotten"}


def some(random, names, share):
    return [name for name in names if random.random() < share] or names[:1]


def some_samples(random, start, end):
    hosts, features = some(random, HOSTS, 0.8), some(random, FEATURES, 0.8)
    groups = ["a" if random.random() < 0.85 else "b" for _ in hosts]
    ticks = np.arange(start, end, 60)
    index = np.tile(np.arange(len(hosts)), len(ticks))
    values = (
        random.normal(1, 0.05, (len(index), len(features))) * random.choice([1] * 6 + [40], len(hosts))[index, None]
    )
    values[random.random(values.shape) < 0.02] = np.nan
    return Samples(hosts, groups, features, index, np.repeat(ticks, len(hosts)), values)


def disturbed(engine, random, now, model):
    match random.integers(10):
        case 0:
            engine.accept(some(random, HOSTS, 0.3), now)
        case 1:
            engine.forget(some(random, HOSTS, 0.2), now)
        case 2:
            engine.set_maintenance([Maintenance(host, None, now + HOUR) for host in some(random, HOSTS, 0.2)], now)
        case 3:
            engine.add(some_samples(random, now - HOUR, now), heard_at=now)
        case 4:
            keys = {"features__x__enabled": random.random() < 0.5, "groups__b__ephemeral": random.random() < 0.5}
            keys |= {"detection__absorb_after": "1h", "detection__forget_after": "2h", "detection__model": model}
            engine.reconfigure(configured(random.choice([30, 60, 300]), **keys))
        case 5:
            engine.resume(now)
        case 6:
            return clone(engine)
    return engine


@pytest.mark.parametrize("seed", range(6))
def test_events_match_the_flags_after_any_mix_of_operations(seed):
    random, model = np.random.default_rng(seed), MODELS[seed % 3]
    engine, now, open_incidents = new_engine(detection__model=model), MONDAY, set()
    for _ in range(40):
        engine, end = (
            disturbed(engine, random, now, model),
            now + random.choice([300, 1800, 3 * HOUR], p=[0.6, 0.3, 0.1]),
        )
        engine.add(some_samples(random, now, end))
        advance(engine, now := end)
        for event in engine.take_events():
            subject = event.host or event.incident
            if event.kind == "alert" or event.kind in ENDINGS:
                assert (subject in open_incidents) == (event.kind != "alert"), event
                open_incidents ^= {subject}
        hosts = engine.hosts
        flagged = {name for name, slot in hosts.slots.items() if hosts.alert[slot]}
        assert open_incidents == flagged | {incident.number for incident in engine.shared}
        assert (hosts.alert == (hosts.incident > 0)).all()
        assert all(hosts.alert[incident.slots].all() for incident in engine.shared)
        assert (hosts.alert >= hosts.critical).all()
        assert (hosts.alert == np.isfinite(hosts.alert_since)).all()
        assert np.count_nonzero(hosts.status != Status.UNUSED) == len(hosts.slots)
        assert len(engine.explain(np.array(list(hosts.slots.values()), np.intp))) == len(hosts.slots)
