"""Results as tables and YAML, for the terminal and the reports alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml


class Listing(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align to the right

    def __str__(self) -> str:
        lines = [[printable(cell) for cell in line] for line in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        forms = [f"{'>' if index in self.numeric else '<'}{width}" for index, width in enumerate(widths)]
        return "\n".join(("  " + "  ".join(map(format, line, forms))).rstrip() for line in lines)


def printable(text: str) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def to_yaml(tree: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(tree), sort_keys=False, allow_unicode=True)


def to_json(tree: Mapping[str, Any]) -> str:
    """NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(tree)).decode()


def title_of(files: Sequence[Path]) -> str:
    return ", ".join(path.name or str(path) for path in files[:3]) + ", …" * (len(files) > 3) or "Prometheus history"
