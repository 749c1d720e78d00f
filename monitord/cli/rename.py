"""`monitord rename`."""

import argparse

from monitord.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Run it once the host has stopped reporting as OLD. What was learnt under NEW so far is dropped."
    parser.add_argument("host", metavar="OLD", help="the name under which its past was learnt")
    parser.add_argument("to", metavar="NEW", help="its name from now on")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    names = {"host": arguments.host, "to": arguments.to}
    return remote.act(arguments, "rename", names, lambda done: f"{done['to']} has the past of {done['target']['host']}")
