"""Numbers as spreadsheets and Grafana write them: decimal commas, thousands separators and units."""

from collections.abc import Sequence
from typing import NamedTuple

from monitord.errors import UserError
from monitord.sources.files.database import Database, literal
from monitord.sources.files.options import TableOptions
from monitord.sources.files.sheet import Sheet

MISSING = (
    "",
    "-",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "null",
    "none",
    "undefined",
    "no data",
    "\\n",
    "[n/a]",
    "[not supported]",
)
VALUE_WORDS = frozenset([*MISSING, "true", "false", "inf", "+inf", "-inf", "infinity"])
MISSING_SQL = f"({', '.join(map(literal, MISSING))})"
_TYPOGRAPHIC = "\u00a0\u202f\t\u2212"  # no-break spaces, a tab and the typographic minus
# A comma, or a point, that cannot be a thousands separator; or the other mark where it can only be one.
_DECIMAL = (
    r"^[-+]?((0?|\d{4,})<D>\d|\d+<D>(\d{1,2}|\d{4,})([^.,\d]|$)"
    r"|[\d ]+(<T>| )\d{3}<D>\d|\d{1,3}(<T>\d{3}){2}([^.,\d]|$))"
)
_COMMA = r"^[-+]?[\d. ]*,\d"


class Words(NamedTuple):
    """A column that is not all numbers, with what to say of it unless it tells devices apart."""

    example: str = ""
    error: str = ""  # if the words are among numbers


