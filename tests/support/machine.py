"""What the tests need from the machine: programs, ports and the public data."""

import os
import shutil
import socket
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
_PORT_BLOCKS = range(20_000, 32_000, 500)  # below the ports that Linux gives to outgoing connections


def program(name):
    """The path of an installed program. Without it the test skips, or fails when CI is set."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin"):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed; `make test` installs it")


def _unused_ports():
    """Each process claims whole blocks, so that a port stays its own while the program on it starts or restarts."""
    with ExitStack() as claims:
        for first in _PORT_BLOCKS:
            if claim := _listen(first):
                claims.enter_context(claim)
                for port in range(first + 1, first + _PORT_BLOCKS.step):
                    if trial := _listen(port):
                        trial.close()
                        yield port


def _listen(port):
    with suppress(OSError):
        return socket.create_server(("127.0.0.1", port))


_ports, _taking_port = _unused_ports(), threading.Lock()


def free_port():
    with _taking_port:
        return next(_ports)


def public_data_folder():
    """Where the public data sets are expected; the folder may not exist."""
    return Path(os.environ.get("MONITORD_DATA") or CHECKOUT.parent / "shared" / "data")
