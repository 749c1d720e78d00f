"""Warnings about features for which no series come. Only the basic ones are expected: the rest depend on the host."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from monitord.config.hosts import Identity
from monitord.features import BASIC_FEATURES
from monitord.sources.prometheus.built_in import Topic
from monitord.sources.prometheus.columns import Column
from monitord.sources.prometheus.queries import Query

log = logging.getLogger(__name__)

_HOSTS_NAMED = 10


class MissingFeatures:
    def __init__(self, url: str | None, built_in: Mapping[str, Topic], own: Mapping[str, Query]) -> None:
        self._url, self._own = url, own
        self._basic = {one.feature for topic in built_in.values() for one in topic.definitions} & BASIC_FEATURES.keys()
        self._unanswered = self._basic | own.keys()
        self._warned: set[tuple[str, str]] = set()  # feature and host

    def answered(self, features: Iterable[str]) -> None:
        self._unanswered.difference_update(features)

    def warn_of_unanswered(self) -> None:
        for name in sorted(self._unanswered & self._own.keys()):
            log.warning("the query for %s gives no series: %s", name, self._own[name].expression)
        if missing := sorted(self._unanswered & self._basic):
            log.warning("%s has no node_exporter series for %s%s", self._url, ", ".join(missing), _hint(missing))

    def warn_of_lacking_hosts(self, columns: Mapping[str, Column], hosts: Sequence[Identity]) -> None:
        """Names, once, each host without a feature that others of its group have."""
        if "cpu_busy_ratio" not in columns:
            return
        scraped_twice = set(columns["cpu_busy_ratio"].rows.tolist())  # a new host has no rates yet
        lacking: dict[tuple[str, ...], list[str]] = {}
        for feature in sorted(self._basic & columns.keys()):
            have = columns[feature].rows.tolist()
            if without := scraped_twice.difference(have):
                groups = {hosts[row].group for row in have}
                names = {(feature, hosts[row].host) for row in without if hosts[row].group in groups} - self._warned
                self._warned |= names
                if names:
                    lacking.setdefault(tuple(sorted(host for _, host in names)), []).append(feature)
        for some, features in lacking.items():
            more = f" and {len(some) - _HOSTS_NAMED} more" if len(some) > _HOSTS_NAMED else ""
            who = ", ".join(some[:_HOSTS_NAMED]) + more
            log.warning(
                "unlike the rest of the group, no series for %s on %s%s", ", ".join(features), who, _hint(features)
            )


def _hint(features: Sequence[str]) -> str:
    by_name = any(name.startswith(("disk_", "network_")) for name in features)
    return "; devices are chosen by prometheus.disks and prometheus.network_interfaces" if by_name else ""
