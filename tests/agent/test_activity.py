"""The watcher on made-up /proc and cgroup trees. tests/server/suspects has real processes."""

import shutil

import msgspec
import pytest

from monitord.agent.activity.watcher import Watcher
from monitord.config.agent import AgentConfig
from monitord.wire import Activity

UID = "0a1b2c3d-1111-2222-3333-444455556666"
MB = 1024**2


class Machine:
    def __init__(self, root, **settings):
        self.root, self.now = root, 10_000.0
        self.watcher = Watcher(lambda: self.now)
        roots = {"proc_root": f"{root}/proc", "sys_root": f"{root}/sys", "filesystem_root": str(root)}
        self.watcher.configure(AgentConfig(**roots, **settings), 10)
        self.write("sys/fs/cgroup/cgroup.controllers", "")
        self.write("proc/vmstat", "oom_kill 0\n")

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text.encode(errors="surrogateescape"))

    def process(self, pid, name, cpu=0, memory=0, shared=0, started=100, written=None, parent=1):
        pages = (memory + shared) // 4096
        fields = f"S {parent} 0 0 0 0 0 0 0 0 0 {cpu * 100} 0 0 0 20 0 1 0 {started * 100:.0f} 0 {pages} {written}"
        self.write(f"proc/{pid}/stat", f"{pid} ({name}) {fields}\n")
        self.write(f"proc/{pid}/status", f"RssAnon:\t{memory // 1024} kB\nRssShmem:\t{shared // 1024} kB\n")
        if written is not None:
            self.write(f"proc/{pid}/io", f"read_bytes: 0\nwrite_bytes: {written}\n")

    def cgroup(self, path, *pids, cpu=0, **files):
        files |= {"cgroup_procs": "".join(f"{pid}\n" for pid in pids), "cpu_stat": f"usage_usec {cpu * 10**6}\n"}
        for name, text in files.items():
            self.write(f"sys/fs/cgroup/{path}/{name.replace('_', '.')}", text)

    def remove(self, path):
        shutil.rmtree(self.root / path)

    def settle(self):
        for _ in range(2):
            self.now += 10
            self.watcher.scan()

    def activity(self):
        self.now += 10
        return msgspec.json.decode(msgspec.json.encode(self.watcher.activity()), type=Activity)

    def latest(self):
        return {(one.resource, one.process, one.unit): one.values[-1] for one in self.activity().usage}

    def events(self):
        return {(event.kind, event.process, event.unit) for event in self.activity().events}


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_short_lived_processes_show_as_what_their_unit_used_beyond_the_others(machine):
    machine.process(5, "cron")
    machine.cgroup("system.slice/cron.service", 5)
    machine.settle()
    machine.process(5, "cron", cpu=1)
    machine.cgroup("system.slice/cron.service", 5, cpu=21)
    assert machine.latest() == {("cpu", "cron", "cron.service"): 0.1, ("cpu", "", "cron.service"): 2}


def test_another_users_io_is_seen_through_its_cgroup_and_counts_once(machine):
    def io(count):
        return "".join(f"{device} rbytes=0 wbytes={count} rios=0 wios=9\n" for device in ("253:0", "8:0"))

    for pid, name in enumerate(("dd", "sh", "tar"), 5):
        machine.process(pid, name)
    for count in (0, 10**8):
        machine.settle()
        machine.cgroup("system.slice/one.service", 5, io_stat=io(count))
        machine.cgroup("system.slice/two.service", 6, 7, io_stat=io(count))
    assert machine.latest() == {("disk_write", "dd", "one.service"): 1e7, ("disk_write", "", "two.service"): 1e7}


def test_a_slice_counts_the_io_of_its_sessions_hidden_processes(machine):
    for step in (0, 1):
        machine.settle()
        machine.process(5, "dd")
        machine.process(6, "own", written=step * 10**7)
        machine.cgroup("user.slice", io_stat=f"8:0 rbytes=0 wbytes={step * 10**8}\n")
        machine.cgroup("user.slice/user-0.slice/session-1.scope", 5, io_pressure=f"some total={step * 10**6}\n")
        machine.cgroup("user.slice/user-9.slice/session-2.scope", 6)
    assert machine.latest() == {
        ("disk_write", "", "user.slice"): 9e6,
        ("disk_write", "own", "session-2.scope"): 1e6,
        ("disk_wait", "dd", "session-1.scope"): 0.1,
    }


