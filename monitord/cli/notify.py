"""`monitord notify`: shows that each receiver can be reached, with no daemon running."""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from monitord.cli.check_config import with_credentials
from monitord.config.loader import load_config
from monitord.errors import UserError
from monitord.server.notifications.messages import Message
from monitord.server.notifications.receivers import DeliveryError, Receiver, load_receivers

_BODY = "This is a test from `monitord notify`. Nothing is wrong."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "A paging service gets a page, which is resolved at once. Exits with 1 if any receiver fails."
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the server's YAML file")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the receivers with these names")


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    receivers = with_credentials(load_receivers, config, arguments.config.parent / "secrets")
    if not (names := [receiver.name for receiver in receivers]):
        raise UserError(f"{arguments.config} has no notifications; add one, as in docs/notifications.md")
    if unknown := set(arguments.names) - set(names):
        raise UserError(f"no receiver is named {min(unknown)}; there are {', '.join(names)}")
    failed = False
    for receiver in receivers:
        if receiver.name in (arguments.names or names):
            try:
                outcome = _test(receiver)
            except DeliveryError as error:
                outcome, failed = f"failed: {error}", True
            print(f"{receiver.name} ({receiver.service}): {outcome}", flush=True)
    return int(failed)


def _test(receiver: Receiver) -> str:
    now, critical = time.time(), receiver.config.severity == "critical"
    key = f"monitord-test-{now:.0f}"
    with TemporaryDirectory() as storage:
        receiver.send(Message(key, "opened", critical, now, "Test of monitord's notifications", _BODY), Path(storage))
        if not receiver.resolves:
            return "sent"
        receiver.send(Message(key, "ended", critical, now, "The test has ended", _BODY), Path(storage))
        return "sent and resolved"
