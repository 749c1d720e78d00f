"""The `agent` section."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import urlsplit

from monitord.config.hosts import HostsConfig, check_group, check_labels
from monitord.config.section import Section
from monitord.config.server import is_loopback
from monitord.durations import DAY, HOUR, Duration
from monitord.wire import DEFAULT_PORT, SAMPLES_PATH


class Endpoint(NamedTuple):
    """Where samples are posted."""

    tls: bool
    host: str
    port: int
    path: str

    @classmethod
    def parse(cls, url: str) -> Endpoint:
        if "@" in url or "?" in url:  # checked first, and not quoted: it may hold a password
            raise ValueError("a server's URL takes no user, password or query; put the token in agent.token_file")
        try:
            parts = urlsplit(url)
            tls = parts.scheme == "https"
            port = parts.port or (443 if tls else 80)
        except ValueError as error:
            raise ValueError(f"{url!r} is not a server's URL: {error}") from None
        host = parts.hostname or ""
        well_formed = all("!" <= letter <= "~" for letter in url) and all(host.removesuffix(".").split("."))
        if parts.scheme not in ("http", "https") or not well_formed:
            raise ValueError(
                f"{url!r} is not a server's URL; write one such as https://monitord.example:{DEFAULT_PORT}"
            )
        return cls(tls, host, port, parts.path.rstrip("/").removesuffix(SAMPLES_PATH) + SAMPLES_PATH)


class AgentConfig(Section, frozen=True):
    servers: tuple[str, ...] = (f"http://127.0.0.1:{DEFAULT_PORT}",)
    host: str | None = None
    group: str | None = None
    labels: dict[str, str] = {}
    token_file: str | None = None
    ca_file: str | None = None
    private_link: bool = False
    buffer: Duration = Duration(HOUR)
    suspects: bool = True
    textfile_directory: str | None = None
    disks: tuple[str, ...] = ()
    network_interfaces: tuple[str, ...] = ()
    proc_root: str = "/proc"
    sys_root: str = "/sys"
    filesystem_root: str = "/"

    def __post_init__(self) -> None:
        if not self.servers:
            raise ValueError("servers needs at least one URL")
        for url in self.servers:
            endpoint = Endpoint.parse(url)
            if self.token_file and not (endpoint.tls or is_loopback(endpoint.host) or self.private_link):
                raise ValueError(
                    f"the token would travel to {url} in clear; use https://, "
                    "or set agent.private_link: true if a VPN or a private network protects the link"
                )
        # The server would refuse every sample for a bad name, so it is refused here first.
        if self.host is not None:
            HostsConfig().normalise(self.host)
        if self.group is not None:
            check_group(self.group)
        check_labels(self.labels)
        if not 0 < self.buffer <= DAY:
            raise ValueError("buffer must be above 0 and at most 1d")
