"""A maintenance window, whoever declared it."""

import glob
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import Struct

from monitord.detect.engine import Engine
from monitord.detect.views import Maintenance


class Target(Struct, frozen=True, omit_defaults=True):
    """One host, or the hosts of a group, of a pattern or of both; or the members of a shared incident."""

    host: str | None = None
    pattern: str | None = None
    group: str | None = None
    incident: str | None = None

    def __str__(self) -> str:
        return " in ".join(f"{kind} {name}" for kind in self.__struct_fields__ if (name := getattr(self, kind)))

    def covers(self, engine: Engine, host: str) -> bool:
        slot = engine.hosts.slots.get(host)
        return self.matches(host, None if slot is None else engine.hosts.groups[slot])

    def matches(self, host: str, group: str | None) -> bool:
        return self.group in (None, group) and self.host in (None, host) and fnmatchcase(host, self.pattern or "*")


class Window(Struct, frozen=True):
    target: Target
    started: float  # may lie ahead
    until: float
    reason: str
    source: Literal["operator", "schedule", "query", "silence"] = "operator"

    def for_engine(self) -> Maintenance:
        """People also silence and cordon a host because it is sick, so those windows close no incident."""
        target = self.target
        hosts = glob.escape(target.host) if target.host else target.pattern or "*"
        return Maintenance(hosts, target.group, self.until, closes=self.source in ("operator", "schedule"))
