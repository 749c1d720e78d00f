"""The rows of one or several files as one relation with a row per host and time, and a column per feature."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.features import CATALOGUE
from monitord.sources.files.cadence import infer_cadence, steady_times
from monitord.sources.files.columns import name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.devices import Devices, find_devices, given_devices, series_name_sql
from monitord.sources.files.formats import is_table
from monitord.sources.files.hosts import Hosts, name_after_files, name_after_groups, number_hosts
from monitord.sources.files.options import TableOptions
from monitord.sources.files.parse import ParsedSheet, parse_file
from monitord.sources.files.sheet import MAX_COLUMNS
from monitord.sources.files.verdicts import is_verdicts, label_by_verdicts

_SHARED = "position, time, grp, label"


@dataclass(frozen=True)
class Relation:
    select: str  # gives `position`, `time`, `host` (an index), `label` and f0, f1, ...; in no particular order
    files: list[Path]
    hosts: Hosts
    features: list[str]
    timed: bool
    labelled: bool
    cadence: float | None
    pivoted: bool  # its rows are then in order of time, and not of `position`


def combine(
    database: Database, paths: Sequence[Path], config: Config, options: TableOptions, spill_above: int | None = None
) -> Relation:
    _set_time_zone(database, options.timezone)
    files, verdicts = _expand(paths)
    sheets = _with_numbers(_parse_files(database, files, options, spill_above), paths[0], options)
    sheets = [_split_devices(database, sheet, options) for sheet in _with_hosts(database, sheets, files, options)]
    roles = _common_roles(sheets)
    pivoted, names = "series" in roles, _FeatureNames(config)

    parts = [
        _long(sheet) if pivoted and not options.hosts_in_columns else _wide(sheet, names, options) for sheet in sheets
    ]
    database.run(f"CREATE VIEW written AS {' UNION ALL BY NAME '.join(parts)}")
    written = "written"
    if verdicts and "label" not in options.columns:
        written, roles = label_by_verdicts(database, verdicts), roles | {"label"}
    hosts = number_hosts(database, "host" in roles or options.hosts_in_columns, config, options)
    database.run(f"CREATE VIEW readings AS SELECT * EXCLUDE (name, grp), {hosts.number} AS host FROM {written}")
    cadence = infer_cadence(database, long=pivoted) if "time" in roles else None
    select = f"SELECT * REPLACE ({steady_times(database, cadence) if cadence else 'time'} AS time) FROM readings"
    if pivoted:
        database.run(f"CREATE TABLE pivoted AS {_pivot(database, select, names, paths[0])} ORDER BY time, host")
        select = "FROM pivoted"
    return Relation(select, files, hosts, names.features, "time" in roles, "label" in roles, cadence, pivoted)


class _FeatureNames:
    """Gives each feature one name and number, however its header is spelt."""

    def __init__(self, config: Config) -> None:
        configured = [*config.features, *(name for group in config.groups.values() for name in group.features)]
        self._known = {name_key(name): name for name in (*configured, *CATALOGUE)}
        self._numbers: dict[str, int] = {}
        self.features: list[str] = []

    def column(self, name: str) -> str:
        key = name_key(name)
        if key not in self._numbers:
            self._numbers[key] = len(self.features)
            base, brace, labels = name.partition("{")
            self.features.append(self._known.get(key) or self._known.get(name_key(base), base) + brace + labels)
        return f"f{self._numbers[key]}"


def _set_time_zone(database: Database, zone: str | None) -> None:
    if zone and not database.first(f"SELECT 1 FROM pg_timezone_names() WHERE name = {literal(zone)}"):
        raise UserError(f"--timezone {zone}: no such time zone; use a name such as Europe/Berlin")
    database.run(f"SET TimeZone = {literal(zone or 'UTC')}")


def _expand(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The tables, and the files of verdicts among them."""
    found = []
    for path in paths:
        found += sorted(filter(is_table, path.glob("*"))) if path.is_dir() else [path]
    verdicts = [path for path in found if is_verdicts(path)]
    if len(verdicts) == len(found):
        raise UserError(f"{paths[0]}: no CSV, TSV, Parquet or JSON Lines file of samples here")
    return [path for path in found if path not in verdicts], verdicts


