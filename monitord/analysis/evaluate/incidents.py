"""Labels from a list of known incidents, for history that has none of its own, such as Prometheus's."""

import csv
import fnmatch
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.sources.files.options import print_note
from monitord.sources.files.table import Table

_COLUMNS = ["host", "start", "end"]


def label_incidents(table: Table, path: Path, config: Config) -> Table:
    """1 for each row that an incident covers, both ends included; other rows keep their label, or get 0."""
    if table.times is None:
        raise UserError("--incidents needs a table with timestamps")
    labels = np.zeros(len(table.times)) if table.labels is None else table.labels.copy()
    by_host = np.split(table.host_order(), np.cumsum(np.bincount(table.host_index, minlength=len(table.hosts))))
    rows_of = {host: (rows, table.times[rows]) for host, rows in zip(table.hosts, by_host, strict=False)}
    for line, pattern, start, end in _read(path, config):
        covered = 0
        for host in [pattern] if pattern in rows_of else fnmatch.filter(table.hosts, pattern):
            rows, times = rows_of[host]
            rows = rows[np.searchsorted(times, start) : np.searchsorted(times, end, side="right")]
            labels[rows] = 1
            covered += len(rows)
        if not covered:
            print_note(f"{path}, line {line}: there is no sample of {pattern!r} in that span")
    return replace(table, labels=labels)


def _read(path: Path, config: Config) -> list[tuple[int, str, float, float]]:
    try:
        lines = enumerate(csv.reader(path.read_text("utf-8-sig").splitlines()), 1)
        rows = [(line, [cell.strip() for cell in cells]) for line, cells in lines if "".join(cells).strip()]
    except (OSError, UnicodeError, csv.Error) as error:
        raise UserError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if not rows or [name.lower() for name in rows[0][1]] != _COLUMNS:
        raise UserError(f"{path}: the first line must be {','.join(_COLUMNS)}")
    incidents = []
    for line, cells in rows[1:]:
        try:
            if len(cells) != len(_COLUMNS):
                raise ValueError("expected a host, a start and an end")
            if not (start := _seconds(cells[1])) <= (end := _seconds(cells[2])):
                raise ValueError("the incident ends before it starts")
            incidents.append((line, config.hosts.normalise(cells[0]), start, end))
        except ValueError as error:
            raise UserError(f"{path}, line {line}: {error}") from error
    return incidents


def _seconds(text: str) -> float:
    if text.replace(".", "", 1).isdecimal():
        return float(text)
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither an ISO time, such as 2024-05-17 14:30, nor Unix seconds") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
