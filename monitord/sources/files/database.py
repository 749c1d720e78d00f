"""A private DuckDB that spills to a scratch folder and never reaches for the network."""

import re
import tempfile
import uuid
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
        self._connection = connection

    def columns(self, query: str) -> dict[str, Any]:
        """As arrays. A relation's result takes less memory than that of `execute`."""
        return dict(self._connection.sql(query).fetchnumpy())

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self.run(query).fetchall()

    def first(self, query: str) -> tuple[Any, ...]:
        """The first row, or an empty tuple."""
        return next(iter(self.rows(f"{query} LIMIT 1")), ())

    def value(self, query: str) -> Any:
        return next(iter(self.first(query)), None)

    def new_file(self) -> Path:
        return self.scratch / uuid.uuid4().hex

    def new_name(self) -> str:
        return f"table_{uuid.uuid4().hex}"

    def link(self, path: Path) -> Path:
        """The file under a plain name, so that no part of the user's path is taken for a glob, a URL or a partition."""
        (link := self.new_file()).symlink_to(path.resolve())
        return link

    def reason(self, error: duckdb.Error) -> str:
        """Why a file could not be read, without what only concerns SQL."""
        text = re.sub(rf"""( in file)? ["']?{re.escape(str(self.scratch))}/\w+["']?""", "", str(error))
        if "unicode" in text.lower():
            return "this is not UTF-8 text; save it as CSV UTF-8, or give a compressed or Parquet file its usual ending"
        lines = re.split(r"\n(?:Possible|LINE)", text)[0].splitlines()
        said = " ".join([line for line in lines if line and not line.startswith("Original")][:2])
        return "cannot be read: " + " ".join(said.split())[:300].rstrip(":")


@contextmanager
def open_database() -> Iterator[Database]:
    with tempfile.TemporaryDirectory(prefix="monitord-") as scratch:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "threads": 1,  # more cost more CPU in all, and each needs its own buffers under a memory limit
            "temp_directory": f"{scratch}/spill",
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            try:
                yield Database(connection, Path(scratch))
            except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
                reason = str(error).splitlines()[0]
                raise UserError(f"{reason}; set TMPDIR to a folder with room for the table") from error
            except RuntimeError as error:
                if str(error) == "Query interrupted":  # what DuckDB makes of Ctrl-C
                    raise KeyboardInterrupt from None
                raise


def literal(text: str) -> str:
    """Text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"


def identifier(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
