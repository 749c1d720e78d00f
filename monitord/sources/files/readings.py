"""The rows of one or several files as one relation with a row per host and time, and a column per feature."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.features import CATALOGUE
from monitord.sources.files.columns import name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.options import TableOptions
from monitord.sources.files.parse import ParsedFile, parse_file
from monitord.sources.files.sheet import MAX_COLUMNS, is_table
from monitord.sources.files.times import infer_cadence, steady_times
from monitord.sources.files.verdict_labels import is_verdicts, label_by_verdicts

LONE_HOST = "host"


@dataclass(frozen=True)
class Readings:
    select: str  # gives `position`, `time`, `host` (an index), `label` and f0, f1, ...; in no particular order
    hosts: list[str]
    groups: list[str]
    spellings: list[str]  # each host as the file first writes it
    features: list[str]
    timed: bool
    labelled: bool
    cadence: float | None
    pivoted: bool  # each run of `select` then reads all rows, whatever is asked for


def gather(
    database: Database, paths: Sequence[Path], config: Config, options: TableOptions, spill_above: int | None = None
) -> Readings:
    known = f"SELECT 1 FROM pg_timezone_names() WHERE name = {literal(options.timezone)}"
    if options.timezone != "UTC" and not database.first(known):
        raise UserError(f"--timezone {options.timezone}: no such time zone; use a name such as Europe/Berlin")
    database.run(f"SET TimeZone = {literal(options.timezone)}")
    tables, verdicts = _expand(paths)
    files = [parse_file(database, path, f"file{i}", options, spill_above) for i, path in enumerate(tables)]
    if not any(file.values for file in files):
        raise UserError(f"{paths[0]}: no rows of numbers found")
    files = [file for file in files if file.values]
    for role in ("time", "host", "series"):
        if len({role in file.roles for file in files}) > 1:
            lacking = next(file.path for file in files if role not in file.roles)
            raise UserError(f"{lacking}: no {role} column, which the other files have")
    roles = frozenset().union(*(file.roles for file in files))

    names = FeatureNames(config)
    parts = [_align(file, number, names, options) for number, file in enumerate(files)]
    database.run(f"CREATE VIEW written AS {' UNION ALL BY NAME '.join(parts)}")
    written = "written"
    if verdicts and "label" not in options.columns:
        written, roles = f"({label_by_verdicts(database, verdicts)})", roles | {"label"}
    hosts, groups, spellings, number = _number_hosts(
        database, "host" in roles or options.hosts_in_columns, config, options
    )
    database.run(f"CREATE VIEW readings AS SELECT * EXCLUDE (name, grp), {number} AS host FROM {written}")
    cadence = infer_cadence(database) if "time" in roles else None
    time = steady_times(database, cadence) if cadence else "time"
    select = f"SELECT * REPLACE ({time} AS time) FROM readings"
    if "series" in roles:
        select = _widen(database, select, names := FeatureNames(config), paths[0])
    timed, labelled, pivoted = (role in roles for role in ("time", "label", "series"))
    return Readings(select, hosts, groups, spellings, names.features, timed, labelled, cadence, pivoted)


class FeatureNames:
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
            self.features.append(self._known.get(key, name))
        return f"f{self._numbers[key]}"


def _expand(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The tables, and the files of verdicts among them."""
    found = []
    for path in paths:
        found += sorted(filter(is_table, path.glob("*"))) if path.is_dir() else [path]
    verdicts = [path for path in found if is_verdicts(path)]
    if len(verdicts) == len(found):
        raise UserError(f"{paths[0]}: no CSV, TSV, Parquet or JSON Lines file of samples here")
    return [path for path in found if path not in verdicts], verdicts


