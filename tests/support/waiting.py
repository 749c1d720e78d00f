"""Polling to a deadline, which stays reliable on a busy machine where a fixed sleep does not."""

import http.client
import time


def eventually(check, timeout=60, what=None, every=0.1):
    """Return the first true value of `check()`. A failed assertion, look-up or connection means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := check():
                return last
        except (AssertionError, LookupError, OSError, http.client.HTTPException) as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or check.__name__}; last saw {last!r}")
        time.sleep(every)
