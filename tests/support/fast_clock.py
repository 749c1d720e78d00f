"""Runs a daemon on a fast clock, so that the default model's minutes pass in seconds, under default settings.

Only its time of day and its sleeps are fast. Senders need not know, since a report gives its samples' ages.
"""

import sys

SPEED = 50  # so the default interval takes 200 ms
_SCRIPT = """
import asyncio, sys, time
from monitord.cli import main
real_time, real_sleep = time.time, asyncio.sleep
time.time = lambda: {start} + (real_time() - {start}) * {speed}
asyncio.sleep = lambda seconds: real_sleep(max(seconds / {speed}, min(seconds, 0.005)))
sys.exit(main())
"""


def fast_monitord(start):
    """A command whose clock has run fast since the time `start`."""
    return sys.executable, "-c", _SCRIPT.format(start=start, speed=SPEED)
