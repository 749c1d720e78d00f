"""/proc/mdstat."""

import re

from monitord.agent.collectors.base import Features, HostCollector, device_series, read

# Its name and members; then, if it is running and has redundancy, [disks needed/disks working] on the next line.
_ARRAY = re.compile(r"^(md\S+) : (.*)\n(?:.*\[(\d+)/(\d+)\])?", re.MULTILINE)


class Raid(HostCollector):
    optional = True

    def collect(self, seconds: float | None) -> Features:
        features = Features()
        for name, members, needed, working in _ARRAY.findall(read(f"{self._proc}/mdstat").decode()):
            features[device_series("raid_missing_disks", name)] = int(needed or 0) - int(working or 0)
            features[device_series("raid_failed_disks", name)] = members.count("(F)")
        return features
