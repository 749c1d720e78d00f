"""What the tests need from the machine: programs, ports and the public data."""

import os
import shutil
import socket
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parents[2]
_ports_given = set()


def program(name):
    """The path of an installed program. Without it the test skips, or fails when CI is set."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin"):
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"{name} is not installed; `make test` installs it")


def free_port():
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def public_data_folder():
    """Where the public data sets are expected; the folder may not exist."""
    return Path(os.environ.get("MONITORD_DATA") or CHECKOUT.parent / "shared" / "data")
