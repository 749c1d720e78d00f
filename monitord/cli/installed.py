"""The config folder of an installed monitord, as `setup` and `join` change it."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monitord.config.editing import with_settings
from monitord.config.loader import load_config
from monitord.config.root import Config
from monitord.errors import UserError

UNITS_FOLDER = Path("/etc/monitord")
SECRET, PUBLIC = 0o600, 0o644


class Installed:
    """The daemon or the agent. `role` names its config file, its section there and its unit."""

    def __init__(self, folder: Path, role: str) -> None:
        self.folder, self._role = folder.absolute(), role
        self.file, self.unit = self.folder / f"{role}.yaml", f"monitord-{role}"
        self.has_unit = self.folder == UNITS_FOLDER
        self.authority = self.folder / "ca.pem"
        try:
            if not self.folder.exists():
                self.folder.mkdir(parents=True)
                self.folder.chmod(0o755)  # whatever the umask, the unit's user reads the config here
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise UserError(
                f"cannot write in {self.folder}: {error.strerror}; run this as root, or give another --directory"
            ) from None

    def config(self, flags: Mapping[str, Any] | None = None) -> Config:
        return load_config(self.file if self.file.exists() else None, flags)

    def edited(self, settings: Mapping[str, Any]) -> str:
        """The config file's text with these settings. Nothing is written."""
        self.config()  # so that a fault is reported with its line
        try:
            text = self.file.read_text(encoding="utf-8-sig") if self.file.exists() else ""
            return with_settings(text, self._role, settings)
        except ValueError as error:
            raise UserError(f"{self.file}: {error}") from None

    def restart(self) -> str:
        """Says what happened, or what is left to do."""
        if not (self.has_unit and Path("/run/systemd/system").is_dir()):
            return f"Start it, or restart it, with: monitord {self._role} --config {self.file}"
        if subprocess.run(["systemctl", "restart", self.unit], check=False).returncode:
            raise UserError(f"the files are written, but {self.unit} did not start; see `journalctl -u {self.unit}`")
        return f"Restarted {self.unit}."


def write(path: Path, text: str, mode: int) -> bool:
    """Replaces the file in one step, and says whether it changed."""
    path = path.resolve()
    try:
        if path.exists() and path.read_bytes() == text.encode():
            return False
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=path.parent, delete=False) as file:
            file.write(text)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        Path(file.name).replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None
    return True
