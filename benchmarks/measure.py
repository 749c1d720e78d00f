"""Measuring by process CPU time and resident memory, and printing rows of the one table."""

import argparse
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import psutil

COLUMNS = ("what", "monitord", "peer", "peer's figure", "times better")
MIB = 1024**2


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def is_quick(description: str | None = None) -> bool:
    """Parse the command line that every benchmark has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help="small inputs, to check that it runs")
    return bool(parser.parse_args().quick)


def cpu_seconds(pid: int) -> float:
    """CPU time of a running process with all its threads, to the nanosecond, and of its children that have ended."""
    own = time.clock_gettime((~pid << 3) | 2)  # the clock id that clock_getcpuclockid(3) returns on Linux
    times = psutil.Process(pid).cpu_times()
    return own + times.children_user + times.children_system


def resident_bytes(pid: int) -> int:
    return psutil.Process(pid).memory_info().rss


def time_call(call: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several calls in this process."""
    spent = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        spent.append(time.process_time() - started)
    return min(spent)


def run_child(command: Sequence[object], **options: Any) -> Usage:
    """Run a command to its end. Linux counts this process's size at the fork into the peak, so call it while small."""
    started = time.monotonic()
    child = subprocess.Popen([str(word) for word in command], **{"stdout": subprocess.DEVNULL} | options)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - started, usage.ru_maxrss * 1024)


def show(value: float, unit: str) -> str:
    """Three digits, but a count in full. Seconds (`s`) and bytes (`B`) get a fitting prefix.

    >>> show(0.00042, "s"), show(3 * MIB, "B"), show(12345, "hosts")
    ('420 µs', '3 MiB', '12,345 hosts')
    """
    if unit not in ("s", "B") and float(value).is_integer():
        return f"{value:,.0f} {unit}".rstrip()
    steps = {
        "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs")),
        "B": ((1024**3, "GiB"), (MIB, "MiB"), (1024, "KiB"), (1, "B")),
    }.get(unit, ((1, unit),))
    size, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    return f"{float(f'{value / size:.3g}'):,.12g} {name}".rstrip()


def markdown_row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def row(what: str, ours: float, unit: str, peer: str = "", theirs: float | None = None) -> None:
    """Print one row. With a peer's figure, less is better."""
    compared = ("", "") if theirs is None else (show(theirs, unit), show(theirs / ours, "") if ours else "")
    print(markdown_row(what, show(ours, unit), peer, *compared), flush=True)
