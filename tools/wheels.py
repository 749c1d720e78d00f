"""Builds and fetches wheels for machines other than this one."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
GLIBC_MINOR = 28  # the oldest glibc that the wheels may need is 2.28


def pip(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def build_wheel(source: Path, folder: Path) -> Path:
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", folder, source)
    (wheel,) = folder.glob("monitord*.whl")
    return wheel


def wheels_for(machine: str, python: str) -> list[str]:
    """pip's options. It takes only the tags that are named, not every older one."""
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(GLIBC_MINOR, 16, -1))]
    return ["--only-binary=:all:", f"--python-version={python}", *(f"--platform={tag}_{machine}" for tag in tags)]
