"""Carries the charts' history over a restart. It is written at a stop alone, to keep it out of every snapshot."""

import logging
from contextlib import suppress
from pathlib import Path

from monitord.detect.engine import Engine
from monitord.server.storage import snapshot
from monitord.server.ui.history import History

log = logging.getLogger(__name__)


class HistoryFile:
    def __init__(self, folder: Path) -> None:
        self._path, self._too_new = folder / "charts", False

    def load(self, history: History, engine: Engine) -> None:
        try:
            with self._path.open("rb") as file:
                history.restore(engine, snapshot.read(file))
        except FileNotFoundError:
            pass
        except (OSError, snapshot.Corrupt, snapshot.TooNew, LookupError, ValueError, TypeError) as error:
            self._too_new = isinstance(error, snapshot.TooNew)
            log.warning("the charts start empty, since %s cannot be used: %s", self._path, error)

    def save(self, history: History, engine: Engine) -> None:
        if self._too_new:
            return
        draft = self._path.with_suffix(".tmp")
        try:
            with draft.open("wb") as file:
                snapshot.write(file, history.state(engine))
            draft.replace(self._path)
        except OSError as error:
            log.warning("cannot save the charts in %s: %s", self._path, error.strerror)
            with suppress(OSError):
                draft.unlink()
