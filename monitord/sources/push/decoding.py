"""From a request's body to checked values. Nothing here depends on what the daemon has seen before."""

import re
import struct
from operator import le
from weakref import WeakValueDictionary

import msgspec

from monitord.durations import DAY, MINUTE, format_duration
from monitord.features import CATALOGUE
from monitord.sources.refusals import Refusal, quoted
from monitord.wire import MAX_FEATURE_NAME, MAX_MAGNITUDE, RESERVED_NAMES, Report, Sample

MAX_BODY = 8 * 1024**2
MAX_SAMPLES = 50_000  # in one request, which the event loop handles in one go
MAX_AGENT_ID = 128
MAX_AGE = 30 * DAY
MAX_LEAD = MINUTE  # how far a timestamp may lie after `sent_at`

_LARGEST_SHARE, _LARGEST_BUILT_IN = 100.0, 1e15
_decoder = msgspec.json.Decoder(Report | list[Report])


def decode(body: bytes | bytearray) -> list[Report]:
    try:
        decoded: Report | list[Report] = _decoder.decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if re.search(r"out of range|features\[", str(error)) or re.search(rb'":\s*-?(NaN|Infinity)\b', body):
            raise Refusal("bad_value", f"values must be finite numbers; leave out a missing one ({error})") from None
        raise Refusal("malformed", f"the body is not a JSON report or a list of them: {error}") from None
    except RecursionError:
        raise Refusal("malformed", "the JSON is nested too deeply") from None
    if isinstance(decoded, Report):
        if len(decoded.samples) <= MAX_SAMPLES:
            return [decoded]
    elif sum(len(report.samples) or 1 for report in decoded) <= MAX_SAMPLES:
        return decoded
    raise Refusal("too_large", f"a request takes at most {MAX_SAMPLES} samples")


class SeriesList:
    """One sequence of series, which is checked once for all the samples that have it."""

    __slots__ = ("__weakref__", "_limits", "_pack", "names", "series")

    def __init__(self, names: tuple[str, ...]) -> None:
        for name in names:
            if not (name.strip() and name.isprintable() and len(name) <= MAX_FEATURE_NAME):
                problem = f"must be one line of at most {MAX_FEATURE_NAME} characters"
                raise Refusal("bad_name", f"the feature name {quoted(name)} {problem}")
            if name.lower() in RESERVED_NAMES:
                raise Refusal("bad_name", f"the name {name!r} is reserved, and cannot be a feature's")
        self.names, self.series = names, frozenset(names)
        self._limits = tuple(map(_limit, names))
        self._pack = struct.Struct(f"{len(names) + 1}d").pack

    def pack(self, time: float, sample: Sample) -> bytes:
        """The time and the values, as doubles."""
        values = sample.features.values()
        if not all(map(le, map(abs, values), self._limits)):
            name, value = next(item for item in sample.features.items() if not abs(item[1]) <= _limit(item[0]))
            raise Refusal("bad_value", f"{quoted(name)} is {value:g}, which is absurd; the limit is ±{_limit(name):g}")
        return self._pack(time, *values)


_in_use: WeakValueDictionary[tuple[str, ...], SeriesList] = WeakValueDictionary()


def series_list_of(names: tuple[str, ...]) -> SeriesList:
    return _in_use.get(names) or _in_use.setdefault(names, SeriesList(names))


def age_of(sample: Sample, report: Report) -> float:
    age = report.sent_at - sample.timestamp
    if not -MAX_LEAD <= age <= MAX_AGE:
        raise Refusal(
            "bad_time",
            f"timestamp {sample.timestamp:.13g} must lie in the {format_duration(MAX_AGE)} before "
            f"sent_at {report.sent_at:.13g}; both are Unix seconds",
        )
    return age if age > 0 else 0.0


def _limit(series: str) -> float:
    name = series.partition("{")[0]
    if name not in CATALOGUE or CATALOGUE[name].ratio:
        return MAX_MAGNITUDE
    return _LARGEST_SHARE if CATALOGUE[name].unit == "ratio" else _LARGEST_BUILT_IN
