"""The public data sets as arrays, and a cache outside the checkout for whatever is slow to derive from them."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from monitord.config.root import Config
from monitord.sources.files.table import read_table
from monitord.sources.labelled import LabelledSamples

NAMES = ("cluster", "mixed", "drives", "fleet", "services", "machines")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "monitord-benchmarks"
_CHUNK_CELLS = 1_000_000
_WHOLE = ("hosts", "groups", "features", "interval")  # what a data set has besides its rows


def cached(name: str, source: Path, compute: Callable[[], dict], recipe: str = "") -> dict[str, np.ndarray]:
    """Arrays that are computed again whenever the content of `source`, or the `recipe`, changes."""
    digest = hashlib.sha1(source.read_bytes() + recipe.encode()).hexdigest()[:12]
    path = CACHE / f"{name}-{digest}.npz"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.savez(unfinished := path.with_suffix(f".{os.getpid()}.npz"), **compute())
        unfinished.replace(path)
    with np.load(path) as arrays:
        return dict(arrays)


@dataclass(frozen=True)
class DataSet:
    """Rows are by host, and then by time."""

    name: str
    path: Path
    hosts: list[str]
    groups: list[str]  # of each of `hosts`
    features: list[str]
    interval: float
    host: np.ndarray
    times: np.ndarray
    values: np.ndarray
    labels: np.ndarray  # NaN where rows are not judged, as in a host's first part

    @classmethod
    def load(cls, path: Path) -> "DataSet":
        def read() -> dict:
            table = read_table([path], Config())
            order = np.lexsort((table.times, table.host_index))
            rows = {"host": table.host_index, "times": table.times, "values": table.values, "labels": table.labels}
            whole = {name: getattr(table, name) for name in _WHOLE}
            return whole | {name: column[order] for name, column in rows.items()}

        name = path.name.partition(".")[0]
        arrays = cached(name, path, read, recipe=repr(_WHOLE))
        return cls(name, path, **arrays | {key: arrays[key].tolist() for key in _WHOLE})

    def only(self, rows: np.ndarray) -> "DataSet":
        return replace(self, **{name: getattr(self, name)[rows] for name in ("host", "times", "values", "labels")})

    def each_host(self) -> list[np.ndarray]:
        return np.split(np.arange(len(self.host)), np.flatnonzero(np.diff(self.host)) + 1)

    def chunks(self) -> Iterator[LabelledSamples]:
        """In time order, each of whole intervals."""
        order = np.argsort(self.times, kind="stable")
        times = self.times[order]
        cuts = np.unique(np.searchsorted(times, times[:: _CHUNK_CELLS // len(self.features)]))
        for rows in np.split(order, cuts[1:]):
            columns = self.host[rows], self.times[rows], self.values[rows], self.labels[rows]
            yield LabelledSamples(self.hosts, self.groups, self.features, *columns)

    def place(self, host: np.ndarray, times: np.ndarray) -> np.ndarray:
        """The rows that hold these hosts at these times."""
        return np.searchsorted(self.keys, host * 2.0**32 + times)

    @cached_property
    def keys(self) -> np.ndarray:
        """The rows' times, with the hosts laid end to end and far apart."""
        return self.host * 2.0**32 + self.times
