"""A whole table as arrays, in the order of its files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.sources.files.combine import combine
from monitord.sources.files.database import open_database
from monitord.sources.files.fetch import Fetcher, Floats, Ints
from monitord.sources.files.options import TableOptions
from monitord.sources.files.parse import FILE_SHIFT
from monitord.sources.labelled import LabelledSamples


@dataclass(frozen=True)
class Table:
    features: list[str]
    values: Floats  # [N, F]; NaN is missing
    labels: Floats | None  # [N]: 1, 0 or NaN
    times: Floats | None  # [N], Unix seconds
    hosts: list[str]
    groups: list[str]
    host_index: Ints  # [N]
    positions: Ints  # [N], which `origin` reads
    interval: float | None
    files: Sequence[Path] = ()

    def __len__(self) -> int:
        return len(self.positions)

    def origin(self, row: int) -> tuple[str | None, int]:
        """The row's file, if there are several, and its place among that file's data rows, from 1."""
        file, place = divmod(int(self.positions[row]), 1 << FILE_SHIFT)
        return str(self.files[file]) if len(self.files) > 1 else None, place

    def pick(self, which: Ints) -> "Table":
        labels, times = (None if column is None else column[which] for column in (self.labels, self.times))
        values, hosts, positions = self.values.T.take(which, axis=1).T, self.host_index[which], self.positions[which]
        return replace(self, values=values, labels=labels, times=times, host_index=hosts, positions=positions)

    def host_order(self) -> Ints:
        """The rows by host, and within a host by time, or else as in the file."""
        return np.lexsort([self.host_index] if self.times is None else [self.times, self.host_index])


def read_table(paths: Sequence[Path], config: Config, options: TableOptions | None = None) -> Table:
    options = options or TableOptions()
    with open_database() as database:
        relation = combine(database, paths, config, options)
        fetcher = Fetcher(database, relation)
        rows = fetcher.fetch(f"({relation.select})", in_file_order=True)
    fetcher.finish(options)
    return Table(
        features=relation.features,
        values=rows.values,
        labels=rows.labels if relation.labelled else None,
        times=rows.times if relation.timed else None,
        hosts=relation.hosts.names,
        groups=relation.hosts.groups,
        host_index=rows.host,
        positions=rows.position,
        interval=relation.cadence,
        files=relation.files,
    )


def join_samples(chunks: Iterable[Samples], interval: float) -> Table:
    """One table from a source that delivers its samples in pieces."""
    tables = [
        Table(
            features=list(piece.features),
            values=piece.values,
            labels=piece.labels if isinstance(piece, LabelledSamples) else None,
            times=piece.times,
            hosts=list(piece.hosts),
            groups=list(piece.groups),
            host_index=piece.host_index,
            positions=np.arange(len(piece.times)),
            interval=interval,
        )
        for piece in chunks
        if len(piece.times)
    ]
    if not tables:
        raise UserError("no samples found in that span")
    whole = concatenate(tables)
    return replace(whole, positions=np.arange(1, len(whole) + 1))


def concatenate(tables: Sequence[Table]) -> Table:
    """With the hosts and features of any of them, and with times and labels if all have them."""
    groups = {host: group for table in tables for host, group in zip(table.hosts, table.groups, strict=True)}
    numbers = {host: number for number, host in enumerate(groups)}
    features = {name: i for i, name in enumerate(dict.fromkeys(name for table in tables for name in table.features))}
    values, start = np.full((sum(map(len, tables)), len(features)), np.nan, order="F"), 0
    files: list[Path] = []
    positions = []
    for table in tables:
        values[start : start + len(table), [features[name] for name in table.features]] = table.values
        positions.append(table.positions + (len(files) << FILE_SHIFT))
        files += table.files
        start += len(table)
    return Table(
        features=list(features),
        values=values,
        labels=_if_all([table.labels for table in tables]),
        times=_if_all([table.times for table in tables]),
        hosts=list(groups),
        groups=list(groups.values()),
        host_index=np.concatenate(
            [np.array([numbers[host] for host in each.hosts])[each.host_index] for each in tables]
        ),
        positions=np.concatenate(positions),
        interval=tables[0].interval,
        files=files,
    )


def _if_all(columns: list[Floats | None]) -> Floats | None:
    present = [column for column in columns if column is not None]
    return np.concatenate(present) if len(present) == len(columns) else None
