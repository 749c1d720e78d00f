"""The API's JSON as arrays on a grid of times."""

import math
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord.samples import MAX_MAGNITUDE

Floats = NDArray[np.float64]
Labels = dict[str, str]

_MAX_CELLS = 4_000_000


class TooMuch(Exception):
    """The query is over a limit, the server's or ours, and a shorter one may not be."""

    def __init__(self, cause: str, slow: bool = False) -> None:
        super().__init__(cause)
        self.slow = slow  # it timed out, which may just as well be an outage


class Grid(NamedTuple):
    """Times that are multiples of `step`, so that neighbouring grids meet with neither a gap nor an overlap."""

    first: int  # steps since the Unix epoch
    steps: int
    step: float

    @classmethod
    def between(cls, start: float, end: float, step: float) -> "Grid":
        """From `start` up to, but without, `end`."""
        first, stop = (math.ceil((time - 1e-5) / step) for time in (start, end))
        return cls(first, max(stop - first, 0), step)

    @property
    def start(self) -> float:
        return self.first * self.step

    @property
    def last(self) -> float:
        return self.end - self.step

    @property
    def end(self) -> float:
        return (self.first + self.steps) * self.step

    @property
    def times(self) -> Floats:
        return np.arange(self.first, self.first + self.steps, dtype=np.float64) * self.step


class Matrix(NamedTuple):
    labels: list[Labels]  # [S]
    values: Floats  # [S, steps]; NaN where a point is absent or not a usable number
    partial: bool = False  # some of the store did not answer


class _Data(msgspec.Struct, rename="camel"):
    result_type: str = "vector"
    result: msgspec.Raw = msgspec.Raw(b"[]")


class Answer(msgspec.Struct, rename="camel"):
    status: str = ""
    given: _Data | None = msgspec.field(default=None, name="data")
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False

    @property
    def data(self) -> _Data:
        return self.given or _Data()

    @property
    def partial(self) -> bool:
        """Prometheus 3 also uses warnings for advice on an expression, which it marks as such."""
        return self.is_partial or any(not warning.startswith("PromQL ") for warning in self.warnings or ())


class _Series(msgspec.Struct, gc=False):
    metric: Labels
    value: msgspec.Raw = msgspec.Raw()  # [time, "number"], from an instant query
    values: msgspec.Raw = msgspec.Raw()  # a list of those, from a range


_SERIES = msgspec.json.Decoder(list[_Series] | None)
_NUMBERS = msgspec.json.Decoder(list[float], strict=False)


def to_matrix(answer: Answer, grid: Grid) -> Matrix:
    """Raises ValueError for a malformed answer."""
    series = _SERIES.decode(answer.data.result) or []
    if grid.steps > 1 and len(series) * grid.steps > _MAX_CELLS:
        raise TooMuch(f"it gives {len(series)} series")
    # All the points are parsed as one flat list: a Python object for each pair would cost several times more.
    texts = [bytes(one.values or one.value) for one in series]
    counts = np.array([(text.count(b",") + 1) // 2 for text in texts], np.intp)
    flat = b",".join(text for text, count in zip(texts, counts.tolist(), strict=True) if count)
    numbers = _NUMBERS.decode(b"[%b]" % flat.translate(None, b"[]+"))
    times, points = np.fromiter(numbers, np.float64, len(numbers)).reshape(counts.sum(), 2).T
    columns = np.rint((times - grid.start) / grid.step) if grid.steps > 1 else np.zeros(len(times))
    usable = (np.abs(points) <= MAX_MAGNITUDE) & (columns >= 0) & (columns < grid.steps)
    values = np.full((len(series), grid.steps), np.nan)
    values[np.repeat(np.arange(len(series)), counts)[usable], columns[usable].astype(np.intp)] = points[usable]
    return Matrix([one.metric for one in series], values, answer.partial)
