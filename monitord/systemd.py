"""Tells systemd how the service is doing, as in sd_notify(3). Outside systemd every call does nothing."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)


def ready() -> None:
    """After start-up, and after every reload, even a refused one."""
    _send("READY=1")


def reloading() -> None:
    _send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")


def stopping() -> None:
    _send("STOPPING=1")


def status(text: str) -> None:
    """The line that `systemctl status` shows."""
    _send("STATUS=" + " ".join(text.split()))  # a newline would start another assignment


def watchdog() -> None:
    """Call it only while the main loop advances."""
    _send("WATCHDOG=1")


def watchdog_period() -> float | None:
    """The most seconds to leave between calls of `watchdog`: half of WatchdogSec. None if nothing is watching."""
    microseconds = int(os.environ.get("WATCHDOG_USEC", "0"))
    watched = int(os.environ.get("WATCHDOG_PID", os.getpid()))
    return microseconds / 2e6 if microseconds and watched == os.getpid() else None


def _send(message: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):
        address = "\0" + address[1:]
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.settimeout(1)
            channel.sendto(message.encode(errors="replace"), address)
    except OSError as error:
        log.warning("cannot notify systemd: %s", error)
