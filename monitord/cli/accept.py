"""`monitord accept`."""

import argparse

from monitord.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_target_arguments(parser)
    parser.add_argument("--incident", metavar="ID", help="the members of an open shared incident")
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    target = {"incident": arguments.incident}
    if arguments.incident is None or arguments.host is not None or arguments.group is not None:
        target |= remote.target(arguments)
    return remote.act(arguments, "accept", target, lambda done: f"Accepted as the new normal: {remote.hosts_of(done)}")
