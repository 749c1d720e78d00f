"""From a cgroup's path to the unit, container or pod that an operator knows it as."""

import re

POD = re.compile(r"pod([0-9a-f_-]{32,36})(?:\.slice)?$")
_CONTAINER = re.compile(r"(?:^|[-:])([0-9a-f]{12})[0-9a-f]{52}(?:\.scope)?$")
_BRANCH = re.compile(r".*\.slice|user@\d+\.service|kubepods|burstable|besteffort|docker|lxc")


def is_branch(folder: str) -> bool:
    """Whether it only groups other cgroups, as a slice does.

    >>> is_branch("system.slice"), is_branch("cron.service")
    (True, False)
    """
    return bool(_BRANCH.fullmatch(folder)) and not POD.search(folder)


def unit_name(path: str) -> str:
    """
    >>> unit_name("/system.slice/cron.service"), unit_name(f"/system.slice/docker-{'3f' * 32}.scope")
    ('cron.service', 'container 3f3f3f3f3f3f')
    """
    folder = path.rpartition("/")[2]
    if pod := POD.search(folder):
        return f"pod {pod[1].replace('_', '-')}"
    if container := _CONTAINER.search(folder):
        return f"container {container[1]}"
    return folder
