import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.machine import CHECKOUT, program

UNITS = sorted((CHECKOUT / "systemd").glob("*.service"))
INSTALLED = "/opt/monitord/bin/monitord"


def analyze(*arguments):
    command = [program("systemd-analyze"), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_exposure_is_at_most_two(unit):
    report = analyze("security", "--offline=true", unit).stdout
    assert float(re.search(r"Overall exposure level for \S+ ([\d.]+)", report)[1]) <= 2.0


@pytest.mark.parametrize("unit", UNITS, ids=lambda unit: unit.stem)
def test_systemd_knows_every_setting(unit, tmp_path):
    def verify(text):
        (tmp_path / unit.name).write_text(text.replace(INSTALLED, str(Path(sys.executable).with_name("monitord"))))
        return analyze("verify", "--recursive-errors=no", tmp_path / unit.name)

    result = verify(unit.read_text())
    assert result.returncode == 0, result.stderr
    assert verify(unit.read_text().replace("WatchdogSec", "WatchdogSecs")).returncode


def test_the_units_share_one_sandbox_but_for_what_the_agent_must_read():
    agent, server, shard = (set(unit.read_text().split("\nDynamicUser=yes\n")[1].splitlines()) for unit in UNITS)
    assert server == shard
    settings = {line for line in server - agent if not line.startswith("#")}
    assert settings == {"ProtectHome=yes", "ProtectClock=yes", "ProtectProc=invisible"}
