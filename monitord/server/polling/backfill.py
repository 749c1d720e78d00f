"""Reads a stretch of history from a query API for the daemon."""

import asyncio
from collections.abc import AsyncGenerator

from msgspec import structs

from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import Duration
from monitord.sources.maintenance.history import without_maintenance
from monitord.sources.prometheus.answers import Grid
from monitord.sources.prometheus.source import Chunk, Source

FINE_INTERVALS = 360  # the end of a stretch of history is read interval by interval, the rest at `history_step`


def use_step(engine: Engine, config: Config, step: float) -> None:
    """With the step as its interval, the engine gives each sample the weight of the time that it stands for."""
    if engine.config.interval != step:
        engine.reconfigure(structs.replace(config, interval=Duration(step)))


async def read_chunks(source: Source, config: Config, start: float, end: float) -> AsyncGenerator[tuple[Chunk, float]]:
    """Chunks with their step, without planned work. Each is fetched while the one before it is being learnt."""
    interval = config.interval
    step = max(round(config.prometheus.history_step / interval), 1) * interval
    fine_from = max(start, (end - FINE_INTERVALS * interval) // step * step)
    grids = Grid.between(start, fine_from, step), Grid.between(fine_from, end, interval)
    chunks = (
        (chunk._replace(samples=without_maintenance(config, chunk.samples, grid.step)), grid.step)
        for grid in grids
        for chunk in source.history(grid)
    )
    ahead = asyncio.ensure_future(asyncio.to_thread(next, chunks, None))
    try:
        while fetched := await ahead:
            ahead = asyncio.ensure_future(asyncio.to_thread(next, chunks, None))
            yield fetched
    except (asyncio.CancelledError, GeneratorExit):  # at shutdown, which must not wait for a query
        ahead.cancel()
        source.client.close()
        raise
