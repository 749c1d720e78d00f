"""/proc/pressure: the share of time in which some task waited for a resource."""

import errno

from monitord.agent.collectors.base import Features, HostCollector, read
from monitord.agent.collectors.counters import Rates
from monitord.config.agent import AgentConfig


class Pressure(HostCollector):
    optional = True

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._rates = Rates()

    def collect(self, seconds: float | None) -> Features:
        try:
            waited = {f"{name}_pressure_ratio": self._waited(name) for name in ("cpu", "memory", "io")}
        except OSError as error:
            if error.errno == errno.EOPNOTSUPP:  # built in, but not switched on with psi=1
                return {}
            raise
        return {name: min(share, 1.0) for name, share in self._rates.of(waited, seconds).items()}

    def _waited(self, resource: str) -> float:
        """The first line, `some`, ends in a total of microseconds."""
        return int(read(f"{self._proc}/pressure/{resource}").split(b"total=")[1].split()[0]) / 1e6
