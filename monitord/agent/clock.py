"""The clock for rates and ages."""

import sys
import time


def uptime() -> float:
    """Seconds that no clock step can change. Unlike `time.monotonic`, they go on through a suspend."""
    if sys.platform == "linux":
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()
