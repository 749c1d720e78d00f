"""A made-up Linux host: proc and sys trees that a test changes between samples, and its clock."""

import shutil

from monitord.agent.sampler import Sampler
from monitord.config.agent import AgentConfig

INTERVAL = 10
CPU_MODES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice")
GIB = 1024**2  # in the kB of /proc/meminfo


class Host:
    def __init__(self, folder):
        self.proc, self.sys = folder / "proc", folder / "sys"
        self.now = 1000.0
        self.cpu = dict.fromkeys(CPU_MODES, 50_000)
        self.online = "0-3"
        self.context_switches = 10**9
        self.load = 2.0
        self.memory = {"MemTotal": 16 * GIB, "MemFree": 2 * GIB, "MemAvailable": 12 * GIB}
        self.swapped_in = self.swapped_out = self.retransmits = 700
        self.disks, self.interfaces = {}, {}
        self.broken = {}  # a file under the proc root -> its text, or None for no such file
        self.add_disk("sda")
        self.add_interface("lo", card=False)
        self.add_interface("eth0")

    def add_disk(self, name, hardware=True, slaves=(), partition_of=None):
        self.disks[name] = dict.fromkeys(("reads", "read_sectors", "read_ms", "writes", "write_sectors"), 10**6)
        self.disks[name] |= {"write_ms": 10**6, "busy_ms": 0}
        folder = self.sys / "block" / (partition_of or "") / name.replace("/", "!")
        (folder / "slaves").mkdir(parents=True)
        if hardware and not partition_of:
            (folder / "device").symlink_to(self.sys)
        for slave in slaves:
            (folder / "slaves" / slave).symlink_to(self.sys)

    def add_interface(self, name, card=True, peer=None, master=None, lower=None):
        self.interfaces[name] = dict.fromkeys(("received", "sent", "errors_in", "errors_out", "dropped"), 5 * 10**9)
        folder = self.sys / "class/net" / name
        folder.mkdir(parents=True)
        (folder / "ifindex").write_text(f"{len(self.interfaces)}\n")
        (folder / "iflink").write_text(f"{len(self.interfaces) if peer is None else peer}\n")
        if card:
            (folder / "device").symlink_to(self.sys)
        if master:
            (folder / "master").symlink_to(f"../{master}")
        if lower:
            (folder / f"lower_{lower}").symlink_to(f"../{lower}")

    def remove_interface(self, name):
        del self.interfaces[name]
        shutil.rmtree(self.sys / "class/net" / name)

    def start(self, **settings):
        self.write()
        config = AgentConfig(proc_root=str(self.proc), sys_root=str(self.sys), **settings)
        self.sampler = Sampler(config, INTERVAL, lambda: self.now)
        return self

    def sample(self, after=INTERVAL):
        self.now += after
        self.write()
        return self.sampler.sample()

    def write(self):
        ticks = " ".join(str(self.cpu[mode]) for mode in CPU_MODES)
        unused = dict.fromkeys(("Buffers", "Cached", "Active", "Inactive", "Shmem"), 0)
        files = {
            "stat": f"cpu  {ticks}\ncpu0 {ticks}\nintr 1 0\nctxt {self.context_switches}\nbtime 1\nsoftirq 1 0\n",
            "loadavg": f"{self.load} 9.00 9.00 1/200 4242\n",
            "meminfo": "".join(f"{name}: {size} kB\n" for name, size in (self.memory | unused).items()),
            "vmstat": f"pgpgin 5\npswpin {self.swapped_in}\npswpout {self.swapped_out}\nzswpin 9\n",
            "diskstats": "".join(DISK.format(name, **counters) for name, counters in self.disks.items()),
            "net/dev": "Inter-|\n face |\n" + "".join(NIC.format(name, **io) for name, io in self.interfaces.items()),
            "net/snmp": f"Ip: Forwarding\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 {self.retransmits} 3\n"
            "Udp: InDatagrams\nUdp: 4\n",
            "../sys/devices/system/cpu/online": f"{self.online}\n",
        }
        for name, text in (files | self.broken).items():
            path = self.proc / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if text is not None:
                path.write_text(text)


DISK = "8 0 {} {reads} 0 {read_sectors} {read_ms} {writes} 0 {write_sectors} {write_ms} 0 {busy_ms} 0 0 0 0 0 0 0\n"
NIC = "{:>6}:{received} 1 {errors_in} {dropped} 0 0 0 0 {sent} 1 {errors_out} 0 0 0 0 0\n"


def grow(counters, **amounts):
    for name, amount in amounts.items():
        counters[name] += amount
