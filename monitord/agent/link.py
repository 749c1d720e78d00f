"""Posts reports to one server, with the agent's token."""

import contextlib
from typing import NamedTuple
from urllib.parse import quote

from monitord.config.agent import AgentConfig, Endpoint
from monitord.errors import UserError
from monitord.http_client import Connection, tls_context
from monitord.secrets import read_token, secret_path
from monitord.wire import ACTIVITY_HEADER, DEFAULT_GROUP, GROUP_HEADER

TIMEOUT = 10.0
LONGEST_ANSWER = 65_536


class Answer(NamedTuple):
    status: int  # 0 if the server gave none
    reason: str = ""
    retry_after: float = 0.0
    first_release: bool = False  # the daemon is 0.1.0, which alone accepts samples without a Date header
    wants_activity: bool = False


class Link:
    def __init__(self, endpoint: Endpoint, config: AgentConfig, timeout: float = TIMEOUT) -> None:
        self._path, self._config = endpoint.path, config
        self._read_token()
        ca_file = secret_path(config.ca_file) if config.ca_file else None
        tls = tls_context(ca_file, "agent.ca_file") if endpoint.tls else None
        self._connection = Connection(endpoint, tls, timeout)

    def post(self, body: bytes) -> Answer:
        headers = {GROUP_HEADER: quote(self._config.group or DEFAULT_GROUP), "Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        try:
            response = self._connection.request(self._path, headers, body, LONGEST_ANSWER)
        except OSError as error:
            return Answer(0, str(error))
        if 200 <= response.status < 300:
            first_release = response.status == 204 and "Date" not in response.headers
            return Answer(response.status, "", 0.0, first_release, ACTIVITY_HEADER in response.headers)
        reason = f"{response.status} {self._quote(response.body)}".strip()
        if response.status in (401, 403):
            with contextlib.suppress(UserError):  # the token's file may be in the middle of being replaced
                self._read_token()
        return Answer(response.status, reason, response.retry_after)

    def close(self) -> None:
        self._connection.close()

    def _read_token(self) -> None:
        self._token = read_token(self._config.token_file) if self._config.token_file else None

    def _quote(self, body: bytes) -> str:
        """What the server said, fit for a log line. An error page may repeat the request's headers."""
        if self._token:
            body = body.replace(self._token.encode(), b"***")
        text = body[:300].decode(errors="replace")
        return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
