"""One kept-alive connection to one server. It follows no redirect and uses no proxy, so the token goes nowhere else.

httptools parses the answers: `http.client` would add half to the agent's CPU time and load TLS even where it is unused.
"""

from __future__ import annotations

import contextlib
import socket
import time
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

import httptools

from monitord import __version__
from monitord.config.agent import AgentConfig, Endpoint
from monitord.errors import UserError
from monitord.secrets import read_token, secret_path
from monitord.wire import DEFAULT_GROUP, GROUP_HEADER

if TYPE_CHECKING:
    from ssl import SSLContext

TIMEOUT = 10.0
LONGEST_ANSWER = 65_536


class Answer(NamedTuple):
    status: int  # 0 if the server gave none
    reason: str = ""
    retry_after: float = 0.0


class Link:
    def __init__(self, endpoint: Endpoint, config: AgentConfig, timeout: float = TIMEOUT) -> None:
        self._endpoint, self._config, self._timeout = endpoint, config, timeout
        self._prepare_head()
        self._tls = _trust(config.ca_file) if endpoint.tls else None
        self._socket: socket.socket | None = None

    def post(self, body: bytes) -> Answer:
        reused = self._socket is not None
        try:
            response = self._exchange(body)
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.close()
            if reused and not isinstance(error, TimeoutError):  # the other end closed it while it was idle
                return self.post(body)
            return Answer(0, str(error) if isinstance(error, OSError) else "the answer is not HTTP")
        if not response.keep_alive:
            self.close()
        if 200 <= response.status < 300:
            return Answer(response.status)
        reason = f"{response.status} {self._quote(response.body)}".strip()
        if response.status in (401, 403):
            with contextlib.suppress(UserError):  # the token's file may be in the middle of being replaced
                self._prepare_head()
        return Answer(response.status, reason, response.retry_after)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    def _prepare_head(self) -> None:
        config = self._config
        self._token = read_token(config.token_file) if config.token_file else None
        lines = [
            f"POST {self._endpoint.path} HTTP/1.1",
            f"Host: {self._endpoint.authority}",
            f"User-Agent: monitord/{__version__}",
            f"{GROUP_HEADER}: {quote(config.group or DEFAULT_GROUP)}",
            *([f"Authorization: Bearer {self._token}"] if self._token else []),
            "Content-Type: application/json",
            "Content-Length: ",
        ]
        self._head = "\r\n".join(lines).encode()

    def _connect(self) -> socket.socket:
        host: Any = self._endpoint.host.encode()  # given text, socket and ssl load the Unicode tables for IDNA
        self._socket = socket.create_connection((host, self._endpoint.port), self._timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            self._socket = self._tls.wrap_socket(self._socket, server_hostname=host)
        return self._socket

    def _exchange(self, body: bytes) -> _Response:
        connection = self._socket or self._connect()
        connection.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(body), body))
        response = _Response()
        deadline, received = time.monotonic() + self._timeout, 0
        while not response.complete and received < LONGEST_ANSWER and time.monotonic() < deadline:
            if not (data := connection.recv(8192)):
                break
            received += len(data)
            response.parser.feed_data(data)
        del response.parser  # they refer to each other
        if response.status < 200:
            raise ConnectionError("the server gave no answer (perhaps the URL needs https)")
        return response

    def _quote(self, body: bytes) -> str:
        """What the server said, fit for a log line. An error page may repeat the request's headers."""
        if self._token:
            body = body.replace(self._token.encode(), b"***")
        text = body[:300].decode(errors="replace")
        return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


class _Response:
    """Collects what the parser finds."""

    def __init__(self) -> None:
        self.parser = httptools.HttpResponseParser(self)
        self.status, self.body, self.retry_after = 0, b"", 0.0
        self.complete = self.keep_alive = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"retry-after" and value.strip().isdigit():
            self.retry_after = float(value)

    def on_headers_complete(self) -> None:
        self.status = self.parser.get_status_code()

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        self.complete = self.status >= 200  # a 1xx comes before the real answer
        self.keep_alive = self.complete and self.parser.should_keep_alive()


def _trust(ca_file: str | None) -> SSLContext:
    import ssl

    path = secret_path(ca_file) if ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise UserError(f"cannot load the certificates in {path} (agent.ca_file): {error.strerror}") from None
