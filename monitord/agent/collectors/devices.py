"""Which disks and network interfaces to count, so that stacked devices count each byte once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from monitord.devices import distinct_disks


class Selection:
    """The devices that match the user's patterns or, with none, those that `choose` finds in sysfs."""

    def __init__(
        self, choose: Callable[[Path, Sequence[str]], list[str]], sys_root: str, patterns: Sequence[str]
    ) -> None:
        self._choose, self._sys, self._patterns = choose, Path(sys_root), patterns
        self._present: list[str] = []
        self._chosen: list[str] = []

    def among(self, devices: Iterable[str]) -> list[str]:
        present = list(devices)
        if present != self._present:  # sysfs is slow, so it is asked only when a device comes or goes
            if self._patterns:
                self._chosen = [name for name in present if any(fnmatchcase(name, p) for p in self._patterns)]
                if not self._chosen:
                    raise LookupError(f"no device matches {', '.join(self._patterns)}")
            else:
                self._chosen = self._choose(self._sys, present)
            self._present = present
        return self._chosen


def physical_disks(sys_root: Path, names: Sequence[str]) -> list[str]:
    """Whole disks with hardware behind them: no partitions, and no dm, md, loop or zram."""
    folders = {folder.name.replace("!", "/"): folder for folder in (sys_root / "block").iterdir()}
    return [
        name
        for name in distinct_disks(names)
        if name in folders and (folders[name] / "device").exists() and not any(folders[name].glob("slaves/*"))
    ]


def physical_interfaces(sys_root: Path, names: Sequence[str]) -> list[str]:
    """Network cards: no bonds, bridges, VLANs or tunnels. A container has none, so there its links to the outside."""
    folders = [folder for folder in sorted((sys_root / "class/net").iterdir()) if folder.name in names]
    # A virtual function under a paravirtual card (Azure, virtio failover) is counted by that card too.
    cards = [folder for folder in folders if (folder / "device").exists() and not (folder / "master/device").exists()]
    return [folder.name for folder in cards or filter(_leaves_container, folders)]


def _leaves_container(folder: Path) -> bool:
    """A veth or the like: it is linked to another interface, yet is neither stacked on one here nor a bridge's port."""
    linked = (folder / "iflink").read_text().strip() not in ("0", (folder / "ifindex").read_text().strip())
    return linked and not (folder / "master").exists() and not any(folder.glob("lower_*"))
