"""Builds an archive that installs the agent alone, without numpy and without a network."""

import argparse
import json
import platform
import re
import shutil
import tarfile
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from monitord import __version__
from monitord.cli import COMMANDS
from tools.wheels import CHECKOUT, build_wheel, pip, wheels_for

PYTHONS = ("3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
LIBRARIES = ("jeepney", "msgspec", "prometheus-client", "PyYAML")
SOURCES = (
    "monitord/*.py",
    "monitord/agent/**/*.py",
    "monitord/config/*.py",
    *(f"monitord/cli/{name}.py" for name in ("__init__", "agent", "check_config", "examples", "installed", "join")),
    "LICENSE",
)
EXAMPLES = ("config/agent.yaml", "systemd/monitord-agent.service")
PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "monitord-agent"
version = "{version}"
requires-python = ">={oldest}"
dependencies = {dependencies}
scripts = {{ monitord = "monitord.cli:main" }}

[tool.hatch.build.targets.wheel]
packages = ["monitord"]
"""
ABSENT_COMMAND = """\
def add_arguments(parser):
    parser.exit(2, f"{parser.prog}: only the agent is installed; that command needs the full install of monitord\\n")
"""


def build(output: Path, machine: str, pythons: Sequence[str]) -> Path:
    name = f"monitord-agent-{__version__}-linux-{machine}"
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, name)
        wheel = agent_wheel(bundle / "wheels")
        for python in pythons:
            pip("download", "--dest", wheel.parent, *wheels_for(machine, python), *_requirements())
        # Debian's Python comes without pip.
        pip("download", "--dest", wheel.parent, *wheels_for(machine, PYTHONS[0]), "pip")
        installer = (CHECKOUT / "tools/install-agent.sh").read_text().replace("@PYTHONS@", " ".join(pythons))
        (bundle / "install.sh").write_text(installer)
        shutil.copy(CHECKOUT / "LICENSE", bundle)
        output.mkdir(parents=True, exist_ok=True)
        archive = output / f"{name}.tar.gz"
        with tarfile.open(archive, "w:gz") as tar:
            tar.add(bundle, name, filter=_owned_by_root)
    return archive


def agent_wheel(folder: Path) -> Path:
    with tempfile.TemporaryDirectory() as source:
        _lay_out_agent(Path(source))
        return build_wheel(Path(source), folder)


def _lay_out_agent(folder: Path) -> None:
    places = {path: path.relative_to(CHECKOUT) for pattern in SOURCES for path in CHECKOUT.glob(pattern)}
    places |= {CHECKOUT / name: Path("monitord/examples", name) for name in EXAMPLES}
    for path, place in places.items():
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / place)
    for command in COMMANDS:
        if not (module := folder / f"monitord/cli/{command.replace('-', '_')}.py").exists():
            module.write_text(ABSENT_COMMAND)
    pyproject = PYPROJECT.format(version=__version__, oldest=PYTHONS[0], dependencies=json.dumps(_requirements()))
    (folder / "pyproject.toml").write_text(pyproject)


def _requirements() -> list[str]:
    everything = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    return [requirement for requirement in everything if re.split(r"[<>=~]", requirement)[0] in LIBRARIES]


def _owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "root", "root"
    entry.mode = 0o755 if entry.isdir() or entry.name.endswith(".sh") else 0o644
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=CHECKOUT / "dist", metavar="DIR")
    parser.add_argument("--machine", choices=("x86_64", "aarch64"), default=platform.machine(), help="of the hosts")
    parser.add_argument("--python", action="append", choices=PYTHONS, help="only for this Python; may be repeated")
    arguments = parser.parse_args()
    print(build(arguments.output, arguments.machine, arguments.python or PYTHONS))


if __name__ == "__main__":
    main()
