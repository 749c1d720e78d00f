"""Windows at a set time, or at each time of a cron expression."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from monitord.config.maintenance import ScheduleConfig, parse_start
from monitord.config.root import Config
from monitord.errors import UserError
from monitord.sources.maintenance.windows import Target, Window


class Schedule:
    def __init__(self, config: ScheduleConfig, name: str) -> None:
        self._config = config
        self._targets = [Target(pattern=pattern.lower(), group=config.group) for pattern in config.match]
        self._targets = self._targets or [Target(group=config.group)]
        try:
            self._zone = ZoneInfo(config.timezone)
        except (KeyError, ValueError, OSError):
            raise UserError(f"{name}: {config.timezone!r} is not a time zone such as Europe/Berlin") from None
        try:
            next(self._starts(0), None)
        except CronSimError as error:
            advice = "write minute, hour, day, month and weekday, as in '0 2 * * TUE'"
            raise UserError(f"{name}: cannot use the cron {config.cron!r} ({error}); {advice}") from None

    def windows(self, start: float, end: float) -> list[Window]:
        """Those in force at `start`, and from there up to the first that begins after `end`."""
        config, windows = self._config, []
        for begins in self._starts(start):
            if (until := begins + config.duration) > start:
                windows += [Window(target, begins, until, config.reason, "schedule") for target in self._targets]
            if begins > end:
                break
        return windows

    def _starts(self, time: float) -> Iterator[float]:
        """From the last one that is not after `time`."""
        if (cron := self._config.cron) is None:
            moment = parse_start(self._config.start or "")
            return iter([moment.replace(tzinfo=moment.tzinfo or self._zone).timestamp()])
        before = CronSim(cron, datetime.fromtimestamp(int(time) + 1, self._zone), reverse=True)
        after = CronSim(cron, datetime.fromtimestamp(int(time), self._zone))
        return (moment.timestamp() for moment in chain(islice(before, 1), after))


def load_schedules(config: Config) -> list[Schedule]:
    """Raises `UserError`."""
    schedules = enumerate(config.maintenance.schedules)
    return [Schedule(one, f"maintenance.schedules[{index}]") for index, one in schedules]
