"""Calls that may never return, kept off the sampling thread."""

import threading
from collections.abc import Callable

LONGEST_WAIT = 0.05  # seconds; these calls take a millisecond or so


def attempt(work: Callable[[], None]) -> threading.Thread:
    """Waits a moment for `work`. If the thread is then alive, start no more of the same until it has ended."""
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    thread.join(LONGEST_WAIT)
    return thread
