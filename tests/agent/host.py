"""A made-up Linux host: proc and sys trees that a test changes between samples, and its clock.

The trees are whole enough for a real node_exporter to read them too.
"""

import shutil

from monitord.agent.sampler import Sampler
from monitord.config.agent import AgentConfig

INTERVAL = 10
CPU_MODES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal", "guest", "guest_nice")
GIB = 1024**2  # in the kB of /proc/meminfo
MDSTAT = """\
Personalities : [raid0] [raid1]
md0 : active raid1 sdb1[1](F) sda1[0]
      1048512 blocks super 1.2 [2/1] [U_]

md1 : active raid0 sdb2[1] sda2[0]
      2096128 blocks super 1.2 512k chunks

md127 : inactive sdc[0](S)
      1105 blocks super external:imsm

unused devices: <none>
"""


class Host:
    def __init__(self, folder):
        self.proc, self.sys, self.root = folder / "proc", folder / "sys", folder / "root"
        self.now = 1000.0
        self.cores = [dict.fromkeys(CPU_MODES, 50_000) for _ in range(4)]
        self.cpu = self.cores[0]
        self.online = "0-3"
        self.context_switches = 10**9
        self.load = 2.0
        self.memory = {"MemTotal": 16 * GIB, "MemFree": 2 * GIB, "MemAvailable": 12 * GIB, "Buffers": 0, "Cached": 0}
        self.swapped_in = self.swapped_out = self.retransmits = 700
        self.major_faults = self.oom_kills = self.overflows = self.ecc_errors = self.throttles = 30
        self.waited = dict.fromkeys(("cpu", "memory", "io"), 10**9)
        self.disks, self.interfaces, self.mounts = {}, {}, []
        self.hardware = False  # RAID, ECC memory and thermal counters, which a VM lacks
        self.broken = {}  # a file under the proc root -> its text, or None for no such file
        self.add_disk("sda")
        self.add_interface("lo", card=False, type=772, addr_assign_type=0)
        self.add_interface("eth0")
        self.mount("/", "/dev/sda1")

    def add_disk(self, name, hardware=True, slaves=(), partition_of=None):
        self.disks[name] = dict.fromkeys(("reads", "read_sectors", "read_ms", "writes", "write_sectors"), 10**6)
        self.disks[name] |= {"write_ms": 10**6, "busy_ms": 0}
        folder = self.sys / "block" / (partition_of or "") / name.replace("/", "!")
        (folder / "slaves").mkdir(parents=True)
        if hardware and not partition_of:
            (folder / "device").symlink_to(self.sys)
        for slave in slaves:
            (folder / "slaves" / slave).symlink_to(self.sys)

    def add_interface(self, name, card=True, peer=None, master=None, lower=None, **files):
        self.interfaces[name] = dict.fromkeys(("received", "sent", "errors_in", "errors_out", "dropped"), 5 * 10**9)
        folder, index = self.sys / "class/net" / name, len(self.interfaces)
        folder.mkdir(parents=True)
        usual = {"ifindex": index, "iflink": index if peer is None else peer, "carrier": 1, "operstate": "up"}
        usual |= {"type": 1, "addr_assign_type": 0 if card else 1, "address": f"02:00:00:00:00:{index:02x}"}
        usual |= {"flags": "0x1803" if master else "0x1003", "ifalias": f"to {name}"}
        for file, value in (usual | files).items():
            (folder / file).write_text(f"{value}\n")
        if card:
            (folder / "device").symlink_to(self.sys)
        if master:
            (folder / "master").symlink_to(f"../{master}")
        if lower:
            (folder / f"lower_{lower}").symlink_to(f"../{lower}")

    def add_bond(self, name, **states):
        address = "02:00:00:00:01:00"
        self.add_interface(name, card=False, address=address, addr_assign_type=2)
        for member, state in states.items():
            self.add_interface(member, master=name, address=address, addr_assign_type=3, carrier=int(state == "up"))
            (self.sys / f"class/net/{name}/lower_{member}").symlink_to(f"../{member}")
            self.broken[f"../sys/class/net/{member}/bonding_slave/mii_status"] = f"{state}\n"
        self.broken[f"../sys/class/net/{name}/bonding/slaves"] = " ".join(states) + "\n"
        self.broken["../sys/class/net/bonding_masters"] = f"{name}\n"

    def remove_interface(self, name):
        del self.interfaces[name]
        shutil.rmtree(self.sys / "class/net" / name)

    def mount(self, point, source, kind="ext4", options="rw", mount_options=None):
        folder = self.root / point.lstrip("/")
        folder.mkdir(parents=True, exist_ok=True)
        self.mounts.append((str(folder).replace(" ", r"\040"), source, kind, options, mount_options or options))

    def start(self, **settings):
        self.write()
        roots = {"proc_root": str(self.proc), "sys_root": str(self.sys), "filesystem_root": str(self.root)}
        self.sampler = Sampler(AgentConfig(**roots, **settings), INTERVAL, lambda: self.now)
        return self

    def sample(self, after=INTERVAL):
        self.now += after
        self.write()
        return self.sampler.sample()

    def write(self):
        for name, text in (self._files() | (self._hardware_files() if self.hardware else {}) | self.broken).items():
            path = self.proc / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if text is not None:
                path.write_text(text)

    def _files(self):
        cores = {f"cpu{number}": core for number, core in enumerate(self.cores)}
        whole = {"cpu ": {mode: sum(core[mode] for core in self.cores) for mode in CPU_MODES}}
        ticks = "".join(f"{name} {' '.join(map(str, times.values()))}\n" for name, times in (whole | cores).items())
        sources = [source for _, source, *_ in self.mounts]
        pressure = "some avg10=0.00 avg60=0.00 avg300=0.00 total={}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=7\n"
        return {
            "stat": f"{ticks}intr 1 0\nctxt {self.context_switches}\nbtime 1700000000\n",
            "loadavg": f"{self.load} 9.00 9.00 1/200 4242\n",
            "meminfo": "".join(
                f"{name}: {size}{'' if name.startswith('HugePages_') else ' kB'}\n"
                for name, size in self.memory.items()
            ),
            "vmstat": f"pgpgin 5\npswpin {self.swapped_in}\npswpout {self.swapped_out}\nzswpin 9\n"
            f"pgmajfault {self.major_faults}\noom_kill {self.oom_kills}\n",
            "diskstats": "".join(DISK.format(name, **counters) for name, counters in self.disks.items()),
            "net/dev": "Inter-|\n face |\n" + "".join(NIC.format(name, **io) for name, io in self.interfaces.items()),
            "net/snmp": f"Ip: Forwarding\nIp: 1\nTcp: MaxConn RetransSegs InErrs\nTcp: -1 {self.retransmits} 3\n"
            "Udp: InDatagrams\nUdp: 4\n",
            "net/netstat": f"TcpExt: ListenOverflows ListenDrops\nTcpExt: {self.overflows} 99\n",
            **{f"pressure/{name}": pressure.format(waited) for name, waited in self.waited.items()},
            "sys/fs/file-nr": "300\t0\t1000\n",
            "sys/net/netfilter/nf_conntrack_count": "400\n",
            "sys/net/netfilter/nf_conntrack_max": "1000\n",
            "sys/kernel/pid_max": "1000\n",
            "sys/kernel/threads-max": "2000\n",
            "1/stat": "1 (init) S" + " 0" * 16 + " 200" + " 0" * 32 + "\n",
            "1/task/1/stat": "1 (init) S" + " 0" * 49 + "\n",
            "1/mounts": "".join(
                f"{source} {at} {kind} {options} 0 0\n" for at, source, kind, options, _ in self.mounts
            ),
            "self/mountinfo": "".join(
                f"9 1 8:{sources.index(source)} / {at} {mount_options} shared:1 - {kind} {source} {options}\n"
                for at, source, kind, options, mount_options in self.mounts
            ),
            "../sys/devices/system/cpu/online": f"{self.online}\n",
        }

    def _hardware_files(self):
        files = {f"edac/mc/mc{n}/{name}_count": 0 for n in (0, 1) for name in ("ce", "ce_noinfo", "ue", "ue_noinfo")}
        files["edac/mc/mc1/ce_count"] = self.ecc_errors
        for cpu in range(4):  # two threads to a core
            files[f"cpu/cpu{cpu}/topology/physical_package_id"], files[f"cpu/cpu{cpu}/topology/core_id"] = 0, cpu // 2
            for part in ("core", "package"):
                files[f"cpu/cpu{cpu}/thermal_throttle/{part}_throttle_count"] = self.throttles
        return {f"../sys/devices/system/{name}": f"{count}\n" for name, count in files.items()} | {"mdstat": MDSTAT}


DISK = "8 0 {} {reads} 0 {read_sectors} {read_ms} {writes} 0 {write_sectors} {write_ms} 0 {busy_ms} 0 0 0 0 0 0 0\n"
NIC = "{:>6}:{received} 1 {errors_in} {dropped} 0 0 0 0 {sent} 1 {errors_out} 0 0 0 0 0\n"


def grow(counters, **amounts):
    for name, amount in amounts.items():
        counters[name] += amount
