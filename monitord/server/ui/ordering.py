"""The orders in which hosts are listed, and pages of them. All on the engine's thread."""

import re
import zlib
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from monitord.detect.arrays import Ints
from monitord.detect.engine import Engine
from monitord.server.ui.fleet import severity

Sort = Literal["worst", "name"]

_MOST_KEPT = 4_000_000  # slots, over all remembered orders
_MOST_ORDERS = 1000
_NUMBER = re.compile(r"[0-9]+")


class Page(NamedTuple):
    """`previous` and `next` are places in the order, where there is such a page."""

    slots: Ints
    order: str  # the name under which the order is remembered
    first: int  # how many of the chosen hosts come before it
    previous: int | None
    next: int | None


def in_order(engine: Engine, slots: Ints, sort: Sort) -> Ints:
    """By name, web-2 comes before web-10."""
    if sort == "worst":
        return slots[np.argsort(-severity(engine)[slots], kind="stable")]
    return slots[np.argsort(_name_ranks(tuple(engine.hosts.names))[slots])]


@lru_cache(maxsize=1)
def _name_ranks(names: tuple[str, ...]) -> Ints:
    keys = [_NUMBER.sub(lambda number: number[0].zfill(12), name) for name in names]
    return np.argsort(sorted(range(len(keys)), key=keys.__getitem__))


class Orders:
    """Scores move and hosts come and go between two clicks, so later pages keep the order that the first one had."""

    def __init__(self) -> None:
        self._kept: dict[str, Ints] = {}  # the one used longest ago first

    def page(self, engine: Engine, chosen: Ints, sort: Sort, order: str, start: int, size: int) -> Page:
        """Takes a new order if `order` is not remembered."""
        if order not in self._kept:
            slots: Ints = in_order(engine, np.flatnonzero(engine.hosts.status), sort).astype(np.int32)
            order = f"{zlib.crc32(slots.data):x}"
            self._kept[order] = slots
        slots = self._kept[order] = self._kept.pop(order)
        while len(self._kept) > min(max(_MOST_KEPT // (len(slots) + 1), 1), _MOST_ORDERS):
            del self._kept[next(iter(self._kept))]
        places = np.flatnonzero(np.isin(slots, chosen))
        first = int(np.searchsorted(places, start))
        previous = (int(places[first - size]) if first > size else 0) if first else None
        following = int(places[first + size]) if first + size < len(places) else None
        return Page(slots[places[first : first + size]].astype(np.intp), order, first, previous, following)
