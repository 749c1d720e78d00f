"""`monitord replay --output`, from start to exit, beside River's GaussianScorer on the same file."""

import csv
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Usage, is_quick, row, run_child
from monitord.analysis.simulator import MONDAY, Fleet
from tests.support.machine import public_data_folder

PEER = "River's GaussianScorer per feature"
SERIES = 48
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # compiling would count against a checkout alone


def simulate(path: Path, hosts: int, interval: float, rows: int) -> Path:
    """Newest chunk first, so that the file has to be sorted."""
    fleet, span = Fleet(hosts, interval, system=True), 10_000 // hosts * interval
    features = fleet.between(MONDAY, MONDAY + interval).features[:SERIES]  # the rest are GPUs'
    line = "%d,%s" + ",%.5g" * SERIES + "\n"
    with path.open("w") as file:
        csv.writer(file, lineterminator="\n").writerow(["timestamp", "host", *features])
        for chunk in reversed(range(rows // 10_000)):
            samples = fleet.between(MONDAY + chunk * span, MONDAY + (chunk + 1) * span)
            values = np.nan_to_num(samples.values[:, :SERIES]).tolist()
            cells = zip(samples.times.tolist(), samples.host_index.tolist(), values, strict=True)
            file.writelines(line % (time, fleet.hosts[host], *values) for time, host, values in cells)
    return path


def replay(table: Path, scratch: Path) -> Usage:
    command = [sys.executable, "-m", "monitord", "replay", table, "--output", scratch / "scores.csv"]
    return run_child(command, env=ENVIRONMENT)


def compare(what: str, table: Path, scratch: Path) -> None:
    peer = run_child([sys.executable, "-m", "benchmarks._replay_peer", table])
    row(f"CPU for {what}", replay(table, scratch).cpu_seconds, "s", PEER, peer.cpu_seconds)


def main() -> None:
    quick = is_quick(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scratch, fleet = Path(folder), public_data_folder() / "fleet.csv.gz"
        replay(simulate(scratch / "fleet.csv", 100, 300, 30_000), scratch)  # compiles the kernels, if none are cached
        if not quick and fleet.exists():
            compare("fleet.csv.gz: 500 hosts, 2 million rows, 6 features", fleet, scratch)
        elif not quick:
            print(f"skipped fleet.csv.gz: it is not in {fleet.parent}; set MONITORD_DATA", file=sys.stderr)
        rows = 20_000 if quick else 500_000
        for hosts, interval in ((2, 10), (500, 300)):
            table = simulate(scratch / "fleet.csv", hosts, interval, rows)
            compare(f"{hosts} hosts at {interval} s, {rows:,} rows, {SERIES} series", table, scratch)
        for rows in (20_000,) if quick else (400_000, 1_600_000):
            table = simulate(scratch / "many.csv", 1000, 300, rows)
            row(f"peak memory for 1,000 hosts, {rows:,} unsorted rows", replay(table, scratch).peak_bytes, "B")


if __name__ == "__main__":
    main()
