"""Which column is the time, the host, the group or the label, and which are features."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from monitord.errors import UserError
from monitord.sources.files.options import TableOptions

# For each role, the usual names, the likeliest first.
ROLE_NAMES = {
    "time": ("timestamp", "time_stamp", "datetime", "date_time", "time", "ts", "date", "epoch", "unix_time", "ds"),
    "host": ("host", "hostname", "host_name", "instance", "machine", "server", "node", "vm", "host_id", "machine_id"),
    "group": ("group", "peer_group"),
    "label": ("label", "labels", "anomaly", "is_anomaly", "anomalous", "is_anomalous", "outlier", "is_outlier"),
}
_SERIES_NAMES = ("series", "metric", "metric_name", "feature", "field", "variable", "name")
_QUALIFIER = re.compile(r"_(utc|gmt|iso|unix|epoch|s|ms|seconds)$")


@dataclass(frozen=True)
class Columns:
    roles: dict[str, int]  # a key of ROLE_NAMES, `date` beside a time of day, or `series` in a long table
    values: list[int]


def name_key(name: str) -> str:
    """What two spellings of one column name have in common.

    >>> name_key(" CPU Busy Ratio"), name_key("@timestamp")
    ('cpu_busy_ratio', 'timestamp')
    """
    return re.sub(r"[\s_-]+", "_", name.casefold()).strip('_@#"')


def headings(options: TableOptions) -> set[str]:
    return {name for names in ROLE_NAMES.values() for name in names} | set(map(name_key, options.columns.values()))


def lay_out(names: Sequence[str], options: TableOptions) -> Columns:
    """Raises UserError without the file's name."""
    keys = [name_key(name) for name in names]
    free: dict[str, int] = {}
    for index, key in enumerate(keys):
        if key in free:
            first = free[key] + 1
            raise UserError(f"columns {first} and {index + 1} are both named {names[index]!r}; rename one of them")
        if key:
            free[key] = index

    def take(name: str, flag: str) -> int:
        if name_key(name) not in free:
            raise UserError(f"{flag} {name}: no such column among {', '.join(map(repr, names[:40]))}")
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
    series = next((key for key in _SERIES_NAMES if key in free), None)
    if series and "value" in free and "time" in roles:
        roles["series"] = free.pop(series)
    return Columns(roles, sorted([*free.values(), *(index for index, key in enumerate(keys) if not key)]))