def test_a_parent_is_not_blamed_for_the_io_that_it_inherits(machine):
    machine.process(5, "sshd", written=0)
    machine.process(6, "bash", written=0, parent=5)
    machine.process(7, "dd", written=10**10, parent=6)
    machine.settle()
    machine.remove("proc/6")
    machine.remove("proc/7")
    machine.process(5, "sshd", written=10**10)
    assert not machine.latest()


def test_workers_share_their_shared_memory_and_a_reused_pid_starts_from_nothing(machine):
    machine.process(5, "old", cpu=9000)
    machine.settle()
    for pid in (5, 6):
        machine.process(pid, "postgres", cpu=5, memory=10 * MB, shared=80 * MB, started=machine.now + 1)
    assert machine.latest() == {("cpu", "postgres", ""): 1, ("memory", "postgres", ""): pytest.approx(100 * MB, 1e-3)}


@pytest.mark.parametrize(
    ("path", "unit"),
    [
        (f"system.slice/docker-{'3f' * 32}.scope", "container 3f3f3f3f3f3f"),
        (f"docker/{'3f' * 32}", "container 3f3f3f3f3f3f"),
        (
            f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice",
            "pod shop/cart",
        ),
        (f"kubepods/besteffort/pod{UID}", "pod shop/cart"),
        (f"kubepods/pod9{UID[1:]}", f"pod 9{UID[1:]}"),
        ("user.slice/user-1000.slice/user@1000.service/app.slice/sync.service", "sync.service"),
        ("odd\udcff", "odd?"),
    ],
)
def test_units_have_the_names_that_operators_know(machine, path, unit):
    machine.write(f"var/log/pods/shop_cart_{UID}/log", "")
    machine.settle()
    machine.cgroup(path, cpu=10)
    machine.cgroup(f"{path}/inner", 5, cpu=10)
    machine.process(5, "a) (\udcff\n", cpu=10, started=machine.now + 1)
    assert machine.latest() == {("cpu", "a) (\ufffd\n", unit): 1}


def test_restarts_stops_and_oom_kills_name_their_units(machine):
    for pid, name in enumerate(("nginx", "java", "redis"), 5):
        machine.process(pid, name, memory=pid * 100 * MB)
        machine.cgroup(f"system.slice/{name}.service", pid, memory_events="oom_kill 0\n")
    machine.settle()
    machine.process(5, "nginx", started=machine.now + 3)
    machine.remove("proc/6")
    machine.cgroup("system.slice/java.service", memory_events="oom_kill 1\n")
    machine.write("proc/vmstat", "oom_kill 1\n")
    first = {("restarted", "", "nginx.service"), ("stopped", "", "java.service"), ("oom_kill", "java", "java.service")}
    assert machine.events() == first
    machine.remove("proc/7")
    machine.remove("sys/fs/cgroup/system.slice/redis.service")
    machine.write("proc/vmstat", "oom_kill 2\n")
    assert machine.events() - first == {
        ("stopped", "", "redis.service"),
        ("ended_at_oom_kill", "redis", "redis.service"),
    }


@pytest.mark.parametrize(("swing", "most"), [(0, 40), (0.5, 62)], ids=["calm", "always moving"])
def test_scans_are_rare(machine, monkeypatch, swing, most):
    scans = []
    monkeypatch.setattr(machine.watcher, "scan", lambda: scans.append(1))
    for sample in range(1000):
        machine.watcher.note({"cpu_busy_ratio": 0.2 + swing * (sample % 2)})
    assert 30 <= len(scans) <= most


def test_switched_off_it_tells_nothing(tmp_path):
    machine = Machine(tmp_path, suspects=False)
    machine.settle()
    assert machine.watcher.activity() is None
