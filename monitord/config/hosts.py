"""The `hosts` section: how a reported name becomes a host, its group and its routing labels."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from monitord.config.section import Section
from monitord.samples import DEFAULT_GROUP


class Identity(NamedTuple):
    host: str
    group: str
    labels: dict[str, str]


class HostRule(Section, frozen=True):
    match: str
    group: str | None = None
    labels: dict[str, str] = {}


class HostsConfig(Section, frozen=True):
    rules: tuple[HostRule, ...] = ()

    def normalise(self, name: str) -> str:
        return name.strip().lower()

    def place(self, host: str, group: str | None = None, labels: Mapping[str, str] | None = None) -> Identity:
        """The config's word beats the source's; among rules, the first to set a group or a label wins."""
        merged = dict(labels or {})
        for rule in reversed(self.rules):
            if fnmatchcase(host.lower(), rule.match.lower()):
                group = rule.group or group
                merged |= rule.labels
        return Identity(host, group or DEFAULT_GROUP, merged)