def _parse_files(
    database: Database, files: list[Path], options: TableOptions, spill_above: int | None
) -> list[ParsedSheet]:
    """Sheets with the same columns become one: a host's devices may have a file each, and every table costs memory."""
    if len(files) == 1:
        return parse_file(database, files[0], 0, options, spill_above)
    kinds: dict[object, ParsedSheet] = {}
    for number, path in enumerate(files):
        held = sum(len(sheet.cells) + len(sheet.roles) + 2 for sheet in kinds.values())  # columns, at about a MiB each
        for sheet in parse_file(database, path, number, options, spill_above and spill_above + held):
            kind = (sheet.roles, *sheet.cells.items(), *sheet.words)
            if alike := kinds.get(kind):
                database.run(f"INSERT INTO {alike.table} {sheet.select}")
                errors = {name: words for name, words in sheet.words.items() if words.error}
                kinds[kind] = replace(alike, words=alike.words | errors)
            else:
                database.run(f"CREATE TABLE {(table := database.new_name())} AS {sheet.select}")
                kinds[kind] = replace(sheet, table=table, select=f"FROM {table}")
            database.run(f"DROP TABLE {sheet.table}")
    return list(kinds.values())


def _with_numbers(sheets: list[ParsedSheet], path: Path, options: TableOptions) -> list[ParsedSheet]:
    for sheet in sheets:
        if not sheet.values:
            _leave_out_words(sheet, (), options)
    if not any(sheet.values for sheet in sheets):
        raise UserError(f"{path}: no rows of numbers found")
    keys = {name_key(name) for sheet in sheets for name in sheet.cells}
    for name in options.devices or ():
        if name_key(name) not in keys:
            raise UserError(f"--device-column {name}: no such column, or it has another role")
    return [sheet for sheet in sheets if sheet.values]


def _common_roles(sheets: list[ParsedSheet]) -> frozenset[str]:
    for role in ("time", "host"):
        if len({role in sheet.roles for sheet in sheets}) > 1:
            lacking = next(sheet.path for sheet in sheets if role not in sheet.roles)
            raise UserError(f"{lacking}: no {role} column, which other files or sections have")
    return frozenset().union(*(sheet.roles for sheet in sheets))


def _with_hosts(
    database: Database, sheets: list[ParsedSheet], files: list[Path], options: TableOptions
) -> list[ParsedSheet]:
    """Where no column names the hosts, the files or the groups may."""
    roles = _common_roles(sheets)
    if "host" in roles or options.hosts_in_columns:
        return sheets
    if len(files) > 1 and "time" in roles and "host" not in options.columns:
        sheets = name_after_files(database, sheets, files, options)
    if "group" in roles and "host" not in sheets[0].roles:
        sheets = name_after_groups(database, sheets, options)
    return sheets


def _split_devices(database: Database, sheet: ParsedSheet, options: TableOptions) -> ParsedSheet:
    """The sheet without its columns of text; and in long form, if it has a row for each device."""
    cells, rows = _devices(database, sheet, options)
    devices = {name: cell for name, cell in sheet.cells.items() if cell in cells}
    _leave_out_words(sheet, devices, options)
    values = {name: cell for name, cell in sheet.values.items() if name not in devices}
    plain = replace(sheet, select=rows, cells=values, words={})
    if not devices:
        return plain
    if "time" not in sheet.roles or not values:
        raise UserError(f"{sheet.path}: a row for each device needs a time column, and numbers besides the device's")
    if options.devices is None:
        hint = "" if "host" in sheet.roles else "; if those are hosts, see --host-column"
        options.note(f"{sheet.path}: each {' and '.join(map(repr, devices))} has series of its own{hint}")
    labels = {
        name: cell if name in sheet.words else f"regexp_replace({cell}::VARCHAR, '[.]0$', '')"
        for name, cell in devices.items()
    }
    select = f"SELECT {_SHARED}, name, {series_name_sql('series', labels)} AS series, f0 FROM ({_long(plain, cells)})"
    database.run(f"CREATE TABLE {(table := database.new_name())} AS {select}")
    return replace(plain, table=table, select=f"FROM {table}", roles=sheet.roles | {"series"}, cells={"value": "f0"})


