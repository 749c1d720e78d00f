"""Opens a file by its ending: compressed or not, and as delimited text, Parquet or JSON."""

import bz2
import lzma
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from monitord.errors import UserError
from monitord.sources.files.database import Database, identifier, literal
from monitord.sources.files.delimited import open_delimited
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import HEAD_ROWS, Sheet, check_width

_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "json", ".ndjson": "json", ".json": "json"}
_NATIVE_COMPRESSION = {".gz": "gzip", ".zst": "zstd"}
_UNPACKERS: dict[str, Callable[[Any], Any]] = {".bz2": bz2.open, ".xz": lzma.open}
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".zip", ".7z", ".tar", ".tgz")
_NUMERIC_TYPE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)?INT(EGER)?|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")
_LARGEST_OBJECT = f"maximum_object_size = {256 << 20}"  # an answer of Prometheus is one object
_ANSWER = """{
    'data': 'STRUCT(result STRUCT(metric MAP(VARCHAR, VARCHAR), "values" VARCHAR[][], value VARCHAR[])[])',
    'isPartial': 'BOOLEAN', 'warnings': 'VARCHAR[]'}"""


def is_table(path: Path) -> bool:
    return not path.name.startswith(".") and _suffixes(path)[0] in (".csv", ".tsv", *_FORMATS)


def stem(path: Path) -> str:
    """
    >>> stem(Path("logs/web-1.example.com.csv.gz"))
    'web-1.example.com'
    """
    return path.name[: len(path.name) - len("".join(_suffixes(path)))]


def open_sheet(database: Database, path: Path, options: TableOptions) -> Sheet:
    kind, packing = _suffixes(path)
    if kind in _UNSUPPORTED:
        raise UserError(f"{path}: cannot read {kind} files; unpack it, or save it as CSV, Parquet or JSON Lines")
    with path.open("rb") as file:
        if packing in _UNPACKERS or not file.seekable():  # DuckDB reads a file more than once, and only gzip or zstd
            with (local := database.new_file()).open("wb") as copy:
                shutil.copyfileobj(_UNPACKERS.get(packing, lambda plain: plain)(file), copy)
        else:
            local = database.link(path)
    source = f"{literal(str(local))}, hive_partitioning = false"
    if _FORMATS.get(kind) == "parquet":
        return _typed(database, path, f"read_parquet({source})")
    source += f", compression = '{_NATIVE_COMPRESSION.get(packing, 'uncompressed')}'"
    if kind not in _FORMATS:
        return open_delimited(database, path, source, options)
    described = database.rows(
        f"DESCRIBE FROM read_json({source}, sample_size = -1, maximum_depth = 1, {_LARGEST_OBJECT})"
    )
    keys = [key for key, *_ in described]
    result_type = f"SELECT data->>'resultType' FROM read_json({source}, columns = {{data: 'JSON'}}, {_LARGEST_OBJECT})"
    if "data" in keys and database.value(result_type) in ("matrix", "vector"):
        return _typed(database, path, _query_answer(database, path, source, options))
    as_text = ", ".join(f"{literal(key)}: 'VARCHAR'" for key in keys)
    return _typed(database, path, f"read_json({source}, columns = {{{as_text}}})")


def _suffixes(path: Path) -> tuple[str, str]:
    *_, inner, outer = ["", "", *map(str.lower, path.suffixes)]
    return (inner, outer) if outer in (*_NATIVE_COMPRESSION, *_UNPACKERS) else (outer, "")


def _typed(database: Database, path: Path, reader: str) -> Sheet:
    columns = [(name, kind) for name, kind, *_ in database.rows(f"DESCRIBE FROM {reader}")]
    check_width(path, len(columns))
    numeric = frozenset(i for i, (_, kind) in enumerate(columns) if _NUMERIC_TYPE.fullmatch(kind))
    cells = (f"#{i + 1}{'' if i in numeric else '::VARCHAR'} AS c{i}" for i in range(len(columns)))
    select = f"SELECT {', '.join(cells)}, 0 AS fields, false AS skipped FROM {reader}"
    head = database.rows(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {reader} LIMIT {HEAD_ROWS}")
    return Sheet(path, [name for name, _ in columns], select, head, numeric)


def _query_answer(database: Database, path: Path, source: str, options: TableOptions) -> str:
    """A saved answer of Prometheus's query API, in long form with a column for each label."""
    database.run(f"""
        CREATE OR REPLACE TABLE answer AS
        SELECT unnest(data.result, max_depth := 2), isPartial OR len(warnings) > 0 AS warned
        FROM read_json({source}, columns = {_ANSWER}, {_LARGEST_OBJECT})
    """)
    if database.first("SELECT 1 FROM answer WHERE warned"):
        options.note(f"{path}: the server marked this answer as partial, or warned of it; series may be missing")
    labels = [label for (label,) in database.rows("SELECT DISTINCT unnest(map_keys(metric)) FROM answer ORDER BY 1")]
    headings = {label: "exported_" * (label in ("timestamp", "series", "value", "label")) + label for label in labels}
    headings.pop("__name__", None)
    cells = [
        "point[1] AS timestamp, point[2] AS value, coalesce(metric['__name__'], 'value') AS series",
        *(f"metric[{literal(label)}] AS {identifier(heading)}" for label, heading in headings.items()),
    ]
    points = 'SELECT metric, unnest(coalesce("values", [value])) AS point FROM answer'
    return f"(SELECT {', '.join(cells)} FROM ({points}))"
