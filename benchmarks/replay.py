"""`monitord replay --output`, from start to exit, beside River's GaussianScorer on the same file."""

import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Usage, is_quick, row, run_child
from monitord.analysis.simulator import FEATURES, MONDAY, Fleet
from tests.support.machine import public_data_folder

PEER = "River's GaussianScorer per feature"


def simulate(path: Path, hosts: int, interval: float, rows: int) -> Path:
    """Newest chunk first, so that the file has to be sorted."""
    fleet, span = Fleet(hosts, interval), 10_000 // hosts * interval
    line = "%d,%s" + ",%.5g" * len(FEATURES) + "\n"
    with path.open("w") as file:
        print("timestamp", "host", *FEATURES, sep=",", file=file)
        for chunk in reversed(range(rows // 10_000)):
            samples = fleet.between(MONDAY + chunk * span, MONDAY + (chunk + 1) * span)
            cells = zip(samples.times.tolist(), samples.host_index.tolist(), samples.values.tolist(), strict=True)
            file.writelines(line % (time, fleet.hosts[host], *values) for time, host, values in cells)
    return path


def replay(table: Path, scratch: Path) -> Usage:
    return run_child([sys.executable, "-m", "monitord", "replay", table, "--output", scratch / "scores.csv"])


def compare(what: str, table: Path, scratch: Path) -> None:
    peer = run_child([sys.executable, "-m", "benchmarks._replay_peer", table])
    row(f"CPU for {what}", replay(table, scratch).cpu_seconds, "s", PEER, peer.cpu_seconds)


def main() -> None:
    quick = is_quick(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        scratch, fleet = Path(folder), public_data_folder() / "fleet.csv.gz"
        if not quick and fleet.exists():
            compare("fleet.csv.gz: 500 hosts, 2 million rows, 6 features", fleet, scratch)
        elif not quick:
            print(f"skipped fleet.csv.gz: it is not in {fleet.parent}; set MONITORD_DATA", file=sys.stderr)
        rows = 20_000 if quick else 500_000
        for hosts, interval in ((2, 10), (500, 300)):
            table = simulate(scratch / "fleet.csv", hosts, interval, rows)
            compare(f"{hosts} hosts at {interval} s, {rows:,} rows, 16 features", table, scratch)
        for rows in (20_000,) if quick else (1_000_000, 4_000_000):
            table = simulate(scratch / "many.csv", 1000, 300, rows)
            row(f"peak memory for 1,000 hosts, {rows:,} unsorted rows", replay(table, scratch).peak_bytes, "B")


if __name__ == "__main__":
    main()
