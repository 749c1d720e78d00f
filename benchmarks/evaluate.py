"""`monitord evaluate` beside pandas, scipy.stats and scikit-learn: whole processes, on the same CSV file."""

import os
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np

from benchmarks.measure import is_quick, row, run_child

FEATURES = 16
PEER = Path(__file__).with_name("_evaluate_peer.py")
# Idle threads would count against both, and compiling against a checkout alone.
ENVIRONMENT = os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}


def write_table(path: Path, rows: int) -> None:
    """Correlated features with six digits; one row in 200 is an anomaly in one of them."""
    random = np.random.default_rng(0)
    values = random.normal(size=(FEATURES, rows)) + random.normal(size=rows)
    anomalies = random.choice(rows, max(rows // 200, 10), replace=False)
    values[random.integers(FEATURES, size=len(anomalies)), anomalies] += random.uniform(4, 10, len(anomalies))
    columns = {f"x{index}": (50 + 5 * column).round(4) for index, column in enumerate(values)}
    with duckdb.connect() as database:
        database.register("made", columns | {"label": np.isin(np.arange(rows), anomalies).astype(np.int8)})
        database.table("made").write_csv(str(path))


def cost(*command: object) -> float:
    return min(run_child([sys.executable, *command], env=ENVIRONMENT).cpu_seconds for _ in range(3))


def main() -> None:
    sizes = (1000, 10_000, 100_000) if is_quick(__doc__) else (1000, 100_000, 1_000_000)
    spent = []
    with tempfile.TemporaryDirectory() as folder:
        for rows in sizes:
            write_table(path := Path(folder, "table.csv"), rows)
            spent.append(cost("-m", "monitord", "evaluate", path))
            what = f"`evaluate`, {rows:,} rows × {FEATURES} features"
            row(what, spent[-1], "s", "pandas, scipy.stats and scikit-learn", cost(PEER, path))
        row(f"`evaluate`, cost of {sizes[2]:,} rows over {sizes[1]:,}", spent[2] / spent[1], "times")
        row(f"`inspect`, {sizes[2]:,} rows × {FEATURES} features", cost("-m", "monitord", "inspect", path), "s")


if __name__ == "__main__":
    main()
