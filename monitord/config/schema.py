"""Builds typed sections from a document, led by their annotations, and says how to fix what does not fit."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from monitord.config.document import ConfigError, Node, child_path
from monitord.durations import Duration, parse_duration

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SEQUENCES = (tuple, list, frozenset, set)


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches  # only a mistake needs it, and the agent counts its memory

    return next(iter(get_close_matches(word[:100].lower(), list(choices), 1, cutoff)), None)


def key_paths(kind: Any, path: str = "") -> Iterator[str]:
    """Every key under a type, such as `groups.NAME.ephemeral` and `hosts.rules[].match`."""
    if _is_section(kind):
        for name, field in _fields(kind).items():
            yield child_path(path, name)
            yield from key_paths(field.type, child_path(path, name))
    elif get_origin(kind) is dict:
        yield from key_paths(get_args(kind)[1], f"{path}.NAME")
    else:
        for argument in get_args(kind):
            yield from key_paths(argument, f"{path}[]" if get_origin(kind) in _SEQUENCES else path)


class Builder:
    def __init__(self, root: type, folder: Path) -> None:
        self._root = root
        self._folder = folder

    def build(self, kind: Any, node: Node, path: str = "") -> Any:
        try:
            return self._build(kind, node, path)
        except (ValueError, msgspec.ValidationError) as error:
            raise ConfigError(str(error), node.line, path) from None

    def _build(self, kind: Any, node: Node, path: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is Annotated:
            return _within_limits(self._build(arguments[0], node, path), kind)
        if origin in (Union, UnionType):
            if node.value is None and NoneType in arguments:
                return None
            options = [option for option in arguments if option is not NoneType]
            shape = type(node.value) if isinstance(node.value, dict | list) else str
            return self._build(next((option for option in options if _shape(option) is shape), options[0]), node, path)
        if _is_section(kind):
            return self._section(kind, node, path)
        if origin is dict:
            entries = _entries(node).items()
            return {key: self.build(arguments[1], item, child_path(path, key)) for key, item in entries}
        if origin in _SEQUENCES:
            if isinstance(node.value, dict):
                raise ValueError("expected a list; start each item with a dash")
            items = node.value if isinstance(node.value, list) else [] if node.value is None else [node]
            return origin(self.build(arguments[0], item, f"{path}[{index}]") for index, item in enumerate(items))
        if node.value is None:
            raise ValueError("has no value; give one, or remove the key")
        if isinstance(node.value, dict | list):
            raise ValueError("expected a single value; check the indentation, or quote a value that starts with { or [")
        if kind is Path:
            return _path(str(node.value), self._folder if node.line else Path())
        return _scalar(kind, node.value)

    def _section(self, kind: type, node: Node, path: str) -> Any:
        fields, given = _fields(kind), {}
        for key, item in _entries(node).items():
            if key not in fields:
                raise ConfigError(f"unknown key; {self._advice(key, fields, path)}", item.line, child_path(path, key))
            # A heading whose lines are all commented out is as good as absent.
            if item.value is not None or _shape(fields[key].type) is str:
                given[fields[key].name] = self.build(fields[key].type, item, child_path(path, key))
        if missing := [key for key, field in fields.items() if field.required and field.name not in given]:
            raise ValueError(f"needs {' and '.join(missing)}")
        return kind(**given)

    def _advice(self, key: str, known: Iterable[str], path: str) -> str:
        if near := closest(key, known, 0.8):
            return f"did you mean {near}?"
        if homes := [home for home in key_paths(self._root) if f".{home}".endswith(f".{key}")]:
            section = path.partition(".")[0]
            home = min(homes, key=lambda home: (not home.startswith(section), home.count(".")))
            return f"it belongs {f'at {home}' if '.' in home else 'at the top level'}; check the indentation"
        if near := closest(key, known):
            return f"did you mean {near}?"
        return f"the keys here are {', '.join(known)}"


@cache
def _fields(kind: Any) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type(msgspec.Struct))


def _shape(kind: Any) -> type:
    """How a type is written in YAML: as a dict, a list or a str."""
    origin = get_origin(kind)
    if origin is Annotated:
        return _shape(get_args(kind)[0])
    return dict if _is_section(kind) or origin is dict else list if origin in _SEQUENCES else str


def _entries(node: Node) -> dict[str, Node]:
    if node.value is None or isinstance(node.value, dict):
        return node.value or {}
    if isinstance(node.value, list):
        raise ValueError("expected `key: value` lines, not a list; remove the dashes")
    raise ValueError("expected `key: value` lines, with a space after each colon, not a single value")


def _within_limits(value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        limit = re.sub(r"^Expected `\w+` ", "", str(error))
        raise ValueError(
            f"must be {limit}, not {value:g}" if isinstance(value, int | float) else f"must be {limit}"
        ) from None


def _path(text: str, folder: Path) -> Path:
    if not text or not text.isprintable():
        raise ValueError("expected the path of a file or folder")
    return (Path.home() / text[2:] if text.startswith("~/") else folder / text).absolute()


def _scalar(kind: Any, value: Any) -> Any:
    if kind is Duration and isinstance(value, int | float):  # a flag that its command has already parsed
        return Duration(value)
    text = str(value)
    if kind is str:
        return text
    if len(text) > 4096:
        raise ValueError(f"a value of {len(text):,} characters is too long")
    if kind is Duration:
        return parse_duration(text)
    if kind in (int, float):
        return _number(kind, text)
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"expected true or false, not {text!r}")
        return _BOOLEANS[text.lower()]
    if get_origin(kind) is Literal:
        choices = {str(choice): choice for choice in get_args(kind)}
        if text not in choices:
            near = closest(text, choices)
            raise ValueError(f"{text!r} is not one of {', '.join(choices)}{f'; did you mean {near}?' if near else ''}")
        return choices[text]
    return kind(text)


def _number(kind: type, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"expected a finite number with no unit, such as 20, 0.05 or 1e-6, not {text!r}")
    if kind is int and not number.is_integer():
        raise ValueError(f"expected a whole number, not {text!r}")
    return int(number) if kind is int else number
