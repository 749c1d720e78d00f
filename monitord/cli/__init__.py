"""The `monitord` command. Each subcommand is a module with `add_arguments` and `run`, imported only when called."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from monitord import __version__
from monitord.errors import UserError

COMMANDS = {
    "server": "run the daemon",
    "agent": "send this machine's features to a daemon",
    "setup": "open the daemon to other hosts, and invite them",
    "join": "make this host's agent report to the daemon that invited it",
    "demo": "run the daemon on a simulated fleet",
    "status": "show the fleet, worst first",
    "explain": "say why a host has its score",
    "accept": "take a host's or group's present behaviour as normal",
    "maintenance": "neither alert on nor learn from some hosts for a while",
    "forget": "drop a retired host",
    "rename": "give a host the past that it had under another name",
    "incidents": "list incidents",
    "verdict": "mark an incident real or false",
    "notify": "send a test message to each receiver of notifications",
    "backup": "save a copy of all that a running daemon holds",
    "replay": "backtest on a table or on Prometheus history",
    "evaluate": "choose and test a threshold on labelled data",
    "inspect": "show each feature's distribution and best transform",
    "check-config": "check a config file",
    "token": "make and revoke credentials",
    "examples": "write out the example configs, rules and units",
}
USER_ERROR = 2
INTERRUPTED, PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class _Parser(argparse.ArgumentParser):
    """Help is 80 columns wide: to ask the terminal, argparse loads three compression libraries into every agent."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"formatter_class": partial(argparse.HelpFormatter, width=78), **options})


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the matrices are small, and idle threads burn CPU
    # Imports make many lasting objects, numba's above all. Searching them for cycles is a sixth of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale need not have ε, σ or the bars of a histogram
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(prog="monitord", description="Finds the sick machine in a fleet.")
    parser.add_argument("--version", action="version", version=f"monitord {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            module = importlib.import_module(f"monitord.cli.{name.replace('-', '_')}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(words)
    try:
        code = int(arguments.run(arguments))
        print(end="", flush=True)  # so that a closed pipe shows here, and not as Python exits
        return code
    except UserError as error:
        print(f"monitord {arguments.command}: {error}", file=sys.stderr)
        return USER_ERROR
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `monitord ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
