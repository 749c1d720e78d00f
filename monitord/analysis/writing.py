"""Output files that are either whole or absent."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, cast

from monitord.errors import UserError


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """Compressed if the name ends in `.gz`. An unwritable place is refused at once."""
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a folder")
    # /dev/stdout may lead to a plain file, to which the shell is appending.
    is_stream = str(path.absolute().parent) in ("/dev", "/dev/fd") or (path.exists() and not path.is_file())
    try:
        with path.open("ab") if is_stream else _replacing(path.resolve()) as file:
            packed = path.suffix.lower() == ".gz"
            with gzip.GzipFile("", "wb", 3, file) if packed else nullcontext(file) as output:
                yield cast(IO[bytes], output)
    except BrokenPipeError:
        raise  # its reader has had enough
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from error


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    temporary.touch(target.stat().st_mode & 0o777 if target.exists() else 0o666)
    try:
        with temporary.open("wb") as file:
            yield file
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
