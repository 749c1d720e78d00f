"""The one way from a YAML file and command-line flags to a `Config`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import yaml

from monitord.config.root import Config
from monitord.durations import Duration, parse_duration
from monitord.errors import UserError


def load_config(path: Path | None, flags: Mapping[str, Any] | None = None) -> Config:
    """`flags` maps key paths such as `server.listen` to values that override the file; None means not given."""
    tree = (yaml.safe_load(path.read_bytes()) if path else None) or {}
    for key_path, value in (flags or {}).items():
        if value is not None:
            *parents, key = key_path.split(".")
            node = tree
            for parent in parents:
                node = node.setdefault(parent, {})
            node[key] = value
    try:
        return msgspec.convert(tree, Config, dec_hook=_convert)
    except msgspec.ValidationError as error:
        raise UserError(f"{path or 'command line'}: {error}") from error


def _convert(kind: type, value: Any) -> Any:
    if kind is Duration:
        return Duration(value) if isinstance(value, float) else parse_duration(str(value))
    return kind(value)
