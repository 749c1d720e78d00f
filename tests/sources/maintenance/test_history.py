"""`replay` honours schedules and queries."""

import csv
import time

import numpy as np

from monitord.units import format_time
from tests.sources.prometheus.history import create_blocks, lines
from tests.support.processes import run_monitord
from tests.support.stack import write_yaml

STEPS, WORK = 600, slice(400, 430)


def test_planned_work_raises_nothing_and_a_cordon_closes_nothing(stack, tmp_path):
    times, noise = (time.time() // 3600 - 12) * 3600 + 60.0 * np.arange(STEPS), np.random.default_rng(0)
    hosts = ["once", "cron", "cordoned", "sick-then-cordoned", "unplanned", *(f"well-{n}" for n in range(25))]
    values = noise.normal(100, 1, (len(hosts), STEPS))
    values[:5, WORK] += 500
    values[3, WORK.start - 20 : WORK.start] += 500
    rows = [
        (at, host, value) for host, own in zip(hosts, values, strict=True) for at, value in zip(times, own, strict=True)
    ]
    with (tmp_path / "fleet.csv").open("w") as file:
        csv.writer(file).writerows([("timestamp", "host", "queue"), *rows])
    cordons = np.zeros(STEPS)
    cordons[WORK] = 1
    series = {f'unschedulable{{node="{host.upper()}"}}': cordons for host in hosts[2:4]}
    prometheus = stack.prometheus(storage=create_blocks(tmp_path / "blocks", [lines(series, times)]))
    start = time.gmtime(times[WORK.start])
    schedules = [
        {"match": "once", "start": format_time(times[WORK.start])[:-4], "duration": "30m"},
        {"match": "cro*", "cron": f"{start.tm_min} {start.tm_hour} * * *", "duration": "30m"},
    ]
    maintenance = {"schedules": schedules, "queries": [{"query": "unschedulable", "host_label": "node"}]}
    config = write_yaml(tmp_path / "server.yaml", {"prometheus": {"url": prometheus.url}, "maintenance": maintenance})
    done = run_monitord("replay", tmp_path / "fleet.csv", "--config", config, "--output", tmp_path / "scores.csv")
    assert done.returncode == 0, done.stderr
    with (tmp_path / "scores.csv").open() as file:
        flagged = [row for row in csv.DictReader(file) if row["incident"]]
    assert {row["host"] for row in flagged} == {"unplanned", "sick-then-cordoned"}
    own = [row for row in flagged if row["host"] == "sick-then-cordoned"]
    assert len({row["incident"] for row in own}) == 1 and 15 < len(own) < 40
