"""The systemd collector, on a real bus of its own with a stand-in for systemd."""

import threading
from contextlib import suppress

import pytest
from jeepney import HeaderFields, MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

from monitord.agent.collectors import systemd
from monitord.config.agent import AgentConfig
from monitord.features import EVENT_WINDOW
from tests.support.machine import program
from tests.support.waiting import eventually


class Manager:
    def __init__(self, runs):
        self.runs, self.failed, self.waiting, self.restarts = runs, 0, [], {}
        self.endings = {}  # a result, and its time
        self.answering = threading.Event()
        self.answering.set()

    def start(self, name, restarts):
        self.restarts[name] = restarts
        (self.runs / f"invocation:{name}").unlink(missing_ok=True)
        (self.runs / f"invocation:{name}").symlink_to(f"run-{restarts}")

    def serve(self, bus):
        with bus, suppress(OSError):  # until the bus ends
            while True:
                call = bus.receive()
                if call.header.message_type == MessageType.method_call and self.answering.wait():
                    bus.send(new_method_return(call, *self._answer(call)))

    def _answer(self, call):
        if call.header.fields[HeaderFields.member] == "ListUnitsByPatterns":
            return "a(s)", ([(name,) for name in self.waiting],)
        name = call.header.fields[HeaderFields.path].rpartition("/")[2].replace("_2e", ".").replace("_2d", "-")
        if call.body[1] == "Result":
            return "v", (("s", self.endings[name][0]),)
        if call.body[1] == "StateChangeTimestamp":
            return "v", (("t", self.endings[name][1] * 10**6),)
        return "v", (("u", self.failed if call.body[1] == "NFailedUnits" else self.restarts[name]),)


@pytest.fixture
def manager(stack, tmp_path, monkeypatch):
    address = f"unix:path={tmp_path}/bus"
    stack.run(program("dbus-daemon"), "--session", "--nofork", f"--address={address}", name="bus")
    eventually((tmp_path / "bus").exists)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
    monkeypatch.setattr(systemd, "_RUNS", tmp_path)
    bus, manager = open_dbus_connection(address), Manager(tmp_path)
    bus.send_and_get_reply(message_bus.RequestName("org.freedesktop.systemd1"))
    threading.Thread(target=manager.serve, args=(bus,), daemon=True).start()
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
