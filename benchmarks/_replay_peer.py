"""River's GaussianScorer for each host and feature over a CSV file. Each row's highest score is printed."""

import csv
import gzip
import sys
from collections import defaultdict

from river.anomaly import GaussianScorer


def main(path: str) -> None:
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        rows = csv.reader(file)
        columns = [i for i, name in enumerate(next(rows)) if name not in ("timestamp", "host", "label")]
        scorers = defaultdict(lambda: [GaussianScorer() for _ in columns])
        for row in rows:
            highest = 0.0
            for column, scorer in zip(columns, scorers[row[1]], strict=True):
                if row[column]:
                    value = float(row[column])
                    highest = max(highest, scorer.score_one(None, value))
                    scorer.learn_one(None, value)
            sys.stdout.write(f"{row[0]},{row[1]},{highest}\n")


if __name__ == "__main__":
    main(sys.argv[1])