def _units() -> dict[str, tuple[float, str]]:
    """Each unit's size in its base unit, and what it measures."""
    sizes = {"": 1.0, "k": 1e3} | {prefix: 1e3**power for power, prefix in enumerate("KMGTP", 1)}
    sizes |= {f"{prefix}i": 1024.0**power for power, prefix in enumerate("KMGTP", 1)}
    units = {"%": (0.01, "share"), "°C": (1.0, "heat")}
    for prefix, size in sizes.items():
        for base, share in (("B", 1), ("b", 1 / 8), ("bit", 1 / 8)):
            units |= {prefix + base: (size * share, "bytes")}
            units |= {prefix + base + per: (size * share, "bytes per second") for per in ("/s", "ps")}
        units |= {prefix + base: (size, base) for base in ("W", "Hz", "V")}
    times = {"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0}
    times |= {"hour": 3600.0, "day": 86_400.0, "week": 604_800.0, "year": 31_536_000.0}
    units |= {name: (size, "time") for name, size in times.items()}
    units |= {name + "s": (size, "time") for name, size in times.items() if size >= 60}
    for prefix, size in {"": 1.0, "K": 1e3, "k": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}.items():
        units[prefix] = (size, "count")
        rates = ("ops/s", "io/s", "req/s", "p/s", "c/s", "rd/s", "wr/s")
        units |= {prefix + rate: (size, "rate") for rate in rates}
    return units


def read_numbers(
    database: Database, sheet: Sheet, columns: Sequence[int], options: TableOptions
) -> tuple[dict[int, str], dict[int, Words]]:
    """An SQL expression over the table `cells` for each of `columns` that holds numbers; and the other columns."""
    plain = {column: f"TRY_CAST(c{column} AS DOUBLE)" for column in columns}
    texts = [column for column in columns if column not in sheet.numeric]
    database.run(f"""CREATE OR REPLACE MACRO tidy(cell) AS trim(translate(cell, '{_TYPOGRAPHIC}', '   -'), ' "')""")
    counts = (f"bool_or({plain[column]} IS NULL AND c{column} <> '')" for column in texts)
    failures = database.first(f"SELECT {', '.join(counts)} FROM cells WHERE NOT blank") if texts else ()
    odd = [column for column, count in zip(texts, failures, strict=True) if count]
    decimal = options.decimal or _decimal_mark(database, sheet, odd, texts)
    _define_parsers(database, decimal)
    expressions, words = dict(plain), {}
    for column in texts if decimal == "," else odd:
        cell = f"c{column}"
        database.run(f"ALTER TABLE cells ADD COLUMN n{column} DOUBLE")
        database.run(f"UPDATE cells SET n{column} = to_number({cell}) WHERE NOT blank")
        expressions[column] = f"n{column}"
        unread = f"NOT blank AND n{column} IS NULL AND lower(tidy({cell})) NOT IN {MISSING_SQL}"
        if not (stray := database.first(f"SELECT rowid, trim({cell}) FROM cells WHERE {unread}")):
            _refuse_mixed_units(database, sheet, column)
            continue
        del expressions[column]
        if database.first(f"SELECT 1 FROM cells WHERE n{column} IS NOT NULL"):
            fix = "correct or empty the cell, or leave the column out with --ignore-column"
            words[column] = Words(error=f"{sheet.where(stray[0], column)}: {stray[1][:60]!r} is not a number; {fix}")
        else:
            words[column] = Words(example=stray[1][:40])
    return expressions, words


def _decimal_mark(database: Database, sheet: Sheet, odd: Sequence[int], columns: Sequence[int]) -> str:
    """One mark holds for the whole file, so any cell that leaves no doubt settles `1,234` everywhere."""
    for column in odd:
        if example := database.first(
            f"SELECT rowid, c{column} FROM cells WHERE NOT blank AND regexp_matches(tidy(c{column}), '{_COMMA}')"
        ):
            break
    else:
        return "."
    stacked = f"SELECT tidy(unnest([{', '.join(f'c{c}' for c in columns)}])) AS cell FROM cells WHERE NOT blank"
    verdicts = " ".join(
        f"WHEN regexp_matches(cell, '{_DECIMAL}') THEN '{mark}'".replace("<D>", f"[{mark}]").replace("<T>", other)
        for mark, other in ((".", ","), (",", r"\."))
    )
    votes = f"SELECT CASE {verdicts} END AS mark FROM ({stacked})"
    if mark := database.value(f"SELECT mode(mark) FROM (FROM ({votes}) WHERE mark IS NOT NULL LIMIT 1000)"):
        return str(mark)
    raise UserError(
        f"{sheet.where(example[0], column)}: the comma in {example[1]!r} may mark decimals or thousands; "
        "say which is the decimal mark with --decimal , or --decimal ."
    )


def _define_parsers(database: Database, decimal: str) -> None:
    thousands = "." if decimal == "," else ","
    numeral = rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{thousands}'' ]\d{{3}})+|\d*)(?:[{decimal}]\d+)?(?:[eE][-+]?\d+)?"
    units = ", ".join(f"{literal(name)}: ({size!r}::DOUBLE, '{kind}')" for name, (size, kind) in _units().items())
    database.run(rf"""
        CREATE OR REPLACE MACRO unit_of(cell) AS
            MAP {{{units}}}[replace(regexp_replace(tidy(cell), '^{numeral}', ''), ' ', '')];
        CREATE OR REPLACE MACRO plain_number(cell) AS
            CASE WHEN NOT contains(cell, '{thousands}') THEN TRY_CAST(replace(cell, ',', '.') AS DOUBLE) END;
        CREATE OR REPLACE MACRO to_number(cell) AS coalesce(
            plain_number(cell),
            TRY_CAST(translate(regexp_extract(tidy(cell), '^{numeral}'), '{decimal}{thousands}'' ', '.') AS DOUBLE)
                * unit_of(cell)[1],
            CASE lower(tidy(cell)) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END
        )
    """)


def _refuse_mixed_units(database: Database, sheet: Sheet, column: int) -> None:
    """`12 ms` among bare numbers would silently be a thousandth of its neighbours."""
    cell = f"c{column}"
    kinds = database.rows(f"""
        SELECT min(rowid), arg_min({cell}, rowid) FROM cells WHERE n{column} <> 0 AND isfinite(n{column})
        GROUP BY CASE WHEN plain_number({cell}) IS NULL THEN coalesce(unit_of({cell})[2], 'count') ELSE 'count' END
        ORDER BY count(*) DESC, 1
    """)
    if len(kinds) > 1:
        (_, usual), (row, other) = kinds[:2]
        raise UserError(f"{sheet.where(row, column)}: {other!r} is not in the same kind of unit as {usual!r}")
