"""The `agent` section."""

from __future__ import annotations

from pathlib import Path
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
    """The daemons' URLs. Each gets every sample."""
    host: str | None = None
    """The name to report, by default what `hostname` prints."""
    group: str | None = None
    """The peer group."""
    labels: dict[str, str] = {}
    """Static labels, for routing alerts."""
    token_file: str | None = None
    """A bearer token."""
    ca_file: str | None = None
    """Certificates to trust instead of the system's."""
    private_link: bool = False
    """Allows the token over `http://` to another machine."""
    buffer: Duration = Duration(HOUR)
    """How long undelivered samples are kept, at most `1d`."""
    suspects: bool = True
    """Whether process and unit names may be sent."""
    textfile_directory: Path | None = None
    """A folder of `*.prom` files."""
    disks: tuple[str, ...] = ()
    """Patterns such as `nvme*n1`, to count instead of the physical disks."""
    network_interfaces: tuple[str, ...] = ()
    """Patterns such as `bond0`, to count instead of the network cards."""
    proc_root: str = "/proc"
    """Where procfs is mounted."""
    sys_root: str = "/sys"
    """Where sysfs is mounted."""
    filesystem_root: str = "/"
    """Where the machine's `/` is mounted."""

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
