"""Lets agents' requests gather, because waking up for one costs several times as much as serving it."""

import asyncio
import time

_PERIOD = 0.04  # the longest that an agent's request is left waiting
_QUIET = 0.25  # seconds without any other traffic before the loop naps again
_FEWEST_CONNECTIONS = 500  # with fewer, a nap would gather next to nothing


class Pacer:
    """The loop naps only while all of its traffic is from agents that report once in a while and wait for nothing."""

    def __init__(self) -> None:
        self._hurried_until = self._woke_at = 0.0
        self._planned = False

    def hurry(self, now: float) -> None:
        self._hurried_until = now + _QUIET

    def relax(self, connections: int) -> None:
        if not self._planned and connections >= _FEWEST_CONNECTIONS:
            self._planned = True
            asyncio.get_running_loop().call_soon(self._nap)  # after the other sockets that are ready

    def _nap(self) -> None:
        self._planned, now = False, time.monotonic()
        if self._hurried_until <= now < self._woke_at + _PERIOD:
            time.sleep(self._woke_at + _PERIOD - now)
        self._woke_at = time.monotonic()
