"""Labels for a folder of the daemon's recordings, from the operators' verdicts that it keeps beside them."""

from pathlib import Path

import duckdb

from monitord.errors import UserError
from monitord.sources.files.database import Database

FILE_NAME = "labels.csv"
_HEADER = b"host,start,end,label"


def is_verdicts(path: Path) -> bool:
    if path.name != FILE_NAME or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).strip() == _HEADER


def label_by_verdicts(database: Database, paths: list[Path]) -> str:
    """A table of the view `written` with new labels: those of the last span that covers a row, and otherwise 0."""
    database.run("CREATE TABLE verdicts (host VARCHAR, first DOUBLE, last DOUBLE, label DOUBLE)")
    for path in paths:
        reader = "read_csv(?, auto_detect = false, header = true, columns = ?, hive_partitioning = false)"
        columns = {"host": "VARCHAR", "first": "DOUBLE", "last": "DOUBLE", "label": "BOOLEAN"}
        try:
            database.run(f"INSERT INTO verdicts FROM {reader}", [str(database.link(path)), columns])
        except duckdb.Error as error:
            raise UserError(f"{path}: {database.reason(error)}") from error
    database.run("""
        CREATE TABLE labelled AS
        SELECT written.* REPLACE (CASE WHEN covered.position IS NULL THEN 0 ELSE covered.label END AS label)
        FROM written LEFT JOIN (
            SELECT position, arg_max_null(verdicts.label, verdicts.rowid) AS label
            FROM written JOIN verdicts ON name = host AND time BETWEEN first AND last GROUP BY position
        ) AS covered USING (position) ORDER BY position
    """)
    return "labelled"