def _devices(database: Database, sheet: ParsedSheet, options: TableOptions) -> Devices:
    if options.devices:
        given = [cell for name, cell in sheet.cells.items() if name_key(name) in map(name_key, options.devices)]
        return given_devices(database, sheet.select, given)
    if options.devices is not None or options.hosts_in_columns or "time" not in sheet.roles:
        return Devices([], sheet.select)
    # A long table has its labels last, after any bookkeeping.
    candidates = list(sheet.cells.values())[:: -1 if "series" in sheet.roles else 1]
    return find_devices(database, sheet.select, candidates, [sheet.cells[name] for name in sheet.words])


def _leave_out_words(sheet: ParsedSheet, kept: Collection[str], options: TableOptions) -> None:
    words = {name: each for name, each in sheet.words.items() if name not in kept}
    if error := next((each.error for each in words.values() if each.error), None):
        raise UserError(error)
    if words and "series" in sheet.roles:
        options.note(f"{sheet.path}: {', '.join(map(repr, words))}: neither the value nor a series' label; left out")
        return
    for name, each in words.items():
        options.note(f"{sheet.path}: column {name!r} is text, such as {each.example!r}; left out")


def _long(sheet: ParsedSheet, kept: Sequence[str] = ()) -> str:
    """A row for each series and time, with the value in f0."""
    series = "series" if "series" in sheet.roles else f"unnest([{', '.join(map(literal, sheet.cells))}])"
    listed = [_SHARED, "name", *kept, f"{series} AS series", f"unnest([{', '.join(sheet.cells.values())}]) AS f0"]
    return f"SELECT {', '.join(listed)} FROM ({sheet.select})"


def _wide(sheet: ParsedSheet, names: _FeatureNames, options: TableOptions) -> str:
    if options.hosts_in_columns:
        if sheet.roles & {"host", "series"}:
            raise UserError(f"{sheet.path}: --hosts-in-columns is for a table with no host or series column")
        value = f"f0 AS {names.column('value')}"
        return f"SELECT {_SHARED}, series AS name, NULL AS series, {value} FROM ({_long(sheet)}) WHERE f0 IS NOT NULL"
    features = ", ".join(f"{cell} AS {names.column(name)}" for name, cell in sheet.cells.items())
    return f"SELECT {_SHARED}, name, series, {features} FROM ({sheet.select})"


def _pivot(database: Database, select: str, names: _FeatureNames, path: Path) -> str:
    """A row per series and time becomes a row per time. A series with two values at one time makes two rows."""
    distinct = f"SELECT DISTINCT series FROM readings ORDER BY 1 LIMIT {MAX_COLUMNS + 1}"
    if len(series := [name for (name,) in database.rows(distinct)]) > MAX_COLUMNS:
        raise UserError(f"{path}: more than {MAX_COLUMNS:,} series; if each is a host, name them with --host-column")
    columns = [names.column(name) for name in series]
    pairs = (f"({literal(name)}, '{column}')" for name, column in zip(series, columns, strict=True))
    database.run(f"CREATE TABLE series AS FROM (VALUES {', '.join(pairs)}) AS pairs(series, feature)")
    return f"""
        SELECT * EXCLUDE copy FROM (PIVOT (
            SELECT min(position) OVER same AS position, time, host, max(label) OVER same AS label, feature, f0 AS value,
                dense_rank() OVER (PARTITION BY time, host, feature ORDER BY f0) AS copy
            FROM ({select}) JOIN series USING (series) WINDOW same AS (PARTITION BY time, host)
        ) ON feature IN ({", ".join(map(literal, dict.fromkeys(columns)))}) USING first(value))
    """
