"""Which column is the time, the host, the group or the label, and which are features."""

import re
from dataclasses import dataclass

from monitord.errors import UserError
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import Sheet

# For each role, the usual names, the likeliest first.
ROLE_NAMES = {
    "time": ("timestamp", "time_stamp", "datetime", "date_time", "time", "ts", "date", "epoch", "unix_time", "ds"),
    "host": ("host", "hostname", "host_name", "instance", "machine", "server", "node", "vm", "host_id", "machine_id"),
    "group": ("group", "peer_group"),
    "label": ("label", "labels", "anomaly", "is_anomaly", "anomalous", "is_anomalous", "outlier", "is_outlier"),
}
_SERIES_NAMES = ("series", "metric", "metric_name", "feature", "field", "variable", "name")
_QUALIFIER = re.compile(r"_(utc|gmt|iso|unix|epoch|s|ms|seconds)$")
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?(%|\s[^\s\d]{1,6})?")
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ](\d{4}|\d\d))([T ,]+\d\d?:\d\d.*)?"
)


@dataclass(frozen=True)
class Columns:
    roles: dict[str, int]  # a key of ROLE_NAMES, `date` beside a time of day, or `series` in a long table
    values: list[int]  # to be read as numbers
    texts: list[int]  # the rest of a long table, which may tell its series apart


def name_key(name: str) -> str:
    """What two spellings of one column name have in common.

    >>> name_key(" CPU Busy Ratio"), name_key("@timestamp")
    ('cpu_busy_ratio', 'timestamp')
    >>> name_key('Disk Used{mountpoint="/My-Data"}')
    'disk_used{mountpoint="/My-Data"}'
    """
    base, brace, labels = name.strip().partition("{")
    return re.sub(r"[\s_-]+", "_", base.casefold()).strip('_@#"') + brace + labels


def is_number(cell: str) -> bool:
    """By its looks, with or without a unit."""
    return bool(_NUMBER.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.fullmatch(cell)) and not (cell.count(".") == 2 and len(cell) < 8)  # a version, such as 1.2.13


def assign_columns(sheet: Sheet, options: TableOptions) -> Columns:
    names = sheet.names
    keys = [name_key(name) for name in names]
    free: dict[str, int] = {}
    for index, key in enumerate(keys):
        if key in free:
            first = free[key] + 1
            raise UserError(
                f"{sheet.path}: columns {first} and {index + 1} are both named {names[index]!r}; rename one"
            )
        if key:
            free[key] = index

    def take(name: str, flag: str) -> int:
        if name_key(name) not in free:
            raise UserError(f"{sheet.path}: {flag} {name}: no such column among {', '.join(map(repr, names[:40]))}")
        return free.pop(name_key(name))

    for name in options.ignore:
        free.pop(name_key(name), None)
    roles = {role: take(name, f"--{role}-column") for role, name in options.columns.items() if name != "none"}
    if "date" in free and "time" in free and "time" not in options.columns and "timestamp" not in free:
        roles |= {"date": free.pop("date"), "time": free.pop("time")}
    for role, usual in ROLE_NAMES.items():
        found = [key for key in usual if key in free]
        if role == "time":  # such as "Time (UTC)" and "timestamp_ms", but not a measured "time_ms"
            plain = {key: _QUALIFIER.sub("", re.sub(r"[()\[\]]", "", key)) for key in free}
            found += [key for key in free if plain[key] in usual[:4] or (plain[key] in usual and "utc" in key)]
        if found and role not in roles and role not in options.columns:
            roles[role] = free.pop(found[0])
    rest = sorted([*free.values(), *(index for index, key in enumerate(keys) if not key)])
    if "time" not in roles and "time" not in options.columns:
        dated = [index for index in rest if _holds_dates(sheet.first_cells(index))]
        if len(dated) == 1:
            roles["time"] = dated[0]
            rest.remove(dated[0])
    series = next((free[key] for key in _SERIES_NAMES if key in free), None)
    if series is not None and "value" in free and "time" in roles:
        texts = [index for index in rest if index not in (series, free["value"])]
        return Columns(roles | {"series": series}, [free["value"]], texts)
    return Columns(roles, rest, [])


def _holds_dates(cells: list[str]) -> bool:
    """Most, since there may be a row of units or totals; and not one date throughout, which times nothing."""
    dates = list(filter(is_date, cells))
    return 2 * len(dates) > len(cells) and (len(set(dates)) > 1 or ":" in dates[0])
