"""Failed and restarting units, from systemd over the system bus."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from jeepney import DBusAddress, DBusErrorResponse, Properties, new_method_call
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from jeepney.wrappers import unwrap_msg

from monitord.agent.collectors.background import attempt
from monitord.agent.collectors.base import Features, HostCollector
from monitord.agent.collectors.counters import EventRate
from monitord.config.agent import AgentConfig
from monitord.durations import MINUTE

_NAME, _PATH = "org.freedesktop.systemd1", "/org/freedesktop/systemd1"
_MANAGER = DBusAddress(_PATH, _NAME, f"{_NAME}.Manager")
_RUNS = Path("/run/systemd/units")  # a link for each running unit, whose target is new at each start
_TIMEOUT = 10.0
# A call costs as much as all other collectors together, and these features' limits wait for minutes anyway.
_SAMPLES_PER_CALL, _LONGEST_PAUSE = 6, MINUTE


class Systemd(HostCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._bus: DBusConnection | None = None
        self._answered: threading.Event | None = None
        self._samples, self._seconds = _SAMPLES_PER_CALL, 0.0  # since the last call
        self._runs: dict[str, str] = {}
        self._restarts: dict[str, int] = {}  # by service; one that is not here has had none
        self._restarted = 0
        self._failed: int | None = None  # None while the latest call has no answer
        self._refusal: str | None = None
        self._rate = EventRate()

    def collect(self, seconds: float | None) -> Features:
        self._samples, self._seconds = self._samples + 1, self._seconds + (seconds or 0)
        due = self._samples >= _SAMPLES_PER_CALL or self._seconds >= _LONGEST_PAUSE
        if due and (not self._answered or self._answered.is_set()):
            self._samples, self._seconds, self._failed = 0, 0.0, None
            self._answered = attempt(self._ask) if _RUNS.exists() else None
        if self._refusal:
            raise ConnectionError(self._refusal)
        failed, rate = self._failed, self._rate.of({"": self._restarted}, seconds)
        return {} if failed is None else {"systemd_failed_units": failed, "systemd_restarts_per_second": rate}

    def _ask(self) -> None:
        known = self._bus is not None
        try:
            self._bus = self._bus or open_dbus_connection("SYSTEM")
            restarts = self._count_restarts(self._bus)
            self._restarted += restarts if known else 0
            self._failed, self._refusal = _property(self._bus, _MANAGER, "NFailedUnits"), None
        except (OSError, ValueError, DBusErrorResponse) as error:
            if self._bus:
                self._bus.close()
            elif isinstance(error, ConnectionResetError):
                self._refusal = (
                    "the system bus admits no dynamic user; stop the agent, and run `useradd --system monitord-agent`"
                )
            self._bus = None

    def _count_restarts(self, bus: DBusConnection) -> int:
        """Since the last call. Asking is slow, so only services that have started anew, or wait to, are asked."""
        before, self._runs = self._runs, {}
        for link in os.listdir(_RUNS):
            if link.startswith("invocation:") and link.endswith(".service"):
                with suppress(FileNotFoundError):
                    self._runs[link.removeprefix("invocation:")] = os.readlink(f"{_RUNS}/{link}")
        new = 0
        for name in {name for name, _ in self._runs.items() - before.items()} | _services(bus, "activating"):
            restarts = _property(bus, _unit(name, "Service"), "NRestarts")
            new += max(restarts - self._restarts.pop(name, 0), 0)
            if restarts:
                self._restarts[name] = restarts
        return new


def oom_killed_services(since: float) -> list[str]:
    """Those that an OOM kill has ended since this Unix time, and that have not started again."""
    if not _RUNS.exists():
        return []
    with suppress(OSError, ValueError, DBusErrorResponse), open_dbus_connection("SYSTEM") as bus:
        return [
            name
            for name in sorted(_services(bus, "failed", "activating", "deactivating"))
            if _property(bus, _unit(name, "Service"), "Result") == "oom-kill"
            and _property(bus, _unit(name, "Unit"), "StateChangeTimestamp") >= since * 1e6
        ]
    return []


def _services(bus: DBusConnection, *states: str) -> set[str]:
    units = _call(bus, new_method_call(_MANAGER, "ListUnitsByPatterns", "asas", (list(states), ["*.service"])))
    return {unit[0] for unit in units}


def _unit(name: str, interface: str) -> DBusAddress:
    path = re.sub(r"[^A-Za-z0-9]", lambda letter: f"_{ord(letter[0]):02x}", name)
    return DBusAddress(f"{_PATH}/unit/{path}", _NAME, f"{_NAME}.{interface}")


def _property(bus: DBusConnection, address: DBusAddress, name: str) -> Any:
    _, value = _call(bus, Properties(address).get(name))
    return value


def _call(bus: DBusConnection, message: Any) -> Any:
    return unwrap_msg(bus.send_and_get_reply(message, timeout=_TIMEOUT))[0]
