"""The systemd collector, on a real bus of its own with a stand-in for systemd."""

import pytest

from monitord.agent.collectors import background, systemd
from monitord.config.agent import AgentConfig
from monitord.features import EVENT_WINDOW
from tests.agent.manager import Manager
from tests.support.waiting import eventually


@pytest.fixture
def manager(stack, tmp_path, monkeypatch):
    manager = Manager(stack, tmp_path)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", manager.address)
    monkeypatch.setattr(systemd, "_RUNS", tmp_path)
    return manager


def shows(collector, failed, restarts):
    expected = {"systemd_failed_units": failed, "systemd_restarts_per_second": restarts / EVENT_WINDOW}
    return eventually(lambda: collector.collect(0.001) == expected)


def test_failed_units_and_restarts_since_the_agent_started(manager):
    manager.start("old-timer.service", restarts=40)
    collector = systemd.Systemd(AgentConfig())
    collector.collect(None)
    assert shows(collector, 0, 0)
    manager.start("old-timer.service", restarts=42)
    manager.restarts["brief.service"] = 3
    manager.waiting, manager.failed = ["brief.service"], 1
    assert shows(collector, 1, 5)


@pytest.mark.parametrize(("interval", "samples"), [(10, 6), (300, 1)])
def test_systemd_is_asked_once_a_minute_and_its_answer_holds_meanwhile(manager, interval, samples, monkeypatch):
    monkeypatch.setattr(background, "LONGEST_WAIT", 30)
    collector = systemd.Systemd(AgentConfig())
    collector.collect(None)
    manager.failed = 1
    assert [collector.collect(interval)["systemd_failed_units"] for _ in range(samples)] == [0] * (samples - 1) + [1]


def test_only_services_that_an_oom_kill_has_just_ended_are_named(manager):
    manager.endings = {"a.service": ("oom-kill", 900), "b.service": ("oom-kill", 5), "c.service": ("signal", 900)}
    manager.waiting = list(manager.endings)
    assert systemd.oom_killed_services(since=800) == ["a.service"]


def test_a_systemd_that_does_not_answer_costs_only_its_own_features(manager):
    manager.answering.clear()
    collector = systemd.Systemd(AgentConfig())
    assert [collector.collect(seconds) for seconds in (None, 10, 10)] == [{}, {}, {}]
    manager.answering.set()
    assert shows(collector, 0, 0)
