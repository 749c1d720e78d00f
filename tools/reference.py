"""The manual's reference tables, from the config types and the feature catalogue.

A page asks for a table with a pair of comments, `<!--generated:NAME-->` and `<!--end-->`. NAME is `catalogue`,
`connection`, or a top-level key of the config.
"""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from msgspec import NODEFAULT, Struct
from msgspec.structs import FieldInfo, fields

from monitord.config.api import ApiConfig
from monitord.config.detection import Detection, DetectionConfig, FeatureConfig
from monitord.config.root import Config
from monitord.durations import Duration, format_duration
from monitord.features import CATALOGUE, Feature, Ratio

PAGES = ("docs/configuration.md", "docs/features.md")
_REGION = re.compile(r"(<!--generated:(\w+)-->\n).*?(<!--end-->)", re.DOTALL)
_KEY_COLUMNS = ("key", "type", "default", "meaning")
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "text", Path: "path", Duration: "duration"}
_DEFAULTS_FROM = {DetectionConfig: Detection, FeatureConfig: Feature}  # the keys of an override all default to None
_LONGEST_DEFAULT = 40  # characters; a longer one is left to the description
_NO_REAL_BOUND = 1e7  # a bound this large only guards the arithmetic
_RATIO_KEYS = {
    "numerator": "Features to add up.",
    "denominator": "Features to add up.",
    "floor": "Keeps the ratio finite. Set it near the denominator's idle level.",
    "scale": "A constant factor.",
}

Row = Sequence[str]


def with_tables(page: str) -> str:
    return _REGION.sub(lambda found: f"{found[1]}\n{_table(found[2])}\n{found[3]}", page)


def _table(name: str) -> str:
    if name == "catalogue":
        columns = (
            "feature",
            "title",
            "transform",
            "`min_deviation`",
            "direction",
            "harm",
            "`limit`",
            "`critical_limit`",
        )
        return _markdown(columns, map(_feature_row, CATALOGUE.values()))
    if name == "connection":
        return _markdown(_KEY_COLUMNS, _section_rows(ApiConfig, ""))
    (field,) = [field for field in fields(Config) if field.name == name]
    return _markdown(_KEY_COLUMNS, _key_rows(Config, field, name))


def _markdown(columns: Row, rows: Iterable[Row]) -> str:
    return "".join(f"|{'|'.join(row)}|\n" for row in (columns, ["---"] * len(columns), *rows))


def _feature_row(feature: Feature) -> Row:
    transform = f"log(x+{feature.offset:g})" if feature.transform == "log" else feature.transform
    model = (transform, _number(feature.min_deviation), feature.direction) if feature.modelled else ("unscored", "", "")
    limits = ("" if limit is None else _number(limit) for limit in (feature.limit, feature.critical_limit))
    return f"`{feature.name}`", feature.title, *model, "" if feature.harm == "none" else feature.harm, *limits


def _number(value: float) -> str:
    """To three digits, with an exponent only if it is tiny."""
    return f"{float(f'{value:.3g}'):g}"


def _section_rows(section: type[Struct], prefix: str) -> Iterator[Row]:
    """Inherited keys are left to the table of the base class."""
    for field in fields(section):
        if field.name in inspect.get_annotations(section):
            yield from _key_rows(section, field, prefix + field.name)


def _key_rows(section: type[Struct], field: FieldInfo, path: str) -> Iterator[Row]:
    """One row for a key that has a description, and otherwise the rows of the section that it holds."""
    if description := _descriptions(section).get(field.name):
        kind = _type_name(field.type)
        if re.search(r"_files?$", field.name):
            kind = kind.replace("text", "secret")
        yield f"`{path}`", kind, _default(section, field), description
        if Ratio in get_args(field.type):
            yield from _section_rows(Ratio, f"{path}.")
        return
    kind = field.type
    while not (isinstance(kind, type) and issubclass(kind, Struct)):
        origin, arguments = get_origin(kind), get_args(kind)
        if not arguments:
            raise ValueError(f"{section.__name__}.{field.name} needs a docstring")
        path += {dict: ".NAME", tuple: "[]"}.get(origin, "")
        kind = arguments[origin is dict]
    yield from _section_rows(kind, f"{path}.")


def _descriptions(section: type) -> dict[str, str]:
    """The docstring under each field, which Python does not keep."""
    if section is Ratio:
        return _RATIO_KEYS
    (definition,) = ast.parse(inspect.getsource(section)).body
    return {
        field.target.id: " ".join(after.value.value.split())
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _type_name(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        low, high = arguments[1].ge, arguments[1].le
        bounded = low is not None and high is not None and high < _NO_REAL_BOUND
        return _type_name(arguments[0]) + (f", {low:g} to {high:g}" if bounded else "")
    if origin in (Union, UnionType):  # of `text | list`, the list: a single item needs no brackets
        return _type_name([option for option in arguments if option is not NoneType][-1])
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin is tuple:
        return f"{_type_name(arguments[0])} list"
    return "map" if origin is dict else _TYPE_NAMES.get(kind, "section")


def _default(section: type[Struct], field: FieldInfo) -> str:
    if field.required:
        return "required"
    defaults = {other.name: other.default for other in fields(_DEFAULTS_FROM.get(section, section))}
    value = defaults.get(field.name)
    if value in (None, NODEFAULT, (), "") or isinstance(value, Struct):
        return ""
    if _type_name(field.type) == "duration":
        text = format_duration(value)
    elif isinstance(value, tuple):
        text = ", ".join(value)
    else:
        text = (
            f"{value:g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
        )
    return f"`{text}`" if len(text) <= _LONGEST_DEFAULT else ""
