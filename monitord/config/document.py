"""YAML as a tree of text with line numbers.

Scalars stay text here, and the schema later says what each means. So a group may be called `no` or `007`, and `1e-6`
is a number, none of which YAML's own guessing allows.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

MAX_DEPTH = 32
MAX_VALUES = 200_000  # with every alias expanded
_NULLS = ("", "~", "null", "Null", "NULL")
_PARSER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader


class Node(NamedTuple):
    value: Any  # None, text, a list of nodes or a dict of them; from a flag, any object
    line: int | None  # None for what came from a flag
    size: int = 1


class ConfigError(Exception):
    def __init__(self, problem: str, line: int | None, path: str = "") -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.line = line


def parse(content: bytes) -> Node:
    try:
        events = yaml.parse(content, _PARSER)
        composer = _Composer(events)
        starts = (event for event in events if isinstance(event, yaml.NodeEvent))
        documents = (node for event in starts if (node := composer.node(event, "", 0)).value is not None)
        first, second = next(documents, Node(None, 1)), next(documents, None)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, content) from None
    except yaml.reader.ReaderError as error:
        line = content[: error.position].count(b"\n") + 1
        raise ConfigError(f"unreadable text ({error.reason}); save the file as UTF-8", line) from None
    if second:
        raise ConfigError("a second YAML document starts here; remove the --- above it", second.line)
    return first


def child_path(path: str, key: str) -> str:
    shown = key if key.isprintable() and 0 < len(key) <= 200 else repr(key[:200])
    return f"{path}.{shown}" if path else shown


def _syntax_error(error: yaml.MarkedYAMLError, content: bytes) -> ConfigError:
    # The line is never quoted: the file given by mistake may be a secret.
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    lines = content.splitlines()
    text = b"".join(lines[line - 1 : line])
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        return ConfigError("a tab in the indentation; YAML indents with spaces", line)
    if "\xa0".encode() in b"".join(lines[max(0, line - 2) : line]):
        return ConfigError("a no-break space here or a line above, as web pages leave; type a plain space", line)
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    hint = "check the indentation, and quote a value that starts with * or { or contains ': '"
    return ConfigError(f"not valid YAML: {error.problem}{context}; {hint}", line)


class _Composer:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def node(self, event: Any, path: str, depth: int) -> Node:
        line, before = event.start_mark.line + 1, self._values
        if depth > MAX_DEPTH:
            raise ConfigError(f"nested more than {MAX_DEPTH} levels deep", line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                problem = f"*{event.anchor} names no earlier anchor; quote a pattern that starts with *"
                raise ConfigError(problem, line, path)
            self._count(self._anchors[event.anchor].size, line)
            return self._anchors[event.anchor]
        if event.tag and not event.tag.endswith((":str", ":int", ":float", ":bool", ":map", ":seq")):
            raise ConfigError("YAML tags are not supported; quote a value that starts with !", line, path)
        self._count(1, line)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(self._members())]
        else:
            value = self._mapping(path, depth + 1)
        node = Node(value, line, self._values - before)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, path: str, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for event in self._members():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                raise ConfigError("a key must be plain text; quote a value that starts with { or [", line, path)
            key, where = event.value, child_path(path, event.value)
            if key in entries:
                raise ConfigError(f"already given on line {entries[key].line}; merge the two", line, where)
            entries[key] = self.node(next(self._events), where, depth)._replace(line=line)
        if merge := entries.pop("<<", None):
            for source in merge.value if isinstance(merge.value, list) else [merge]:
                if not isinstance(source.value, dict):
                    raise ConfigError("<< merges sections, as in `<<: *defaults`", merge.line, path)
                entries.update((key, node) for key, node in source.value.items() if key not in entries)
        return entries

    def _count(self, values: int, line: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise ConfigError(f"more than {MAX_VALUES:,} values, counting what aliases repeat", line)
