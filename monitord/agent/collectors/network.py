"""/proc/net/dev, and the links' states in sysfs."""

import errno
from contextlib import suppress

from monitord.agent.collectors.base import Features, HostCollector, device_series, read
from monitord.agent.collectors.counters import DeviceRates, totals
from monitord.agent.collectors.devices import Selection, physical_interfaces
from monitord.config.agent import AgentConfig

_COLUMNS = (0, 8, 2, 10)  # bytes in and out, errors in and out


class Network(HostCollector):
    def __init__(self, config: AgentConfig) -> None:
        super().__init__(config)
        self._selection = Selection(physical_interfaces, config.sys_root, config.network_interfaces)
        self._rates = DeviceRates()

    def collect(self, seconds: float | None) -> Features:
        lines = read(f"{self._proc}/net/dev").decode(errors="replace").splitlines()[2:]
        rows = {name.strip(): rest for name, rest in (line.rsplit(":", 1) for line in lines)}
        cards = {name: rows[name].split() for name in self._selection.among(rows)}
        rates = self._rates.of({name: [int(row[i]) for i in _COLUMNS] for name, row in cards.items()}, seconds)
        features = Features()
        if rates:
            received, sent, *errors = totals(rates)
            features["network_receive_bytes_per_second"] = received
            features["network_transmit_bytes_per_second"] = sent
            features["network_errors_per_second"] = sum(errors)
        for name, (_, _, *errors) in rates.items():
            features[device_series("network_errors_per_second", name)] = sum(errors)
        for name in cards:
            features[device_series("network_link_down", name)] = self._link_down(name)
        return features

    def _link_down(self, name: str) -> float:
        try:
            return 1 - int(read(f"{self._sys}/class/net/{name}/carrier"))
        except OSError as error:
            return 1 if error.errno == errno.EINVAL else float("nan")  # EINVAL: it has been switched off


class Bonds(HostCollector):
    optional = True

    def collect(self, seconds: float | None) -> Features:
        folder, features = f"{self._sys}/class/net", Features()
        for bond in read(f"{folder}/bonding_masters").decode().split():
            with suppress(FileNotFoundError):  # it is being taken apart
                members = read(f"{folder}/{bond}/bonding/slaves").decode().split()
                states = [read(f"{folder}/{bond}/lower_{member}/bonding_slave/mii_status") for member in members]
                if members:
                    down = sum(state.strip() != b"up" for state in states)
                    features[device_series("bond_members_down", bond)] = down
        return features
