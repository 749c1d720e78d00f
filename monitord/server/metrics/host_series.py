"""The series that every host has, rendered from cached text.

Hosts are taken a page at a time: a new host rebuilds one page, and no single call keeps the event loop waiting.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.detect.arrays import Bools, Floats
from monitord.detect.engine import Engine
from monitord.detect.views import NOT_JUDGED, Status, rounded

_PAGE = 2048
_LOG_P, _LOG_EPSILON, _SCORE, _ANOMALOUS, _UP = _FAMILIES = (
    ("monitord_host_log_probability", "Natural log of p(x) for the latest sample; NaN while there is none."),
    ("monitord_host_log_epsilon", "The threshold: the score is past 1 exactly when log p(x) is below it."),
    ("monitord_host_anomaly_score", "Comparable across hosts; 1 is the threshold. NaN while the host is not judged."),
    ("monitord_host_anomalous", "1 while the host's alert is open, even if the host has gone silent."),
    ("monitord_host_up", "0 once the host counts as silent."),
)
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Labeller = Callable[[str], Mapping[str, str]]


def label_text(labels: Mapping[str, str]) -> str:
    r"""
    >>> print(label_text({"host": 'a"b', "group": "c"}))
    host="a\"b",group="c"
    """
    return ",".join([f'{name}="{value.translate(_ESCAPES)}"' for name, value in labels.items()])


def heading(name: str, summary: str) -> bytes:
    return f"# HELP {name} {summary}\n# TYPE {name} gauge\n".encode()


class _Page:
    def __init__(self, names: list[str], groups: list[str], labels: list[bytes]) -> None:
        self.names, self.groups, self.labels = names, groups, labels  # by slot; empty for a free one
        self.used = np.flatnonzero([bool(name) for name in names])
        self._templates = {name: self._template(name) for name, _ in (_LOG_P, _LOG_EPSILON, _SCORE)}
        self._flags: dict[str, tuple[bytes, bytes]] = {}

    def numbers(self, name: str, values: Floats) -> bytes:
        # A JSON encoder formats floats several times faster than `repr`, and writes NaN as null.
        text = msgspec.json.encode(values[self.used].tolist())[1:-1].replace(b"null", b"NaN")
        return self._templates[name] % tuple(text.split(b",")) if text else b""

    def flags(self, name: str, values: Bools) -> bytes:
        key = values.tobytes()
        if name not in self._flags or self._flags[name][0] != key:
            self._flags[name] = key, self._template(name, b"%d") % tuple(values[self.used].tolist())
        return self._flags[name][1]

    def _template(self, name: str, value: bytes = b"%b") -> bytes:
        lines = b"\n".join(filter(None, self.labels)).replace(b"%", b"%%")
        start, end = name.encode() + b"{", b"} " + value + b"\n"
        return start + lines.replace(b"\n", end + start) + end if lines else b""


class HostSeries:
    def __init__(self, labeller: Labeller) -> None:
        self._labeller = labeller
        self._pages: list[_Page] = []
        self._version = -1

    def relabel(self, slots: Iterable[int] | None = None) -> None:
        """Drops the cached labels of these hosts, or of all."""
        if slots is None:
            self._pages, self._version = [], -1
        for slot in slots or ():
            page, place = divmod(slot, _PAGE)
            if page < len(self._pages) and place < len(self._pages[page].names):
                self._pages[page].names[place], self._version = "", -1

    def labels(self, slot: int) -> bytes:
        """As of the last `render`."""
        return self._pages[slot // _PAGE].labels[slot % _PAGE]

    def render(self, engine: Engine) -> Iterator[bytes]:
        hosts = engine.hosts
        if self._version != hosts.version:
            self._pages = [self._page(engine, start) for start in range(0, len(hosts.names), _PAGE)]
            self._version = hosts.version
        stale = np.isin(hosts.status, NOT_JUDGED)
        levels = (np.where(stale, np.nan, level) for level in (hosts.log_p, hosts.log_epsilon, hosts.score))
        columns: tuple[NDArray[Any], ...] = (*rounded(*levels), hosts.alert, hosts.status != Status.SILENT)
        for family, values in zip(_FAMILIES, columns, strict=True):
            yield heading(*family)
            for number, page in enumerate(self._pages):
                write = page.flags if family in (_ANOMALOUS, _UP) else page.numbers
                yield write(family[0], values[number * _PAGE :][:_PAGE])

    def _page(self, engine: Engine, start: int) -> _Page:
        names, groups = engine.hosts.names[start : start + _PAGE], engine.hosts.groups[start : start + _PAGE]
        known: dict[tuple[str, str], bytes] = {}
        if start // _PAGE < len(self._pages):
            old = self._pages[start // _PAGE]
            if old.names == names and old.groups == groups:
                return old
            known = dict(zip(zip(old.names, old.groups, strict=True), old.labels, strict=True))
        labels = [known.get(key) or self._labels_of(*key) if key[0] else b"" for key in zip(names, groups, strict=True)]
        return _Page(names, groups, labels)

    def _labels_of(self, host: str, group: str) -> bytes:
        return label_text({"host": host, "group": group, **self._labeller(host)}).encode()
