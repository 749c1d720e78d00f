"""How full the kernel's fixed tables are, from /proc/sys."""

from monitord.agent.collectors.base import Features, HostCollector, read


class FileDescriptors(HostCollector):
    optional = True

    def collect(self, seconds: float | None) -> Features:
        allocated, _, most = map(int, read(f"{self._proc}/sys/fs/file-nr").split())
        return {"file_descriptors_used_ratio": allocated / most}


class Conntrack(HostCollector):
    optional = True

    def collect(self, seconds: float | None) -> Features:
        entries, most = (int(read(f"{self._proc}/sys/net/netfilter/nf_conntrack_{name}")) for name in ("count", "max"))
        return {"conntrack_used_ratio": entries / most} if most else {}  # 0 is no limit


class ProcessIds(HostCollector):
    optional = True

    def collect(self, seconds: float | None) -> Features:
        """Each thread takes an id, and either limit stops a fork."""
        most = min(int(read(f"{self._proc}/sys/kernel/{name}")) for name in ("pid_max", "threads-max"))
        _, threads = read(f"{self._proc}/loadavg").split()[3].split(b"/")
        return {"process_ids_used_ratio": int(threads) / most}
