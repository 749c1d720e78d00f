"""Measure detection on the public data sets, and rewrite the tables of docs/detection.md."""

import argparse
import re
import sys
from pathlib import Path

from benchmarks.detection import runs, tables
from benchmarks.detection.data import NAMES, DataSet
from benchmarks.measure import markdown_row
from tests.support.machine import public_data_folder

PAGE = Path(__file__).parents[2] / "docs" / "detection.md"


def publish(marker: str, table: tables.Table) -> None:
    header = next(table)
    print(text := markdown_row(*header) + "\n" + "|---" * len(header) + "|")
    for cells in table:
        print(line := markdown_row(*cells), flush=True)
        text += "\n" + line
    print()
    between = re.compile(rf"(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    page, found = between.subn(lambda _: f"\n{text}\n\n", PAGE.read_text(encoding="utf-8"), count=1)
    if not found:
        sys.exit(f"{PAGE} has no <!-- {marker} --> followed by <!-- end -->")
    PAGE.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.detection", description=__doc__)
    parser.add_argument("--left-out", type=int, metavar="DRAWS", help="rewrite only the table of left-out figures")
    draws = parser.parse_args().left_out
    paths = [public_data_folder() / f"{name}.csv.gz" for name in NAMES]
    if missing := [str(path) for path in paths if not path.exists()]:
        print(f"skipped: there is no {', '.join(missing)}; set MONITORD_DATA", file=sys.stderr)
        return
    sets = [DataSet.load(path) for path in paths]
    if draws:
        publish("left out", tables.left_out(sets, draws))
        return
    outputs = [runs.by_command(data) for data in sets]
    publish("adaptive", tables.in_full(sets, outputs))
    publish("other faults", tables.on_other_faults(sets[NAMES.index("fleet")]))
    publish("peers", tables.against_peers(sets, outputs))


if __name__ == "__main__":
    main()