def _align(file: ParsedFile, number: int, names: FeatureNames, options: TableOptions) -> str:
    shared = f"position + {number << 40} AS position, time, grp, label, series"
    if options.hosts_in_columns:
        if file.roles & {"host", "series"}:
            raise UserError(f"{file.path}: --hosts-in-columns is for a table with no host or series column")
        hosts, cells = ", ".join(map(literal, file.values)), ", ".join(file.values.values())
        stacked = f"SELECT {shared}, unnest([{hosts}]) AS name, unnest([{cells}]) AS {names.column('value')}"
        return f"FROM ({stacked} FROM ({file.select})) WHERE f0 IS NOT NULL"
    if "series" in file.roles and len(file.values) > 1:
        raise UserError(f"{file.path}: a table with a row per series has one column of numbers; see --ignore-column")
    features = ", ".join(f"{cell} AS {names.column(name)}" for name, cell in file.values.items())
    return f"SELECT {shared}, name, {features} FROM ({file.select})"


def _number_hosts(
    database: Database, named: bool, config: Config, options: TableOptions
) -> tuple[list[str], list[str], list[str], str]:
    """Hosts, their groups and spellings, and SQL for a row's host. By name, so that the order of rows is immaterial."""
    pairs = "SELECT name, grp FROM written GROUP BY ALL ORDER BY min(time), min(position), name"
    spelt = database.rows(pairs) if named else [(LONE_HOST, database.value("SELECT grp FROM written"))]
    spellings: dict[str, str] = {}
    groups: dict[str, str] = {}
    finals: dict[str, str] = {}
    remarks: dict[str, str] = {}
    for name, group in spelt:
        try:
            host = config.hosts.normalise(name)
            if spellings.get(host, name).strip().lower() != name.strip().lower():
                remarks.setdefault(
                    "port", f"{name!r} and {spellings[host]!r} are kept apart; to the daemon they are one"
                )
                host = f"{name.strip().lower()} "  # no normalised name ends in a space
            group = config.hosts.place(host.strip(), (group or "").strip() or None).group
        except ValueError as error:
            raise UserError(f"host {name[:60]!r}: {error}") from error
        finals[name] = host
        if spellings.setdefault(host, name.strip()) != name.strip():
            remarks.setdefault("case", f"{name!r} and {spellings[host]!r} are one host, as in the daemon")
        if groups.setdefault(host, group) != group:
            remarks.setdefault("group", f"{name!r} is in several groups; hosts stay in their first")
    for remark in remarks.values():
        options.note(remark)
    hosts = sorted(spellings)
    number = "0"
    if named:
        numbers = {host: index for index, host in enumerate(hosts)}
        database.run("CREATE TYPE spelling AS ENUM (SELECT unnest(string_split(?, chr(1))))", ["\x01".join(finals)])
        number = f"{[numbers[host] for host in finals.values()]}[enum_code(name::spelling) + 1]"
    return hosts, [groups[host] for host in hosts], [spellings[host] for host in hosts], number


def _widen(database: Database, select: str, names: FeatureNames, path: Path) -> str:
    """A row per series and time becomes a row per time, with a feature for each series."""
    series = [
        name for (name,) in database.rows(f"SELECT DISTINCT series FROM readings ORDER BY 1 LIMIT {MAX_COLUMNS + 1}")
    ]
    if len(series) > MAX_COLUMNS:
        raise UserError(f"{path}: more than {MAX_COLUMNS:,} series; if each is a host, name them with --host-column")
    columns = [names.column(name) for name in series]
    database.run("CREATE TABLE series (series VARCHAR, feature VARCHAR)")
    pairs = (f"({literal(name)}, '{column}')" for name, column in zip(series, columns, strict=True))
    database.run(f"INSERT INTO series VALUES {', '.join(pairs)}")
    return f"""
        PIVOT (
            SELECT min(position) OVER same AS position, time, host, max(label) OVER same AS label, feature, f0 AS value
            FROM ({select}) JOIN series USING (series) WINDOW same AS (PARTITION BY time, host)
        ) ON feature IN ({", ".join(map(literal, dict.fromkeys(columns)))}) USING avg(value)
    """
