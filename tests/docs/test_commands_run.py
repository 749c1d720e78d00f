"""Runs the docs' commands that need no root and no site of their own, as written, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from monitord.analysis.simulator import FEATURES, MONDAY, Fault, Fleet
from monitord.durations import DAY, HOUR
from tests.docs.pages import BLOCK, PAGES
from tests.support.machine import program
from tests.support.waiting import eventually

OFFLINE = re.compile(
    r"monitord (setup .* --directory|examples|token|check-config|replay|evaluate|inspect|agent --once)\b|(prom|am)tool "
)
NEEDS_A_SITE = re.compile(r"--prometheus|--hosts-in-columns|[ =][/~]|\.\.|\$|\[")
DEFAULT_ADDRESS = "127.0.0.1:9733"


def shell_blocks(page):
    return [body for kind, body in BLOCK.findall(PAGES[page]) if kind in ("sh", "bash")]


def offline_lines(page):
    lines = "".join(shell_blocks(page)).replace("\\\n", " ").splitlines()
    return [line for line in lines if OFFLINE.match(line) and not NEEDS_A_SITE.search(line)]


def run(script, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "no_proxy": "*"}
    result = subprocess.run(["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{script}\n{result.stderr}"


@pytest.fixture(scope="module")
def labelled_table():
    faults = [Fault("cpu_hog", [f"web-{n % 4 + 1}"], MONDAY + (30 + 8 * n) * HOUR, HOUR) for n in range(8)]
    samples = Fleet(4, 300, roles=["web"], faults=faults).between(MONDAY, MONDAY + 4 * DAY)
    columns = zip(samples.times, samples.host_index, samples.labels, samples.values, strict=True)
    rows = [(int(time), samples.hosts[host], int(label), *values) for time, host, label, values in columns]
    return "".join(",".join(map(str, row)) + "\n" for row in [("timestamp", "host", "label", *FEATURES), *rows])


@pytest.mark.parametrize("page", [page for page in sorted(PAGES) if offline_lines(page)], ids=lambda path: path.name)
def test_offline_commands_succeed(page, labelled_table, tmp_path):
    for line in offline_lines(page):
        if not line.startswith("monitord"):
            program(line.split()[0])
        for name in re.findall(r"(?<!--output) ([\w-]+\.(?:csv|yaml))\b", line):
            (tmp_path / name).write_text(labelled_table if name.endswith(".csv") else "")
        run(line, tmp_path)


def test_the_sample_posted_by_hand_makes_a_host(stack, tmp_path):
    program("curl")
    (page,) = [page for page in PAGES if page.name == "api.md"]
    (block,) = [block for block in shell_blocks(page) if f"curl http://{DEFAULT_ADDRESS}/api/v1/samples" in block]
    daemon = stack.server({"interval": "1s"})
    run(block.replace(DEFAULT_ADDRESS, daemon.address), tmp_path)
    assert eventually(lambda: daemon.metrics().series("monitord_host_up"))
