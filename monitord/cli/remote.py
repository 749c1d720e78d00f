"""How the operator's commands talk to one daemon or several, and what their exit codes mean."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from ssl import SSLContext
from typing import IO, Any, NamedTuple
from urllib.parse import urlencode

from monitord.config.agent import Endpoint
from monitord.config.server import is_loopback
from monitord.errors import UserError
from monitord.http_client import Connection, tls_context
from monitord.secrets import read_token
from monitord.tables import printable
from monitord.wire import DEFAULT_PORT, SAMPLES_PATH

OK, ATTENTION, FAILED = 0, 1, 3  # 2 is a UserError
Json = dict[str, Any]

_TIMEOUT, _DOWNLOAD_TIMEOUT = 60.0, 600.0


class Answer(NamedTuple):
    server: str
    status: int  # 0 if no daemon answered
    body: Json

    @property
    def ok(self) -> bool:
        return self.status == 200

    @property
    def failed(self) -> bool:
        """A 404 is not a failure among several daemons: it is how a shard says that a host is another's."""
        return self.status not in (200, 404)


def add_connection_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("connection")
    group.add_argument(
        "--server",
        action="append",
        metavar="URL",
        help=f"repeat it for each replica or shard ($MONITORD_SERVER, or http://127.0.0.1:{DEFAULT_PORT})",
    )
    group.add_argument("--token-file", metavar="FILE", help="holds a token ($MONITORD_TOKEN_FILE)")
    group.add_argument("--ca-file", metavar="FILE", help="certificates to trust ($MONITORD_CA_FILE, or the system's)")
    group.add_argument("--private-link", action="store_true", help="allow a token over http:// to another machine")
    parser.add_argument("--json", action="store_true", help="print the API's answer; by URL for several servers")


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("host", nargs="?", metavar="HOST", help="a host, or a quoted pattern such as 'web-*'")
    parser.add_argument("--group", metavar="NAME", help="a whole group, or with HOST those of its hosts that match")


def target(arguments: argparse.Namespace) -> Json:
    host = arguments.host
    if host == "" or arguments.group == "":  # an unset shell variable must not widen an action
        raise UserError("the name of the host or group is empty")
    if host is None and arguments.group is None:
        raise UserError("name a host, a pattern or --group")
    is_pattern = host and ("*" in host or "?" in host or ("[" in host and ":" not in host))
    return {"pattern" if is_pattern else "host": host, "group": arguments.group}


def ask(
    arguments: argparse.Namespace,
    path: str,
    query: Mapping[str, object] | None = None,
    body: Json | None = None,
    into: IO[bytes] | None = None,
) -> list[Answer]:
    """Asks every server at once. Raises `UserError` if all of them turn the request down.

    With `into`, it posts to one server, whose answer is a file.
    """
    servers = arguments.server or os.environ.get("MONITORD_SERVER", "").replace(",", " ").split()
    urls = dict.fromkeys(url.rstrip("/") if "://" in url else f"http://{url}" for url in servers)
    endpoints = {url: _endpoint(url) for url in urls or [f"http://127.0.0.1:{DEFAULT_PORT}"]}
    if into and len(endpoints) > 1:
        raise UserError("a file holds one daemon's state; name one with --server")
    headers = {"Content-Type": "application/json"} if body else {}
    if token_file := arguments.token_file or os.environ.get("MONITORD_TOKEN_FILE"):
        headers["Authorization"] = f"Bearer {read_token(token_file)}"
        for url, endpoint in endpoints.items():
            if not (endpoint.tls or is_loopback(endpoint.host) or arguments.private_link):
                raise UserError(f"the token would travel to {url} in clear; use https://, or --private-link")
    ca_file = arguments.ca_file or os.environ.get("MONITORD_CA_FILE") or None
    tls = tls_context(ca_file, "--ca-file") if any(endpoint.tls for endpoint in endpoints.values()) else None
    if given := {key: value for key, value in (query or {}).items() if value is not None}:
        path += f"?{urlencode(given, errors='replace')}"
    with ThreadPoolExecutor(len(endpoints)) as pool:
        answers = list(pool.map(lambda url: _request(url, endpoints[url], tls, path, headers, body, into), endpoints))
    if all(400 <= answer.status < 500 for answer in answers):
        errors = [_error(answer) for answer in answers]
        each = (f"{answer.server}: {error}" for answer, error in zip(answers, errors, strict=True))
        raise UserError(errors[0] if len(set(errors)) == 1 else "; ".join(each))
    return answers


