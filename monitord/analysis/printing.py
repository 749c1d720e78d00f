"""Results as tables and YAML, for the terminal and the reports alike."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

import msgspec
import yaml

from monitord.tables import table


class Listing(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align to the right

    def __str__(self) -> str:
        heads = [">" * (index in self.numeric) + head for index, head in enumerate(self.header)]
        return indent(table(heads, self.rows), "  ")


def to_yaml(tree: Mapping[str, Any]) -> str:
    return yaml.safe_dump(dict(tree), sort_keys=False, allow_unicode=True)


def to_json(tree: Mapping[str, Any]) -> str:
    """NaN becomes null."""
    return msgspec.json.format(msgspec.json.encode(tree)).decode()


def title_of(files: Sequence[Path]) -> str:
    return ", ".join(path.name or str(path) for path in files[:3]) + ", …" * (len(files) > 3) or "Prometheus history"
