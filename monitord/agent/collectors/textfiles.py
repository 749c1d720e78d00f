"""Users' own features, from a folder of `*.prom` files as node_exporter reads them."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

from monitord.agent.collectors.base import Collector, Features
from monitord.agent.collectors.exposition import parse_exposition
from monitord.features import CATALOGUE
from monitord.wire import MAX_FEATURE_NAME, MAX_MAGNITUDE, RESERVED_NAMES

log = logging.getLogger(__name__)

LARGEST_FILE = 1024**2
MOST_FEATURES = 100  # which leaves most of the server's limit for a host to its devices


class Textfile:
    """One file, parsed only when it changes.

    A job may write it far less often than the agent samples. So a counter's rate is taken between two writes and held
    until the next, rather than being a spike among zeros. Once two writes have been missed, the counter has stopped.
    """

    def __init__(self) -> None:
        self.problem: str | None = None
        self._version: tuple[int, int, int, int] | None = None
        self._gauges: Features = {}
        self._counters: Features = {}
        self._rates: Features = {}
        self._written_at = self._looked_at = self._held_until = float("-inf")

    def features(self, entry: os.DirEntry[str], now: float) -> Features:
        try:
            status = entry.stat()
            version = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
            if version != self._version:
                self._version = version
                # It was written since the last look, whatever a stepped wall clock says.
                written_at = max(now - max(time.time() - status.st_mtime, 0.0), self._looked_at)
                self._load(Path(entry), status.st_size, written_at)
        except (OSError, ValueError) as error:
            self.problem, self._gauges, self._rates = f"{entry.name} is skipped: {error}", {}, {}
        self._looked_at = now
        return self._gauges | (self._rates if now <= self._held_until else dict.fromkeys(self._rates, 0.0))

    def _load(self, path: Path, size: int, written_at: float) -> None:
        if size > LARGEST_FILE:
            raise ValueError("it is larger than 1 MiB")
        self._gauges, counters = parse_exposition(path.read_bytes())
        seconds = written_at - self._written_at
        self._rates = {
            name: (count - self._counters[name]) / seconds
            for name, count in counters.items()
            if seconds > 0 and name in self._counters and count >= self._counters[name]
        }
        self._counters, self._written_at, self._held_until = counters, written_at, written_at + 3 * seconds
        self.problem = None


class Textfiles(Collector):
    def __init__(self, folder: str, clock: Callable[[], float]) -> None:
        self._folder, self._clock = folder, clock
        self._files: dict[str, Textfile] = {}
        self._problems: set[str] = set()

    def collect(self, seconds: float | None) -> Features:
        with os.scandir(self._folder) as listing:
            entries = {entry.name: entry for entry in listing if entry.name.endswith(".prom") and entry.is_file()}
        self._files = {name: self._files.get(name) or Textfile() for name in sorted(entries)}
        features: Features = {}
        problems = set()
        now = self._clock()
        for file_name, file in self._files.items():
            left_out: dict[str, str] = {}
            for name, value in file.features(entries[file_name], now).items():
                if reason := _why_refused(name, features):
                    left_out.setdefault(reason, name)
                elif abs(value) <= MAX_MAGNITUDE:  # NaN is how these files say "no value"
                    features[name] = value
            problems |= {f"{file_name}: {name[:80]!r} is left out: {why}" for why, name in left_out.items()}
            if file.problem:
                problems.add(file.problem)
        for problem in sorted(problems - self._problems):
            log.warning("%s: %s", self._folder, problem)
        self._problems = problems
        return features


def _why_refused(name: str, taken: Features) -> str | None:
    if name in CATALOGUE or name.lower() in RESERVED_NAMES:
        return "monitord uses that name itself"
    if name in taken:
        return "an earlier file has that name"
    if len(name) > MAX_FEATURE_NAME or not name.isprintable():
        return f"a name with its labels must be printable and at most {MAX_FEATURE_NAME} characters long"
    if len(taken) >= MOST_FEATURES:
        return f"only the first {MOST_FEATURES} custom features are sent"
    return None
