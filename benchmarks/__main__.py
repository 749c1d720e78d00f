"""Run the benchmarks one after another. A full run rewrites their rows in the table of docs/benchmarks.md."""

import argparse
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import COLUMNS, markdown_row

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "benchmarks.md"
TABLE = re.compile(r"(?<=<!-- table -->\n).*(?=<!-- end of table -->)", re.DOTALL)


def available() -> list[str]:
    return [path.stem for path in sorted(FOLDER.glob("[a-z]*.py")) if '__name__ == "__main__"' in path.read_text()]


def run(name: str, quick: bool) -> list[str] | None:
    """The benchmark's rows, each led by its name; None if it failed."""
    command = [sys.executable, "-u", "-m", f"benchmarks.{name}", *(["--quick"] if quick else [])]
    rows = []
    with subprocess.Popen(command, cwd=FOLDER.parent, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout or ():
            print(line, end="", flush=True)
            if line.startswith("| ") and len(re.findall(r"(?<!\\)\|", line)) == len(COLUMNS) + 1:
                rows.append(f"| `{name}` {line.strip()}")
    return None if child.returncode else rows


def with_rows(page: str, measured: dict[str, list[str]], names: list[str]) -> str:
    """A benchmark that did not run, or had no data to run on, keeps its rows."""
    old = "".join(TABLE.findall(page)).splitlines()
    lines = [f"Measured on {_machine()}.", "", markdown_row("benchmark", *COLUMNS), "|---" * (len(COLUMNS) + 1) + "|"]
    for name in names:
        lines += measured.get(name) or [line for line in old if line.startswith(f"| `{name}` |")]
    return TABLE.sub(lambda _: "\n".join(lines) + "\n\n", page)


def _machine() -> str:
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, with Python {platform.python_version()}"


def main() -> int:
    names = available()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--quick", action="store_true", help="small inputs; the docs stay as they are")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}; choose from {', '.join(names)}")
    failed = []
    for name in arguments.names or names:
        print(f"== {name}", file=sys.stderr)
        if (rows := run(name, arguments.quick)) is None:
            failed.append(name)
        elif not arguments.quick:
            PAGE.write_text(with_rows(PAGE.read_text(encoding="utf-8"), {name: rows}, names), encoding="utf-8")
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
