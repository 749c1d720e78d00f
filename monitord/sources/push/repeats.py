"""Tells new samples from those sent before, and notices two agents under one name.

A host's streams are immutable, so a request can be judged whole before any of it is kept, and a snapshot can read
them while more requests come in.
"""

from array import array
from bisect import bisect_right
from zlib import crc32

from msgspec import Struct

from monitord.sources.push.decoding import MAX_AGENT_ID
from monitord.sources.refusals import Refusal
from monitord.wire import Report, Sample

_MOST_AGENTS = 8
_MOST_RUNS = 32
_RECENT_SAMPLES = 16
_SEQ_LIMIT = 2**63 - 1


class Stream(Struct, frozen=True, gc=False, array_like=True):
    """What one run of an agent has delivered."""

    agent_id: str | None
    heard_at: float
    runs: tuple[int, ...] = ()  # of `seq`: start, stop, start, stop, ... as in `range`
    digests: bytes = b""  # of the latest samples that had no `seq`, or no `agent_id` to give it meaning
    stopped: bool = False


Streams = tuple[Stream, ...]  # the one heard last comes first


def sift(streams: Streams, report: Report, now: float) -> tuple[Streams, list[Sample]]:
    """The host's streams after this report, and the samples that are new."""
    agent_id = report.agent_id
    if streams and streams[0].agent_id == agent_id:
        stream, others = streams[0], streams[1:]
    else:
        if agent_id and len(agent_id) > MAX_AGENT_ID:
            raise Refusal("bad_name", f"agent_id takes at most {MAX_AGENT_ID} characters")
        stream = next((known for known in streams if known.agent_id == agent_id), Stream(agent_id, now))
        others = tuple(known for known in streams if known is not stream and not known.stopped)[: _MOST_AGENTS - 1]
    runs, digests = stream.runs, stream.digests
    fresh, unnumbered = [], []
    for sample in report.samples:
        seq = sample.seq
        if seq is None or agent_id is None:
            unnumbered.append(sample)
        elif not 0 <= seq < _SEQ_LIMIT:
            raise Refusal("bad_value", f"seq must be from 0 to {_SEQ_LIMIT - 1}")
        elif runs and seq == runs[-1]:
            runs = (*runs[:-1], seq + 1)
            fresh.append(sample)
        elif (place := bisect_right(runs, seq)) % 2 == 0:
            runs = _with(runs, place, seq)
            fresh.append(sample)
    if unnumbered:
        digests = _sift_by_content(digests, unnumbered, fresh)
    return (Stream(agent_id, now, runs, digests, report.stopping), *others), fresh


def is_clone(streams: Streams, report: Report, lately: float) -> bool:
    """Whether agents take turns under this name. One that merely restarts never comes back under its old id."""
    if report.agent_id is None or report.stopping or streams[0].agent_id in (None, report.agent_id):
        return False
    crowded = len(streams) == _MOST_AGENTS and streams[-1].heard_at >= lately
    return crowded or any(stream.agent_id == report.agent_id for stream in streams)


def _with(runs: tuple[int, ...], place: int, seq: int) -> tuple[int, ...]:
    before, after = runs[:place], runs[place:]
    before = before[:-1] if before[-1:] == (seq,) else (*before, seq)
    after = after[1:] if after[:1] == (seq + 1,) else (seq + 1, *after)
    runs = before + after
    return runs if len(runs) <= 2 * _MOST_RUNS else runs[:1] + runs[3:]  # gives up on the oldest gap


def _sift_by_content(digests: bytes, samples: list[Sample], fresh: list[Sample]) -> bytes:
    """The time alone would not do: the host's clock may step back. Hashes of numbers are the same in every run."""
    recent = array("q", digests)
    seen = set(recent)
    for sample in samples:
        digest = hash((sample.timestamp, crc32("\n".join(sample.features).encode()), *sample.features.values()))
        if digest not in seen:
            seen.add(digest)
            recent.append(digest)
            fresh.append(sample)
    return recent[-len(samples) - _RECENT_SAMPLES :].tobytes()
