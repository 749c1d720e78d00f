"""`monitord check-config`: refuse now what a start or a reload would refuse later."""

import argparse
import sys
from pathlib import Path

from monitord.config.checks import doubts
from monitord.config.loader import load_config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a server's or an agent's YAML file")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if there is a warning")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.file)
    warnings = [f"{arguments.file}: warning: {'.'.join(keys)}: {doubt}" for keys, doubt in doubts(config)]
    for warning in warnings:
        print(warning, file=sys.stderr)
    print(f"{arguments.file}: {'valid, with warnings' if warnings else 'OK'}")
    return int(bool(warnings) and arguments.strict)
