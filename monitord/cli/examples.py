"""`monitord examples`."""

import argparse
from pathlib import Path

import monitord
from monitord.errors import UserError

FOLDERS = ("config", "systemd")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("directory", type=Path, metavar="DIR", help="gets a config/ and a systemd/ folder")
    parser.add_argument("--force", action="store_true", help="replace files that differ from the examples")


def run(arguments: argparse.Namespace) -> int:
    try:
        files = {arguments.directory / name: content for name, content in _examples().items()}
        differing = [str(path) for path, content in files.items() if path.exists() and path.read_bytes() != content]
        if differing and not arguments.force:
            raise UserError(
                "nothing was written, since these files differ from the examples; "
                "choose another folder, or replace them with --force:\n  " + "\n  ".join(differing)
            )
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise UserError(f"cannot write {error.filename or arguments.directory}: {error.strerror}") from error
    print(*files, sep="\n")
    return 0


def _examples() -> dict[Path, bytes]:
    """A wheel carries them inside the package. In a checkout they lie beside it."""
    package = Path(monitord.__file__).parent
    root = package / "examples" if (package / "examples").is_dir() else package.parent
    paths = [path for folder in FOLDERS for path in sorted((root / folder).rglob("*")) if path.is_file()]
    return {path.relative_to(root): path.read_bytes() for path in paths}
