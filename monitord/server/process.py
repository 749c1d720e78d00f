"""The daemon's process: start-up, signals, systemd, and the chores that run on a timer."""

import asyncio
import contextlib
import gc
import logging
import signal
import sys
import time
from collections.abc import Callable, Sequence

import uvloop

from monitord import __version__, systemd
from monitord.config.root import Config
from monitord.detect.engine import Engine
from monitord.durations import format_duration
from monitord.errors import UserError
from monitord.server.daemon import Daemon
from monitord.server.extension import ExtensionFactory
from monitord.server.intervals import IntervalLoop
from monitord.server.notifications.notifier import Notifier
from monitord.server.operations import Operations
from monitord.server.polling.poller import Poller
from monitord.server.polling.suspects import PolledSuspects

log = logging.getLogger(__name__)

_SAVED_BYTES_PER_SECOND = 100_000  # the most that early snapshots may write, on average


def serve(load: Callable[[], Config], extra_extensions: Sequence[ExtensionFactory] = ()) -> int:
    """Runs until SIGTERM or SIGINT, and returns the exit code. `load` is called again at each SIGHUP."""
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    sys.setswitchinterval(0.0005)  # how long the engine's thread may keep a request waiting, at each system call
    return uvloop.run(_serve(load, extra_extensions))


async def _serve(load: Callable[[], Config], extra_extensions: Sequence[ExtensionFactory]) -> int:
    loop, stop, hangup = asyncio.get_running_loop(), asyncio.Event(), asyncio.Event()
    for number, event in ((signal.SIGTERM, stop), (signal.SIGINT, stop), (signal.SIGHUP, hangup)):
        loop.add_signal_handler(number, event.set)
    daemon = Daemon(load())
    Engine.compile()
    intervals = IntervalLoop(daemon)
    await daemon.start([Operations, Poller, PolledSuspects, Notifier, *extra_extensions], intervals.is_healthy)
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)  # little here makes cycles, and a collection stops both threads
    every = format_duration(daemon.config.interval)
    log.info(
        "monitord %s on %s/, scoring every %s; state in %s", __version__, daemon.local_url, every, daemon.state_dir
    )
    systemd.ready()

    jobs = [_work(daemon, intervals), _reload(daemon, load, hangup), _save(daemon, intervals.scored)]
    tasks = [asyncio.create_task(job) for job in jobs]
    for task in tasks:
        task.add_done_callback(lambda task: None if task.cancelled() or not task.exception() else stop.set())
    await stop.wait()
    systemd.stopping()
    for task in tasks:
        task.cancel()
    for result in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(result, Exception):
            raise result  # with no snapshot, since the state may be half changed
    return 0 if await daemon.stop() else 1


async def _work(daemon: Daemon, intervals: IntervalLoop) -> None:
    await intervals.warm_up()
    await asyncio.gather(intervals.run(), *(extension.run() for extension in daemon.scorer.extensions))


async def _reload(daemon: Daemon, load: Callable[[], Config], hangup: asyncio.Event) -> None:
    while await hangup.wait():
        hangup.clear()
        systemd.reloading()
        try:
            await daemon.reload(await asyncio.to_thread(load))
        except Exception as error:  # no file may end the service
            daemon.health.reloaded = False
            log.error("reload refused, so the old settings stay: %s", error, exc_info=not isinstance(error, UserError))
        else:
            daemon.health.reloaded = True
            log.info("reloaded")
        systemd.ready()


async def _save(daemon: Daemon, scored: asyncio.Event) -> None:
    started = last = time.monotonic()
    while True:
        period = daemon.config.server.snapshot_interval
        scored.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(max(period / 2, 0.01), 1)):
                await scored.wait()
        interval = daemon.config.interval
        left = last + _snapshot_gap(period, interval, last - started, daemon.health.saved_bytes) - time.monotonic()
        # Just after the last interval before it is due, so that it is written before the next one changes the state.
        if left <= (interval if scored.is_set() else 0):
            last = time.monotonic()
            await daemon.save()


def _snapshot_gap(period: float, interval: float, uptime: float, size: int) -> float:
    """`period`, but after a start a small state is saved sooner, at gaps that double.

    >>> [_snapshot_gap(300, 10, uptime, 50_000) for uptime in (0, 40, 86_400)], _snapshot_gap(300, 10, 0, 10**9)
    ([10, 40, 300], 300)
    """
    return min(period, max(interval, uptime, size / _SAVED_BYTES_PER_SECOND))
