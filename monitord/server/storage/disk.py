"""Waits for a slow disk, but not for one that has stopped answering."""

import errno
import io
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any, TypeVar

from monitord import systemd

T = TypeVar("T")


class Disk:
    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._job: Future[Any] | None = None
        self._answered_at = 0.0

    def run(self, work: Callable[[], T]) -> T:
        """Raises `OSError` if `work` stalls, and at once for as long as that work still hangs.

        A system call cannot be interrupted, so `work` has a thread of its own, and may go on after being given up.
        """
        self.require_idle()
        job: Future[T] = Future()
        self._job = job
        self.note_answer()
        threading.Thread(target=_settle, args=(job, work), name="disk", daemon=True).start()
        while time.monotonic() - self._answered_at < self._patience:
            if wait([job], min(self._patience, 1)).done:
                return job.result()
            systemd.watchdog()  # the interval loop may be waiting, and a restart would not make the disk faster
        raise self._stalled()

    def require_idle(self) -> None:
        if self._job and not self._job.done():
            raise self._stalled()

    def create(self, path: Path) -> io.BufferedWriter:
        """A file whose every write shows that the disk still answers."""
        return ReportingWriter(path, self.note_answer)

    def note_answer(self) -> None:
        self._answered_at = time.monotonic()

    def _stalled(self) -> OSError:
        return OSError(errno.ETIMEDOUT, f"the disk has not answered for {self._patience:g}s")


class ReportingWriter(io.BufferedWriter):
    def __init__(self, path: Path, report: Callable[[], object]) -> None:
        super().__init__(io.FileIO(path, "w"))
        self._report = report

    def write(self, data: Any) -> int:
        self._report()
        return super().write(data)


def _settle(job: Future[T], work: Callable[[], T]) -> None:
    try:
        job.set_result(work())
    except Exception as error:
        job.set_exception(error)
