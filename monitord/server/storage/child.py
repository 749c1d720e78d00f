"""Runs work in a forked process, which sees memory as it was at the fork while this one goes on changing it.

Redis saves in the same way. The kernel copies only the pages that change before the child ends.
"""

import errno
import gc
import os
import signal
import traceback
from collections.abc import Callable
from typing import NoReturn

Progress = Callable[[], object]


class Child:
    def __init__(self, work: Callable[[Progress], object]) -> None:
        """`work` must take no lock and use no open file: the child has neither the other threads nor the files."""
        self._reader, writer = os.pipe()
        self._ended = False
        try:
            self._pid = os.fork()
            if not self._pid:
                _run(work, writer)
        except OSError:
            os.close(self._reader)
            raise
        finally:
            os.close(writer)

    def wait(self, on_progress: Progress) -> None:
        """Raises `OSError` if the work failed."""
        with os.fdopen(self._reader, "rb", buffering=0) as pipe:
            while pipe.read(4096):
                on_progress()
        self._ended = True
        code = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        if code < 0:
            raise OSError(errno.EINTR, f"its process was ended by signal {-code}")
        if code:
            raise OSError(code, os.strerror(code))

    def kill(self) -> None:
        if not self._ended:
            os.kill(self._pid, signal.SIGKILL)


def _run(work: Callable[[Progress], object], pipe: int) -> NoReturn:
    """The exit code is an `errno`. Once the parent has died, reporting progress fails, which ends the work."""
    code = errno.ECANCELED
    try:
        # Neither the parent's signal handlers nor its objects' finalisers may touch a descriptor that is now another's.
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        gc.disable()
        # A child that hangs must not hold the port, the connections or the lock on the state folder.
        os.closerange(3, pipe)
        os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
        work(lambda: os.write(pipe, b"."))
        code = 0
    except OSError as error:
        code = error.errno or code
    except Exception:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(code)
