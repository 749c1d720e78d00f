"""The `server` section."""

from __future__ import annotations

import re
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta

from monitord.config.section import Section
from monitord.durations import MINUTE, Duration
from monitord.wire import DEFAULT_PORT


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Address(NamedTuple):
    host: str  # empty for every interface
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        """
        >>> Address.parse("[::1]:80"), Address.parse(":9733")
        (Address(host='::1', port=80), Address(host='', port=9733))
        """
        match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([a-zA-Z0-9_.-]*)):([0-9]{1,5})", text)
        if not match or int(match[3]) > 65535:
            raise ValueError(
                f"{text!r} is not an address to listen on; write host:port, as in 127.0.0.1:{DEFAULT_PORT}"
            )
        return cls(match[1] or match[2], int(match[3]))


class AuthConfig(Section, frozen=True):
    key_files: tuple[str, ...] = ()
    """Keys that sign tokens."""
    revoked_file: Path | None = None
    """The list of revoked tokens, which must exist."""

    def __post_init__(self) -> None:
        if self.revoked_file and not self.key_files:
            raise ValueError("revoked_file has no effect without key_files")


class TlsConfig(Section, frozen=True):
    cert_file: str | None = None
    """The certificate chain, in PEM."""
    key_file: str | None = None
    """Its key, without a passphrase."""

    def __post_init__(self) -> None:
        if bool(self.cert_file) != bool(self.key_file):
            raise ValueError("TLS needs both cert_file and key_file")


class LimitsConfig(Section, frozen=True):
    hosts: Annotated[int, Meta(ge=1)] = 200_000
    """Known hosts, including silent ones."""
    groups: Annotated[int, Meta(ge=1)] = 5_000
    """Peer groups."""
    features_per_host: Annotated[int, Meta(ge=1)] = 1024
    """One host's series, counting each device's."""
    features_per_group: Annotated[int, Meta(ge=1)] = 512
    """Distinct series in a group with a classic model. One host may use half."""
    series: Annotated[int, Meta(ge=1)] = 10_000_000
    """All hosts' series together. Memory grows with this."""
    backlog_values: Annotated[int, Meta(ge=1)] = 4_000_000
    """Late values taken per interval; a quarter may be one host's."""
    request_time: Duration = Duration(30)
    """How long a request may take to arrive. Its answer gets twice as long."""

    def __post_init__(self) -> None:
        if self.request_time < 1:
            raise ValueError("request_time must be at least 1s")


class ServerConfig(Section, frozen=True):
    listen: str = f"127.0.0.1:{DEFAULT_PORT}"
    """Where to serve. `:9733` means every interface."""
    state_dir: Path | None = None
    """By default `$STATE_DIRECTORY`, else `monitord` in `$XDG_STATE_HOME` or `~/.local/state`."""
    snapshot_interval: Duration = Duration(5 * MINUTE)
    """The longest time between snapshots."""
    external_url: str | None = None
    """The status page's address in links, with any path prefix."""
    runbook_url: str | None = None
    """Your own copy of the runbook."""
    private_link: bool = False
    """Allows listening beyond loopback without TLS, behind a proxy or VPN."""
    auth: AuthConfig = AuthConfig()
    tls: TlsConfig = TlsConfig()
    limits: LimitsConfig = LimitsConfig()

    def __post_init__(self) -> None:
        Address.parse(self.listen)
        for key, url in (("external_url", self.external_url), ("runbook_url", self.runbook_url)):
            if url is not None and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s#]*)?", url):
                raise ValueError(f"{key} must be a URL with no password or #, such as https://ops.example/monitord")
        if self.external_url and not re.fullmatch(r"[^?]+//[^/?]+(/[a-zA-Z0-9_.~-]+)*/?", self.external_url):
            raise ValueError("external_url takes no query, and only letters, digits and _.~- in its path")

    @property
    def address(self) -> Address:
        return Address.parse(self.listen)

    @property
    def path_prefix(self) -> str:
        return urlsplit(self.external_url or "").path.rstrip("/")
