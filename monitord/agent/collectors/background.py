"""Calls that may never return, kept off the sampling thread.

The workers are kept: starting a thread costs more than these calls do, and fails on a host that is out of process ids.
`concurrent.futures` will not do, since it waits at exit for a worker that hangs.
"""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread

LONGEST_WAIT = 0.05  # seconds; these calls take a millisecond or so

_Tasks = SimpleQueue[tuple[Callable[[], None], Event]]
_idle: list[_Tasks] = []


def attempt(work: Callable[[], None]) -> Event:
    """Waits a moment for `work`. The event is set once it has ended; until then, start no more of the same."""
    try:
        tasks = _idle.pop()
    except IndexError:
        Thread(target=_serve, args=(tasks := _Tasks(),), daemon=True).start()
    tasks.put((work, done := Event()))
    done.wait(LONGEST_WAIT)
    return done


def _serve(tasks: _Tasks) -> None:
    while True:
        work, done = tasks.get()
        try:
            work()
            _idle.append(tasks)
        finally:
            done.set()
