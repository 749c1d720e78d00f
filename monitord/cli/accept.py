"""`monitord accept`."""

import argparse

from monitord.cli import remote


def add_arguments(parser: argparse.ArgumentParser) -> None:
    remote.add_target_arguments(parser)
    remote.add_connection_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    target = remote.target(arguments)
    return remote.act(arguments, "accept", target, lambda done: f"Accepted as the new normal: {remote.hosts_of(done)}")
