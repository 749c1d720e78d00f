"""The one way from a YAML file and command-line flags to a `Config`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monitord.config.checks import contradictions
from monitord.config.document import ConfigError, Node, parse
from monitord.config.root import Config
from monitord.config.schema import Builder
from monitord.errors import UserError

MAX_BYTES = 4 * 1024**2


def load_config(path: Path | None, flags: Mapping[str, Any] | None = None) -> Config:
    """`flags` maps key paths such as `server.listen` to values that override the file; None means not given."""
    try:
        tree = parse(_read(Path(path))) if path else Node(None, None)
        for key_path, value in (flags or {}).items():
            if value is not None:
                tree = _override(tree, key_path.split("."), value)
        config: Config = Builder(Config, Path(path or "").parent).build(Config, tree)
        for keys, problem in contradictions(config):
            raise ConfigError(problem, _line_of(tree, keys), ".".join(keys))
    except ConfigError as error:
        raise UserError(f"{f'{path}:{error.line}' if error.line else 'command line'}: {error}") from None
    return config


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise UserError(f"{path}: a config file holds at most {MAX_BYTES >> 20} MiB")
    return content


def _override(node: Node, keys: Sequence[str], value: Any) -> Node:
    if not keys:
        return _flag_node(value)
    if node.value is not None and not isinstance(node.value, dict):
        return node  # the file is wrong here, and the builder will say so
    entries = node.value or {}
    return Node(entries | {keys[0]: _override(entries.get(keys[0], Node(None, None)), keys[1:], value)}, node.line)


def _flag_node(value: Any) -> Node:
    if isinstance(value, Mapping):
        return Node({key: _flag_node(item) for key, item in value.items()}, None)
    return Node([_flag_node(item) for item in value] if isinstance(value, list | tuple) else value, None)


def _line_of(node: Node, keys: Sequence[str]) -> int | None:
    return _line_of(node.value[keys[0]], keys[1:]) if keys and keys[0] in (node.value or {}) else node.line
