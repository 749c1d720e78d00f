"""Windows from the Alertmanager silences that cover a whole host."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from datetime import datetime

import msgspec
import re2  # Alertmanager's own syntax, and no expression can take long
from msgspec import Struct

from monitord.config.maintenance import AlertmanagerConfig
from monitord.errors import UserError
from monitord.http_client import Connection, tls_context
from monitord.secrets import secret_path
from monitord.sources.maintenance.windows import Target, Window

_TIMEOUT = 10.0
_LONGEST_ANSWER = 64 * 1024**2
# A silence covers a whole host if it would mute each of these.
_HOST_ALERTS = {
    "alertname": ("MonitordHostAnomalous", "MonitordHostCritical", "MonitordHostSilent"),
    "severity": ("warning", "critical"),
}


class Matcher(Struct, frozen=True, rename="camel"):
    name: str
    value: str
    is_regex: bool = False
    is_equal: bool = True

    def test(self) -> Callable[[str], bool]:
        matches = re2.compile(self.value).fullmatch if self.is_regex else self.value.__eq__
        return lambda value: bool(matches(value)) == self.is_equal


class _Status(Struct, frozen=True):
    state: str


class Silence(Struct, frozen=True, rename="camel"):
    matchers: tuple[Matcher, ...]
    starts_at: datetime
    ends_at: datetime
    status: _Status
    created_by: str = ""
    comment: str = ""


class Alertmanager:
    def __init__(self, config: AlertmanagerConfig) -> None:
        self._config, ca_file = config, secret_path(config.ca_file) if config.ca_file else None
        self._tls = tls_context(ca_file, "maintenance.alertmanager.ca_file") if config.endpoint.tls else None
        config.credentials()  # an unreadable secret is found at once

    def silences(self) -> list[Silence]:
        """Those that have not expired. Raises `UserError`."""
        config, endpoint = self._config, self._config.endpoint
        try:
            with closing(Connection(endpoint, self._tls, _TIMEOUT)) as connection:
                answer = connection.request(
                    f"{endpoint.path}/silences", config.request_headers(), None, _LONGEST_ANSWER
                )
            if answer.status != 200:
                raise UserError(f"{config.url} answers a request for its silences with HTTP {answer.status}")
            silences = msgspec.json.decode(answer.body, type=list[Silence])
        except OSError as error:
            raise UserError(f"cannot read the silences of {config.url}: {error.strerror or error}") from None
        except (msgspec.DecodeError, RecursionError):
            raise UserError(f"{config.url} does not answer as an Alertmanager does") from None
        return [silence for silence in silences if silence.status.state != "expired"]


def silenced(silences: Iterable[Silence], hosts: Mapping[str, Mapping[str, str]]) -> list[Window]:
    """`hosts` has the labels that each host's alerts have in common. As in Alertmanager, a missing one is empty."""
    indexes: dict[str, dict[str, set[str]]] = {}

    def matching(matcher: Matcher) -> set[str]:
        if matcher.name not in indexes:
            indexes[matcher.name] = defaultdict(set)
            for host, labels in hosts.items():
                indexes[matcher.name][labels.get(matcher.name, "")].add(host)
        by_value = indexes[matcher.name]
        values = [matcher.value] if matcher.is_equal and not matcher.is_regex else filter(matcher.test(), by_value)
        return {host for value in values for host in by_value.get(value, ())}

    windows = []
    for silence in silences:
        of_hosts = [matcher for matcher in silence.matchers if matcher.name not in _HOST_ALERTS]
        try:
            if all(all(map(one.test(), _HOST_ALERTS.get(one.name, ()))) for one in silence.matchers):
                covered = set.intersection(*map(matching, of_hosts)) if of_hosts else hosts.keys()
                span = silence.starts_at.timestamp(), silence.ends_at.timestamp()
                reason = f"{silence.comment} ({silence.created_by})"[:1000]
                windows += [Window(Target(host), *span, reason, "silence") for host in sorted(covered)]
        except re2.error:
            continue  # Go's syntax has a few additions
    return windows
