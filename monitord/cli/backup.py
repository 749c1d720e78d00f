"""`monitord backup`."""

import argparse
import os
import tarfile
import tempfile
from pathlib import Path

from monitord.cli import remote
from monitord.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "To restore, unpack it with tar into an empty state folder, and start the daemon."
    parser.add_argument("file", type=Path, metavar="FILE", help="the tar file to write; replaced only by a whole one")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    target: Path = arguments.file
    if target.exists() and not target.is_file():
        raise UserError(f"{target} is not a plain file; name one, such as monitord.tar")
    try:
        with tempfile.TemporaryDirectory(prefix=".monitord-", dir=target.parent) as folder:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:  # only its owner can read it
                (answer,) = remote.ask(arguments, "backup", into=draft)
                draft.flush()
                os.fsync(draft.fileno())
            if answer.ok and _is_whole(draft.name):
                Path(draft.name).replace(target)
                answer.body.update(file=str(target), bytes=target.stat().st_size)
            elif answer.ok:
                answer = remote.Answer(answer.server, 0, {"error": "the answer is not a whole backup"})
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}") from None
    remote.show(arguments, [answer], lambda saved: f"Saved {saved['file']} ({saved['bytes']:,} bytes)")
    return remote.finish(arguments, [answer])


def _is_whole(path: str) -> bool:
    """A proxy may hide that an answer was cut short. The snapshot comes last."""
    try:
        with tarfile.open(path) as archive:
            return "snapshot" in archive.getnames()
    except tarfile.TarError:
        return False
