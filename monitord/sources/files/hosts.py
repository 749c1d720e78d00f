"""Which host each row is of."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from monitord.config.root import Config
from monitord.errors import UserError
from monitord.samples import DEFAULT_GROUP
from monitord.sources.admission import identify
from monitord.sources.files.columns import name_key
from monitord.sources.files.database import Database, literal
from monitord.sources.files.formats import stem
from monitord.sources.files.options import TableOptions
from monitord.sources.files.parse import FILE_SHIFT, ParsedSheet

LONE_HOST = "host"
_FILE = f"(position >> {FILE_SHIFT})"
_MOST_DIFFERENCES = 2  # between two exports of one host, whose first and last points may be partial


class Hosts(NamedTuple):
    names: list[str]
    groups: list[str]
    spellings: list[str]  # each as the file first writes it
    number: str  # SQL for a row's place in these lists


class _Span(NamedTuple):
    start: float
    end: float
    file: int
    sheet: ParsedSheet


def name_after_files(
    database: Database, sheets: list[ParsedSheet], files: list[Path], options: TableOptions
) -> list[ParsedSheet]:
    """For sheets with times and no host. Each file is a host if two give a series different values over one span."""
    spans = [
        _Span(start, end, file, sheet)
        for sheet in sheets
        for start, end, file in database.rows(f"SELECT min(time), max(time), {_FILE} FROM ({sheet.select}) GROUP BY 3")
    ]
    pairs = combinations(sorted(spans, key=lambda span: (span.start, span.file)), 2)
    if not any(
        _disagree(database, one, other) for one, other in pairs if other.start < one.end and one.file != other.file
    ):
        return sheets
    options.note("the files cover the same time, so each is a host, named after it")
    return _named(sheets, f"[{', '.join(map(literal, _short_names(files)))}][{_FILE} + 1]")


def name_after_groups(database: Database, sheets: list[ParsedSheet], options: TableOptions) -> list[ParsedSheet]:
    """For sheets with groups and no host. A host is in one group, so each of several groups must be a host."""
    name = f"coalesce(nullif(trim(grp), ''), '{DEFAULT_GROUP}')"
    names = " UNION ".join(f"SELECT DISTINCT {name} FROM ({sheet.select})" for sheet in sheets)
    if len(database.rows(f"FROM ({names}) LIMIT 2")) < 2:
        return sheets
    options.note("there are groups but no hosts, so each group is one host")
    return _named(sheets, name)


def _named(sheets: list[ParsedSheet], name: str) -> list[ParsedSheet]:
    return [
        replace(sheet, select=f"SELECT * REPLACE ({name} AS name) FROM ({sheet.select})", roles=sheet.roles | {"host"})
        for sheet in sheets
    ]


def _disagree(database: Database, one: _Span, other: _Span) -> bool:
    cells = [{name_key(name): cell for name, cell in span.sheet.values.items()} for span in (one, other)]
    if not (shared := sorted(cells[0].keys() & cells[1].keys())):
        return False
    first, second = (
        f"SELECT series, hash(time, {', '.join(own[key] for key in shared)}) AS row FROM ({span.sheet.select}) "
        f"WHERE {_FILE} = {span.file} AND time BETWEEN '{other.start}'::DOUBLE AND '{min(one.end, other.end)}'::DOUBLE"
        for span, own in zip((one, other), cells, strict=True)
    )
    # Where one export merely has more rows than the other, they agree.
    query = f"""
        WITH one AS ({first}), other AS ({second})
        SELECT 1 FROM (SELECT series, count(*) AS extra FROM (FROM one EXCEPT FROM other) GROUP BY ALL) AS a
        JOIN (SELECT series, count(*) AS extra FROM (FROM other EXCEPT FROM one) GROUP BY ALL) AS b
        ON a.series IS NOT DISTINCT FROM b.series WHERE least(a.extra, b.extra) > {_MOST_DIFFERENCES}
    """
    return bool(database.first(query))


def _short_names(paths: Sequence[Path]) -> list[str]:
    """
    >>> _short_names([Path("web-1/cpu.csv"), Path("web-2/cpu.csv")])
    ['web-1', 'web-2']
    """
    for names in ([stem(path) for path in paths], [path.absolute().parent.name for path in paths]):
        if all(names) and len(set(map(str.lower, names))) == len(paths):
            return names
    return list(map(str, paths))


def number_hosts(database: Database, named: bool, config: Config, options: TableOptions) -> Hosts:
    """Of the view `written`. By name, so that the order of rows is immaterial."""
    pairs = "SELECT name, grp FROM written GROUP BY ALL ORDER BY min(time), min(position), name"
    spelt = database.rows(pairs) if named else [(LONE_HOST, database.value("SELECT grp FROM written"))]
    spellings: dict[str, str] = {}  # of each host
    groups: dict[str, str] = {}
    finals: dict[str, str] = {}  # the host of each name
    remarks: dict[str, str] = {}  # the first of each kind
    for name, written_group in spelt:
        try:
            host, group, _ = identify(config.hosts, name, (written_group or "").strip() or None)
        except ValueError as error:
            raise UserError(f"host {name[:60]!r}: {error}") from error
        spelling = name.strip()
        if (first := spellings.get(host, spelling)).lower() != spelling.lower():
            remarks.setdefault("port", f"{name!r} and {first!r} are kept apart; to the daemon they are one")
            host = f"{spelling.lower()} "  # no normalised name ends in a space
        finals[name] = host
        if spellings.setdefault(host, spelling) != spelling:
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
    return Hosts(hosts, [groups[host] for host in hosts], [spellings[host] for host in hosts], number)
