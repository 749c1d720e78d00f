"""Builds Debian packages of the agent and the server. Each holds its own libraries, so it installs offline."""

import argparse
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from monitord import __version__
from tools import agent_bundle
from tools.wheels import CHECKOUT, GLIBC_MINOR, build_wheel, pip, wheels_for

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CONTROL = """\
Package: {name}
Version: {version}
Architecture: {architecture}
Maintainer: {maintainer}
Installed-Size: {kibibytes}
Depends: python3 (>= {oldest}), python3 (<< 3.{too_new}), libc6 (>= 2.{glibc}), {depends}
Recommends: ca-certificates
Section: admin
Priority: optional
Description: {summary}
 monitord learns what is normal for each host, and alerts on those that stray.
"""


class Package(NamedTuple):
    summary: str
    wheel: Callable[[Path], Path]
    pythons: Sequence[str]
    depends: str


PACKAGES = {
    "agent": Package(
        "reports this machine's features to a monitord daemon", agent_bundle.agent_wheel, agent_bundle.PYTHONS, "passwd"
    ),
    # Its libraries are too large to ship for several Pythons, and pip chooses them for the one that it runs on.
    "server": Package(
        "daemon that finds the sick machine in a fleet",
        partial(build_wheel, CHECKOUT),
        ["{}.{}".format(*sys.version_info)],
        "libstdc++6, openssl, tzdata, zlib1g",
    ),
}


def build(role: str, output: Path, machine: str, revision: str, maintainer: str) -> Path:
    name, package, version = f"monitord-{role}", PACKAGES[role], f"{__version__}-{revision}"
    deb = output / f"{name}_{version}_{ARCHITECTURES[machine]}.deb"
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        root, wheel = Path(scratch, "root"), package.wheel(Path(scratch))
        for python in package.pythons:
            libraries = root / f"usr/lib/{name}/python{python}"
            pip("install", "--no-compile", "--target", libraries, *wheels_for(machine, python), wheel)
            shutil.rmtree(libraries / "bin")  # these scripts and this record hold the builder's paths
            next(libraries.glob("monitord*.dist-info/direct_url.json")).unlink()
        _add_files(root, role)
        control = CONTROL.format(
            name=name,
            version=version,
            architecture=ARCHITECTURES[machine],
            maintainer=maintainer,
            kibibytes=sum(path.stat().st_size for path in root.rglob("*")) // 1024,
            oldest=package.pythons[0],
            too_new=int(package.pythons[-1].removeprefix("3.")) + 1,
            glibc=GLIBC_MINOR,
            depends=package.depends,
            summary=package.summary,
        )
        _write(root / "DEBIAN/control", control)
        subprocess.run(["chmod", "-R", "u=rwX,go=rX", root], check=True)  # whatever the builder's umask
        subprocess.run(["dpkg-deb", "--root-owner-group", "-Zxz", "-z1", "--build", root, deb], check=True)
    return deb


def _add_files(root: Path, role: str) -> None:
    name = f"monitord-{role}"
    scripts = {script: f"DEBIAN/{script}" for script in ("postinst", "prerm", "postrm")}
    for script, place in (scripts | {"monitord": f"usr/lib/{name}/monitord"}).items():
        _write(root / place, (CHECKOUT / "packaging/deb" / script).read_text().replace("@PACKAGE@", name))
        (root / place).chmod(0o755)
    for unit in CHECKOUT.glob(f"systemd/{name}*.service"):
        text = unit.read_text().replace("/opt/monitord/bin/", f"/usr/lib/{name}/")
        _write(root / "lib/systemd/system" / unit.name, text)
    _write(root / f"usr/share/{name}/{role}.yaml", (CHECKOUT / f"config/{role}.yaml").read_text())
    _write(root / f"usr/share/doc/{name}/copyright", (CHECKOUT / "LICENSE").read_text())


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PACKAGES)
    parser.add_argument("--output", type=Path, default=CHECKOUT / "dist", metavar="DIR")
    parser.add_argument("--machine", choices=ARCHITECTURES, default=platform.machine(), help="of the hosts")
    parser.add_argument("--revision", default="1", help="raise it for a new build of the same version")
    parser.add_argument("--maintainer", default="monitord <root@localhost>", metavar="'NAME <EMAIL>'")
    arguments = parser.parse_args()
    for role in [arguments.only] if arguments.only else PACKAGES:
        build(role, arguments.output, arguments.machine, arguments.revision, arguments.maintainer)


if __name__ == "__main__":
    main()
