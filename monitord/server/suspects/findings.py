"""What was found for an alert, and the words for it."""

from collections.abc import Iterable

from msgspec import Struct

from monitord.durations import HOUR, MINUTE
from monitord.features import Unit
from monitord.server.suspects.ranking import Growth
from monitord.tables import printable
from monitord.units import format_time, format_value
from monitord.wire import UnitEvent

NOTHING_STANDS_OUT = "No process or unit stands out"
_TOLD = 2  # suspects in an alert's text
_MOST_EVENTS = 3
_BEFORE_ONSET, _AFTER_ONSET = 15 * MINUTE, 5 * MINUTE
_STARTED_WITHIN = 2 * MINUTE  # jobs start all the time
_EVENTS = {  # the most important first
    "oom_kill": "{who} had an OOM kill by {when}",
    "ended_at_oom_kill": "{who} ended as the kernel made an OOM kill, by {when}",
    "restarted": "{who} restarted at {when}",
    "stopped": "{who} had stopped by {when}",
    "started": "{who} started at {when}",
}
_USES: dict[str, tuple[str, str, str, Unit]] = {
    "cpu": ("uses", "used", "{} cores", "none"),
    "memory": ("holds", "held", "{}", "bytes"),
    "disk_read": ("reads", "read", "{}", "bytes_per_second"),
    "disk_write": ("writes", "wrote", "{}", "bytes_per_second"),
    "disk_wait": ("waits", "waited", "for the disk {} of the time", "ratio"),
}


class Suspect(Struct, frozen=True):
    name: str  # of the process, or of the unit where no one process is known
    unit: str | None  # the systemd unit, container or pod
    resource: str  # a `wire.Resource`, or "oom_kill"
    value: float | None
    before: float | None
    since: float  # about when it began to grow
    started: float | None
    text: str


class Findings(Struct, frozen=True):
    suspects: list[Suspect] = []  # likeliest first
    notes: list[str] = []  # other events around the onset, or that no suspect was found

    @property
    def lines(self) -> list[str]:
        """For an alert's text."""
        return [*(f"Suspect: {suspect.text}" for suspect in self.suspects[:_TOLD]), *self.notes]

    @property
    def gist(self) -> str:
        """A key that changes when the suspects or the number of notes do, but not with their figures."""
        return repr([*(suspect.name for suspect in self.suspects[:_TOLD]), len(self.notes)])


def suspect_of(growth: Growth, now: float) -> Suspect:
    """Such as "xmrig in cron.service uses 3.8 cores, and started at 02:41 UTC"."""
    usage, since = growth.usage, now - growth.age
    present, past, form, unit = _USES[usage.resource]
    value, before = (format_value(round(number, 3), unit) for number in (growth.value, growth.before))
    amount = "1 core" if (usage.resource, value) == ("cpu", "1") else form.format(value)
    text = f"{_who(usage.process, usage.unit)} {past if growth.over else present} {amount}"
    if usage.resource == "cpu" and not usage.process and usage.unit.endswith((".service", ".scope")):
        text += " in short-lived or hidden processes"
    started = None if usage.started is None else now - usage.started
    if started is not None and started >= since - MINUTE and growth.before < growth.value / 10:
        text += f", and started at {clock_time(started, now)}"
    else:
        text += f", up from {before} at {clock_time(since, now)}"
    name, unit_name = printable(usage.process or usage.unit), printable(usage.unit) or None
    return Suspect(name, unit_name, usage.resource, growth.value, growth.before, since, started, text)


def victim_of(event: UnitEvent, now: float) -> Suspect:
    name, unit = printable(event.process or event.unit), printable(event.unit) or None
    return Suspect(name, unit, "oom_kill", None, None, now - event.age, None, describe_event(event, now))


def around_onset(events: Iterable[UnitEvent], onset_age: float) -> list[UnitEvent]:
    """The few that matter most, one for each unit. An OOM kill counts however long after the onset it came."""
    near = [
        event
        for event in events
        if event.kind in _EVENTS
        and event.age <= onset_age + _BEFORE_ONSET
        and (event.age >= onset_age - _AFTER_ONSET or is_oom_kill(event))
        and (event.kind != "started" or abs(event.age - onset_age) <= _STARTED_WITHIN)
    ]
    chosen: dict[str, UnitEvent] = {}
    for event in sorted(near, key=lambda event: (list(_EVENTS).index(event.kind), abs(event.age - onset_age))):
        chosen.setdefault(event.unit or event.process, event)
    return list(chosen.values())[:_MOST_EVENTS]


def is_oom_kill(event: UnitEvent) -> bool:
    return event.kind.endswith("oom_kill")


def describe_event(event: UnitEvent, now: float) -> str:
    return _EVENTS[event.kind].format(who=_who(event.process, event.unit), when=clock_time(now - event.age, now))


def clock_time(time: float, now: float) -> str:
    """
    >>> clock_time(1_700_000_000, 1_700_000_060), clock_time(1_700_000_000, 1_700_100_000)
    ('22:13 UTC', '2023-11-14 22:13 UTC')
    """
    text = format_time(time)
    return text.partition(" ")[2] if now - time < 12 * HOUR else text


def _who(process: str, unit: str) -> str:
    return printable(" in ".join(filter(None, (process, unit))))