def finish(arguments: argparse.Namespace, answers: Sequence[Answer], attention: bool = False) -> int:
    """Prints the JSON if it was asked for, reports the servers that failed, and gives the exit code."""
    if arguments.json:
        print(json.dumps({a.server: a.body for a in answers} if len(answers) > 1 else answers[0].body, indent=2))
    sys.stdout.flush()
    failures = [answer for answer in answers if answer.failed]
    for answer in failures:
        print(f"monitord {arguments.command}: {answer.server}: {_error(answer)}", file=sys.stderr)
    return FAILED if failures else ATTENTION if attention else OK


def show(arguments: argparse.Namespace, answers: Sequence[Answer], render: Callable[[Json], str]) -> None:
    good = [] if arguments.json else [answer for answer in answers if answer.ok]
    if good:
        print("\n\n".join(f"== {answer.server}\n" * (len(answers) > 1) + render(answer.body) for answer in good))


def act(arguments: argparse.Namespace, path: str, body: Json, receipt: Callable[[Json], str]) -> int:
    answers = ask(arguments, path, body=body)
    for answer in answers:
        if not (arguments.json or answer.failed):
            words = printable(receipt(answer.body)) if answer.ok else f"nothing to do: {_error(answer)}"
            print(f"{answer.server}: {words}" if len(answers) > 1 else words)
    code = finish(arguments, answers)
    if code == FAILED and (done := sum(answer.ok for answer in answers)):
        print(f"Done on {done} of {len(answers)} servers. Run it again for those that failed.", file=sys.stderr)
    return code


def hosts_of(receipt: Json) -> str:
    """
    >>> hosts_of({"count": 3, "hosts": ["a", "b"]})
    '3 hosts (a, b, ...)'
    """
    count, names = receipt["count"], receipt["hosts"][:8]
    if count <= 1:
        return str(names[0]) if names else "no host so far"
    return f"{count:,} hosts ({', '.join(names)}{', ...' * (count > len(names))})"


def _endpoint(url: str) -> Endpoint:
    if "@" in url or "?" in url:
        raise UserError("--server takes no user, password or query; put the token in --token-file")
    try:
        return Endpoint.parse(url)
    except ValueError as error:
        raise UserError(str(error)) from None


def _request(
    url: str,
    to: Endpoint,
    tls: SSLContext | None,
    path: str,
    headers: dict[str, str],
    body: Json | None,
    into: IO[bytes] | None,
) -> Answer:
    address = f"{to.path.removesuffix(SAMPLES_PATH)}/api/v1/{path}"
    try:
        with closing(Connection(to, tls, _DOWNLOAD_TIMEOUT if into else _TIMEOUT)) as connection:
            content = json.dumps(body).encode() if body else b"" if into else None
            response = connection.request(address, headers, content, into=into)
    except ConnectionRefusedError:
        return Answer(url, 0, {"error": "nothing listens there; is the daemon running? See --server"})
    except OSError as error:
        return Answer(url, 0, {"error": f"no answer: {error}"})
    if into and response.status == 200:
        return Answer(url, 200, {})
    try:
        answer = json.loads(response.body)
    except ValueError:
        answer = None
    if isinstance(answer, dict) and answer.keys() & ({"time", "action", "id"} if response.status == 200 else {"error"}):
        return Answer(url, response.status, answer)
    return Answer(
        url, 0, {"error": f"the answer ({response.status} {response.reason}) is not monitord's; check the URL"}
    )


def _error(answer: Answer) -> str:
    return printable(str(answer.body["error"])) + "; see --token-file" * (answer.status == 401)
