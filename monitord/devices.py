"""Which mounts and disks count, for the agent and the queries alike. The patterns suit both Python and PromQL."""

import re
from collections.abc import Collection, Hashable, Iterable

# Local, and able to fill. This leaves out network and FUSE mounts, which hang, and images, which are always full.
FILESYSTEM_TYPES = "ext[234]|xfs|btrfs|zfs|f2fs|bcachefs|jfs|reiserfs|nilfs2|ubifs|vfat|exfat|ntfs3|tmpfs"
# The kernel's own, and those that come and go with containers, snaps and logins.
PASSING_MOUNTS = (
    "/(dev|proc|sys|run|snap|var/run|var/snap)/.+|/dev"
    "|.*/(kubelet|docker|containerd|containers|k3s|k0s|lxc|lxd|incus|nomad)/.+|.*/[.]zfs/.+"
)
MOST_FILESYSTEMS = 150  # three series each, which leaves a host room for as many disks
_NVME_PATH = re.compile(r"(nvme\d+)c\d+(n\d+)")


def distinct_mounts(mounts: Iterable[tuple[Hashable, str]]) -> list[str]:
    """From (file system, mount point), the shortest mount point of each: bind mounts and subvolumes share its space.

    >>> distinct_mounts([("sda1", "/etc/hosts"), ("sdb", "/srv"), ("sda1", "/")])
    ['/', '/srv']
    """
    shortest: dict[Hashable, str] = {}
    for filesystem, point in sorted(mounts, key=lambda mount: (len(mount[1]), mount[1])):
        shortest.setdefault(filesystem, point)
    return list(shortest.values())[:MOST_FILESYSTEMS]


def distinct_disks(names: Collection[str]) -> list[str]:
    """A multipath NVMe namespace is listed once per path and once as a whole; only the paths count on every kernel.

    >>> distinct_disks(["nvme0n1", "nvme0c0n1", "nvme1n1"])
    ['nvme0c0n1', 'nvme1n1']
    """
    wholes = {"".join(path.groups()) for path in map(_NVME_PATH.fullmatch, names) if path}
    return [name for name in names if name not in wholes]
