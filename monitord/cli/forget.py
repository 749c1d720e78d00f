"""`monitord forget`."""

import argparse

from monitord.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A pattern or a group takes only silent hosts. A host that reports again starts as a new one."
    remote.add_target_arguments(parser)
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    return remote.act(arguments, "forget", remote.target(arguments), lambda done: f"Forgotten: {remote.hosts_of(done)}")
