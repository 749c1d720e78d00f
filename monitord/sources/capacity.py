"""Keeps the fleet within `server.limits`. A group's state is dense, so each of its hosts pays for every feature."""

from collections.abc import Mapping
from typing import NamedTuple

from monitord.config.server import LimitsConfig
from monitord.sources.refusals import Refusal, quoted

_RETRY_AFTER = 60


class Size(NamedTuple):
    hosts: int = 0
    features: frozenset[str] = frozenset()

    @property
    def series(self) -> int:
        return self.hosts * len(self.features)


class Capacity:
    """The engine's last count of each group, plus what has been let in since."""

    def __init__(self, groups: dict[str, Size]) -> None:
        self.groups = groups
        self._hosts = sum(size.hosts for size in groups.values())
        self._series = sum(size.series for size in groups.values())

    def grow(self, growth: Mapping[str, Size], new_hosts: int, limits: LimitsConfig) -> None:
        """Adds hosts and features to groups, or refuses and adds none."""
        grown, added_series = {}, 0
        for name, more in growth.items():
            old = self.groups.get(name, Size())
            new = grown[name] = Size(old.hosts + more.hosts, old.features | more.features)
            added_series += new.series - old.series
            if len(new.features) > max(limits.features_per_group, len(old.features)):
                problem = f"the group {quoted(name)} would have {len(new.features)} features"
                raise _refusal("too_many_features", problem, "features_per_group", limits)
        new_groups = sum(name not in self.groups for name in grown)
        if new_hosts and self._hosts + new_hosts > limits.hosts:
            raise _refusal("too_many_hosts", "there would be too many hosts", "hosts", limits)
        if new_groups and len(self.groups) + new_groups > limits.groups:
            raise _refusal("too_many_groups", "there would be too many groups", "groups", limits)
        if added_series and self._series + added_series > limits.series:
            reason = "too_many_hosts" if any(more.hosts for more in growth.values()) else "too_many_features"
            raise _refusal(reason, "the groups' hosts times their features would be too many", "series", limits)
        self.groups |= grown
        self._hosts += new_hosts
        self._series += added_series


def _refusal(reason: str, problem: str, key: str, limits: LimitsConfig) -> Refusal:
    retry_after = None if reason == "too_many_features" else _RETRY_AFTER
    return Refusal(reason, f"{problem}; server.limits.{key} is {getattr(limits, key)}", retry_after)
