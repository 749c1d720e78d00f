"""A short cut for the plainest tables: numbers and perhaps labels, fetched as they are parsed."""

from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import NDArray

from monitord.samples import MAX_MAGNITUDE
from monitord.sources.files.database import Database
from monitord.sources.files.options import TableOptions
from monitord.sources.files.parse import open_file, reading

Floats = NDArray[np.float64]


def read_plain(database: Database, path: Path, options: TableOptions) -> tuple[list[str], Floats, Floats | None] | None:
    """Names, values and labels; or None if anything in the file calls for the full reader, an empty cell included."""
    if not path.is_file() or options.decimal == "," or options.hosts_in_columns:
        return None
    with reading(database, path):
        sheet, layout = open_file(database, path, options)
        names = [sheet.names[column].strip() for column in layout.values]
        if layout.roles.keys() - {"label"} or not names or not all(names):
            return None
        columns = [*layout.values, *layout.roles.values()]
        cells = ", ".join(f"TRY_CAST(c{column} AS DOUBLE) AS c{column}" for column in columns)
        select = sheet.select
        if sheet.parsing:
            select = sheet.parsing(set(columns))
            # Only under a limit does DuckDB reuse its buffers, and fresh memory costs a sixth of the read.
            database.run(f"SET memory_limit = '{16 + len(sheet.names) // 4}MiB'; SET streaming_buffer_size = '100KB'")
        try:
            fetched = database.run(f"SELECT {cells}, fields <> 0 AS ragged FROM ({select})").fetchnumpy()
        except (duckdb.ConversionException, duckdb.InvalidInputException, duckdb.OutOfMemoryException):
            return None
        finally:
            database.run("RESET memory_limit; RESET streaming_buffer_size")
    if not len(ragged := fetched.pop("ragged")) or ragged.any() or any(map(np.ma.is_masked, fetched.values())):
        return None
    block = np.empty((len(columns), len(ragged)))
    for row, column in zip(block, columns, strict=True):
        row[:] = fetched.pop(f"c{column}")  # one at a time, so that the table is never in memory twice
        if not -MAX_MAGNITUDE <= row.min() <= row.max() <= MAX_MAGNITUDE:
            return None
    values, labels = block[: len(names)], block[-1] if layout.roles else None
    return (names, values.T, labels) if labels is None or np.isin(labels, (0, 1)).all() else None
