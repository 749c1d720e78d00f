"""The state folder. At every moment it holds a whole snapshot, once it has held one."""

import contextlib
import fcntl
import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

from monitord.config.server import ServerConfig
from monitord.detect.arrays import State
from monitord.errors import UserError
from monitord.server.storage import migrations, snapshot
from monitord.server.storage.child import Child, Progress
from monitord.server.storage.disk import Disk, ReportingWriter

log = logging.getLogger(__name__)

T = TypeVar("T")
CURRENT, PREVIOUS, DRAFT, ALERTS = "snapshot", "snapshot.previous", "snapshot.tmp", "open-alerts"
PATIENCE = 10.0  # seconds in which the disk takes nothing, before a file is given up


def state_folder(server: ServerConfig) -> Path:
    if server.state_dir:
        return server.state_dir
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "monitord")


@contextlib.contextmanager
def refusing_unusable(path: Path) -> Iterator[None]:
    """Stops the start, since to go on without what the file holds would soon overwrite it."""
    try:
        yield
    except UserError:
        raise
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except snapshot.TooNew as error:
        raise UserError(f"{path} is from a newer monitord: {error}; upgrade, or use another --state-dir") from None
    except Exception as error:
        raise UserError(
            f"{path} is intact, but this release cannot use it ({error!r}), so it is left as it is; "
            "run the release that wrote it, or start afresh with another --state-dir"
        ) from None


class StateFolder:
    def __init__(self, folder: Path) -> None:
        self.path = folder
        self._snapshot_disk, self._alerts_disk = Disk(PATIENCE), Disk(PATIENCE)
        self.corrupt = 0
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # On the folder itself, so that it works on a read-only disk, and no file can be deleted from under it.
            self._descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"another monitord is using the state folder {folder}; give each its own --state-dir"
            ) from None
        except OSError as error:
            raise UserError(f"cannot use the state folder {folder}: {error.strerror}; see --state-dir") from None

    def load(self, build: Callable[[State], T], *names: str) -> T | None:
        """What `build` makes of the first of these files that is intact. Corrupt ones are set aside."""
        for path in (self.path / name for name in names):
            with refusing_unusable(path):
                try:
                    with path.open("rb") as file:
                        steps = migrations.OPEN_ALERTS if path.name == ALERTS else migrations.SNAPSHOT
                        return build(snapshot.read(file, steps))
                except FileNotFoundError:
                    pass
                except snapshot.Corrupt as error:
                    self.corrupt += 1
                    aside = path.with_name(path.name + ".corrupt")
                    log.error("%s is corrupt (%s); setting it aside as %s", path, error, aside.name)
                    with contextlib.suppress(OSError):
                        path.replace(aside)
        return None

    def snapshot_size(self) -> int:
        with contextlib.suppress(OSError):
            return (self.path / CURRENT).stat().st_size
        return 0

    def start_writing(self, path: Path, state: State) -> Callable[[], int]:
        """Writes `state` as it is now from a child process. What it returns waits for the file, and gives its size."""
        disk = self._snapshot_disk
        disk.require_idle()
        try:
            child = Child(partial(_write, path, state))
        except OSError as error:  # as under strict overcommit or a limit on processes
            log.warning("cannot fork to write a snapshot, so scoring waits for it: %s", error.strerror)
            size = disk.run(partial(_write, path, state, disk.note_answer))
            return lambda: size

        def finish() -> int:
            try:
                disk.run(partial(child.wait, disk.note_answer))
            finally:
                child.kill()  # one that hangs would come to hold a whole copy of the state
            return path.stat().st_size

        return finish

    def publish_snapshot(self) -> None:
        """Makes `DRAFT` the current one, once it is on the disk."""
        try:
            with (self.path / DRAFT).open("rb") as file:
                os.fsync(file.fileno())
            with contextlib.suppress(FileNotFoundError):
                (self.path / CURRENT).replace(self.path / PREVIOUS)
            (self.path / DRAFT).replace(self.path / CURRENT)
            os.fsync(self._descriptor)
        except OSError:
            _discard(self.path / DRAFT)
            raise

    def save_alerts(self, state: State) -> None:
        """Not synced, so that scoring does not wait for the disk. After a power cut the snapshot's alerts serve."""
        draft, disk = self.path / f"{ALERTS}.tmp", self._alerts_disk
        disk.run(partial(_write, draft, state, disk.note_answer))
        disk.run(partial(draft.replace, self.path / ALERTS))


def _write(path: Path, state: State, on_progress: Progress) -> int:
    try:
        with ReportingWriter(path, on_progress) as file:
            snapshot.write(file, state)
            return file.tell()
    except BaseException:
        _discard(path)
        raise


def _discard(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
