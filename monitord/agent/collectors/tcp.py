"""/proc/net/snmp and /proc/net/netstat."""

from monitord.agent.collectors.base import Features, HostCollector, read
from monitord.agent.collectors.counters import Rates
from monitord.config.agent import AgentConfig


class _ProtocolCounter(HostCollector):
    """A protocol has a line of names and then a line of values."""

    feature: str
    file: str
    protocol: bytes
    counter: bytes

    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._rates = Rates()

    def collect(self, seconds: float | None) -> Features:
        lines = read(f"{self._proc}/net/{self.file}").splitlines()
        names, values = (line.split() for line in lines if line.startswith(self.protocol))
        return self._rates.of({self.feature: int(values[names.index(self.counter)])}, seconds)


class Retransmits(_ProtocolCounter):
    feature, file, protocol, counter = "tcp_retransmits_per_second", "snmp", b"Tcp:", b"RetransSegs"


class ListenQueues(_ProtocolCounter):
    optional = True
    feature, file, protocol, counter = "listen_overflows_per_second", "netstat", b"TcpExt:", b"ListenOverflows"
