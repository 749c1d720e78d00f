"""Samples from Prometheus, Thanos, Mimir or VictoriaMetrics."""

import logging
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from monitord.config.root import Config
from monitord.durations import MINUTE, format_duration
from monitord.errors import UserError
from monitord.samples import Samples
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.source import Source

log = logging.getLogger(__name__)

_FEW_STEPS, _ENOUGH_STEPS = 300, 5000


def default_step(config: Config, seconds: float, until: float = 0) -> float:
    """For a span that ended `until` ago. A young store, which would give a handful of points, gets finer steps."""
    end, step = time.time() - until, _step_for(config, seconds)
    if step == config.interval:
        return step
    source = Source(config)
    with closing(source.client):
        # One moment nearly always settles it, and a search through weeks of a large store takes seconds.
        if seconds > _FEW_STEPS * step and source.times_with_data(Grid(int(end // step) - _FEW_STEPS, 1, step)):
            return step
        held = end - source.first_data(end - seconds, end)
    return _step_for(config, held) if held / step < _FEW_STEPS else step


def _step_for(config: Config, seconds: float) -> float:
    """The daemon's interval for a short span, a minute for a few days, and `history_step` for more."""
    coarsest = max(config.prometheus.history_step, config.interval)
    steps = (step for step in (config.interval, MINUTE) if config.interval <= step <= coarsest)
    return next((step for step in steps if seconds / step <= _ENOUGH_STEPS), coarsest)


def read_history(config: Config, start: float, end: float, step: float) -> Generator[Samples]:
    """Chunks in order of time, at the multiples of `step` from `start` to before `end`.

    Each is fetched while the caller works on the one before it.
    """
    source, found = Source(config, config.prometheus.incident_query), False
    left_out: dict[str, str] = {}
    partial, begin = 0.0, start
    chunks = source.history(Grid.between(start, end, step))
    with ThreadPoolExecutor(1) as pool, closing(source.client):
        ahead = pool.submit(next, chunks, None)
        while chunk := ahead.result():
            ahead = pool.submit(next, chunks, None)
            if chunk.problems:
                raise UserError("\n".join(dict.fromkeys(chunk.problems.values())))
            if chunk.partial and not config.prometheus.allow_partial:
                raise UserError(
                    f"{source.client.url} keeps giving partial answers, so hosts may be missing; try again when all "
                    "of its stores answer, or set prometheus.allow_partial: true to take what there is"
                )
            partial, begin = partial + chunk.partial * (min(chunk.end, end) - begin), chunk.end
            left_out |= chunk.left_out
            if len(chunk.samples.times):
                found = True
                yield chunk.samples
    if not found:
        raise UserError(
            "\n".join(left_out.values()) or f"{source.client.url} has no data in that time for {source.sought}"
        )
    for problem in left_out.values():
        log.warning("%s", problem)
    if partial:
        log.warning(
            "the answers for %s of the history were partial; hosts may be missing", format_duration(round(partial))
        )
    source.warn_of_unanswered()
