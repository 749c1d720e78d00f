"""Faults that are really executed, seen by a real agent and, apart from it, by node_exporter and Prometheus.

They need root, for a loop device and cgroups. MONITORD_THOROUGH=1 runs them.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from monitord.durations import HOUR, MINUTE
from tests.agent.receiver import Receiver
from tests.detect.driving import feed, new_engine, table
from tests.sources.prometheus.reading import Table, configured
from tests.support.machine import program
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.alone,
    pytest.mark.skipif(
        not os.environ.get("MONITORD_THOROUGH") or os.geteuid(), reason="needs MONITORD_THOROUGH and root"
    ),
]
CGROUPS = Path("/sys/fs/cgroup")
UNIFIED = (CGROUPS / "cgroup.controllers").exists()
SECONDS = 12


def run(name, *arguments):
    return subprocess.run([program(name), *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@contextmanager
def loop_device():
    with tempfile.NamedTemporaryFile() as image:
        image.truncate(16 << 20)
        device = run("losetup", "--find", "--show", image.name).strip()
        try:
            yield device
        finally:
            run("losetup", "--detach", device)


@contextmanager
def small_filesystem():
    with loop_device() as device, tempfile.TemporaryDirectory(prefix="fault") as point:
        run("mkfs.ext4", "-q", "-N", 256, "-m", 0, device)
        run("mount", device, point)
        try:
            yield Path(point)
        finally:
            run("umount", point)


@contextmanager
def running(stack, *command, controller=None, settings=None):
    """In a cgroup of its own, if it has `settings`."""
    with ExitStack() as cleanup:
        if settings:
            cgroup = CGROUPS / ("" if UNIFIED else controller) / f"monitord-test-{os.getpid()}"
            cgroup.mkdir()
            cleanup.callback(eventually, lambda: cgroup.rmdir() is None)
            for name, value in settings.items():
                (cgroup / name).write_text(value)
            command = "sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh", *command
        cleanup.callback(stack.run(*command, name="fault").kill)
        yield


def spinning_core(stack):
    return running(stack, program("taskset"), "-c", min(os.sched_getaffinity(0)), "sh", "-c", "while :; do :; done")


def oom_kills(stack):
    script = f"for n in 1 2 3; do {sys.executable} -S -c 'b\"x\" * (200 << 20)'; sleep 1; done"
    settings = {"memory.max": "32M", "memory.swap.max": "0"}
    if not UNIFIED:
        settings = {"memory.limit_in_bytes": "32M", "memory.swappiness": "0"}
    return running(stack, "sh", "-c", script, controller="memory", settings=settings)


@contextmanager
def io_stall(stack):
    with loop_device() as device:
        number = Path(f"/sys/block/{Path(device).name}/dev").read_text().strip()
        settings = {"io.max": f"{number} wiops=5"} if UNIFIED else {"blkio.throttle.write_iops_device": f"{number} 5"}
        write = f"dd if=/dev/zero of={device} bs=4k oflag=direct"
        script = " ".join(f"{program('taskset')} -c {cpu} {write} &" for cpu in os.sched_getaffinity(0)) + " wait"
        with running(stack, "sh", "-c", script, controller="blkio", settings=settings):
            yield


def test_file_systems_that_fill_or_turn_read_only_page_with_no_configuration(stack):
    full, crowded, frozen = (stack.enter_context(small_filesystem()) for _ in range(3))
    prometheus = stack.prometheus({"node": [stack.node_exporter()]})
    pushed = stack.server()
    stack.agent(pushed.url, "--host", "lab-1")
    daemons = {"lab-1": pushed, "127.0.0.1": stack.server({"prometheus": {"url": prometheus.url}})}
    expected = {
        f'filesystem_used_ratio{{mountpoint="{full}"}}',
        f'filesystem_inodes_used_ratio{{mountpoint="{crowded}"}}',
        f'filesystem_read_only{{mountpoint="{frozen}"}}',
    }

    def detail(host):
        return daemons[host].request(f"/api/v1/host?name={host}").json()

    def names(host, most=None):
        return {feature["name"] for feature in detail(host).get("features", [])[:most]}

    for host in daemons:
        eventually(lambda host=host: expected <= names(host), 240, "the file systems to be seen")
        assert not detail(host)["host"]["limited"]
    with suppress(OSError), (full / "log").open("wb", buffering=0) as log:
        while log.write(bytes(4096)):
            pass
    with suppress(OSError):
        for number in range(1000):
            (crowded / str(number)).touch()
    run("mount", "-o", "remount,ro", frozen)

    for host, daemon in daemons.items():
        eventually(lambda host=host: names(host, 3) == expected and detail(host)["host"]["critical"], 180, "the page")
        for path in ("/metrics", f"/host?name={host}", "/api/v1/incidents"):
            eventually(lambda path=path, daemon=daemon: f"{frozen} has turned read-only" in daemon.request(path).text)
        assert f"{full} 100% full; limit 99%" in detail(host)["host"]["reasons"]
        assert not detail(host)["host"]["recovering"]


@pytest.mark.parametrize(
    ("fault", "leading", "pages"),
    [
        (spinning_core, {"cpu_busiest_core_ratio"}, False),
        (io_stall, {"io_pressure_ratio"}, True),
        (oom_kills, {"oom_kills_per_second"}, True),
    ],
)
def test_the_model_flags_a_real_fault(stack, fault, leading, pages):
    """Real samples on a longer clock: six hours are drawn from the quiet seconds, and 15 minutes from the sick."""
    receiver = stack.enter_context(Receiver())
    prometheus = stack.prometheus({"node": [stack.node_exporter()]})
    stack.agent(receiver.url, "--interval", "1s")
    eventually(lambda: len(receiver.samples) > 2 and prometheus.query("count_over_time(up[1m]) > 2"), 90)
    start = time.time()
    time.sleep(2 * SECONDS)
    with fault(stack):
        onset = time.time()
        time.sleep(SECONDS + 4)

    samples = receiver.samples
    polled = Table(configured(prometheus.url), start, onset + SECONDS + 3, 1)
    names = sorted({name for sample in samples for name in sample["features"]})
    pushed = np.array([[sample["features"].get(name, np.nan) for name in names] for sample in samples], float)
    sources = (
        (names, np.array([sample["timestamp"] for sample in samples]), pushed),
        (polled.features, polled.times, polled.values),
    )
    for features, times, values in sources:
        quiet, sick = (
            values[(times > start) & (times < onset - 1)],
            values[(times > onset + 4) & (times < onset + SECONDS + 3)],
        )
        if fault is spinning_core and np.nanmean(quiet[:, features.index("cpu_busiest_core_ratio")]) > 0.3:
            pytest.skip("a core is busy already")
        draw = np.random.default_rng(0).choice
        drawn = np.vstack([draw(quiet, int(6 * HOUR / 10)), draw(sick, int(15 * MINUTE / 10))])
        story = feed(new_engine(10), table(drawn[:, None], interval=10, features=features)).where(slice(-60, None))
        assert story.alert.all()
        assert set(story.leading) <= leading
        assert story.critical[-1] == pages
