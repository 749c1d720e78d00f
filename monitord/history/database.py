"""A private DuckDB that spills to a scratch folder and never reaches for the network."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb

from monitord.errors import UserError


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, scratch: Path) -> None:
        self.run = connection.execute
        self.scratch = scratch

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.run(query).fetchall()

    def first(self, query: str) -> tuple[Any, ...]:
        """The first row, or an empty tuple."""
        return next(iter(self.rows(f"{query} LIMIT 1")), ())

    def value(self, query: str) -> Any:
        return next(iter(self.first(query)), None)


@contextmanager
def open_database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="monitord-") as scratch:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": f"{scratch}/spill",
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(scratch))
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                reason = str(error).splitlines()[0]
                raise UserError(f"{reason}; set TMPDIR to a folder with room for the table") from error


def literal(text: str) -> str:
    """Text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
