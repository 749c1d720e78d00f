"""Prometheus's query API over HTTP: credentials, retries and errors that a user can act on."""

import logging
import random
import re
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from monitord.config.prometheus import PrometheusConfig
from monitord.config.server import is_loopback
from monitord.durations import HOUR, MINUTE, format_duration
from monitord.errors import UserError
from monitord.http_client import LONGEST_BODY, Connection, Response, SlowAnswer, tls_context
from monitord.secrets import secret_path
from monitord.sources.prometheus.answers import Answer, Grid, Matrix, TooMuch, to_matrix

log = logging.getLogger(__name__)

T = TypeVar("T")
_ATTEMPTS, _FEW_ATTEMPTS, _LIVE_ATTEMPTS = 7, 3, 2
_LONGEST_PAUSE, _BRIEF_PAUSE, _LONGEST_RETRY_AFTER = 30.0, 2.0, HOUR
_STAYS_PARTIAL = 5 * MINUTE
_OVER_A_LIMIT = re.compile(r"\b(too many|exceed\w*|more than|limit|not enough memory)\b", re.IGNORECASE)
_TOO_SLOW = re.compile(r"\b(timed out|timeout|deadline exceeded)\b", re.IGNORECASE)
# Thanos, Mimir and a VictoriaMetrics cluster answer 422 both for a faulty query and for a store that is down.
_STORE_DOWN = re.compile(
    r"rpc error|proxy Series\(\)|no store|store-gateway|vmstorage|remote_read|dial tcp|connection re(fused|set)",
    re.IGNORECASE,
)
_ANSWER = msgspec.json.Decoder(Answer)


class Unreachable(UserError):
    """No query can be answered now: the server is down, overloaded or refuses the credentials."""


class BadQuery(UserError):
    """The server refuses this one query."""


class _Transient(Exception):
    """A failure that is worth another attempt."""


class _Unevaluated(Exception):
    """The query was valid but failed, and the server's words do not tell whose fault that is."""


class Client:
    """Safe to share between threads."""

    first_pause = 0.5

    def __init__(self, settings: PrometheusConfig, patient: bool = True) -> None:
        """Unless it is `patient`, it soon takes a partial answer, and fails while the server asks for a pause."""
        self._patient = patient
        self.url = settings.url
        self.compressed = not is_loopback(settings.endpoint.host)  # on one machine it would only cost both sides time
        self._settings, self._endpoint = settings, settings.endpoint
        ca_file = secret_path(settings.ca_file) if settings.ca_file else None
        self._tls = tls_context(ca_file, "prometheus.ca_file") if self._endpoint.tls else None
        self._connections: set[Connection] = set()
        self._closed = threading.Event()
        self._warned: set[str] = set()
        self._refused: set[str] = set()  # expressions, by their latest answer
        self._partial_until = 0.0
        self._not_before, self._pause_message = 0.0, ""
        self._with_secrets(settings.credentials)  # an unreadable secret is found at once

    def query(self, expression: str, grid: Grid, live: bool = False) -> Matrix:
        """Raises `Unreachable`, `BadQuery`, or `TooMuch` if a shorter grid might succeed.

        A `live` query soon gives up, since the next interval asks again.
        """
        # VictoriaMetrics blanks the newest points of a range, and without `nocache` sets an instant query 30 s back.
        path, times = "/query", {"time": f"{grid.start:.3f}", "nocache": "1"}
        if grid.steps > 1:
            path = "/query_range"
            times = {"start": f"{grid.start:.3f}", "end": f"{grid.last:.3f}", "step": f"{grid.step:.3f}"}
        answer = self._ask_with_retries(
            expression, path, urlencode({"query": expression, **times}), grid.steps > 1, live
        )
        for warning in answer.warnings or ():
            if warning not in self._warned and len(self._warned) < 100:
                self._warned.add(warning)
                log.warning("%s warns: %s", self.url, self._quotable(warning))
        if answer.data.result_type not in ("vector", "matrix"):
            raise BadQuery(f"it gives a {answer.data.result_type}, not a series for each host")
        if answer.data.result_type == "matrix" and grid.steps == 1:
            raise BadQuery("it gives a range of values; put it in a function such as rate() or avg_over_time()")
        try:
            return to_matrix(answer, grid)
        except ValueError as error:
            raise Unreachable(f"{self.url} gave a malformed answer: {error}") from None

    def close(self) -> None:
        """Makes the queries under way fail at once."""
        self._closed.set()
        for connection in list(self._connections):
            connection.abort()

    def pause(self, failures: int) -> None:
        """Waits longer for each failure in a row."""
        self._closed.wait(min(self.first_pause * 2 ** (failures - 1) * random.uniform(1, 1.5), _LONGEST_PAUSE))

    def _ask_with_retries(self, expression: str, path: str, form: str, divisible: bool, live: bool) -> Answer:
        """Retries a failure or a partial answer, unless retrying did not help the last time."""
        for attempt in count(1):
            last = attempt >= (_LIVE_ATTEMPTS if live else _ATTEMPTS) or self._closed.is_set()
            self._respect_retry_after()
            try:
                answer = self._ask(path, form, divisible)
            except _Transient as failure:
                if last:
                    raise Unreachable(f"cannot query {self.url}: {failure}") from None
            except _Unevaluated as refusal:
                if last or attempt >= _FEW_ATTEMPTS or expression in self._refused:
                    self._refused.add(expression)
                    raise BadQuery(str(refusal)) from None
            else:
                self._refused.discard(expression)
                if not answer.partial or live or time.monotonic() < self._partial_until:
                    break
                if last or (attempt >= _FEW_ATTEMPTS and not self._patient):
                    self._partial_until = time.monotonic() + _STAYS_PARTIAL
                    break
            self.pause(attempt)
        return answer

    def _respect_retry_after(self) -> None:
        """It holds for all of this client's queries."""
        if (left := self._not_before - time.monotonic()) > 0:
            if not self._patient and left > _BRIEF_PAUSE:
                raise Unreachable(self._pause_message)
            self._closed.wait(left)

    def _ask(self, path: str, form: str, divisible: bool) -> Answer:
        try:
            response = self._post(path, form)
        except ssl.SSLCertVerificationError as error:
            hint = "for a private authority, set prometheus.ca_file"
            raise Unreachable(f"the certificate of {self.url} is not trusted: {error.verify_message}; {hint}") from None
        except SlowAnswer:
            cause = f"no answer within {format_duration(self._settings.timeout)} (prometheus.timeout)"
            raise TooMuch(cause, slow=True) if divisible else _Transient(cause) from None
        except OSError as error:
            raise _Transient(self._quotable(error.strerror or str(error) or "no answer")) from None
        status, body = response.status, response.body
        if 300 <= status < 400:
            target = self._quotable(re.sub(r"(?<=//)[^/]*@|[?#].*", "", response.headers.get("Location", "")))
            raise Unreachable(f"{self.url} redirects to {target}; redirects are not followed, so give the final URL")
        if status in (401, 403):
            keys = "prometheus.token_file, username, password_file and tenant"
            raise Unreachable(f"{self.url} refuses access (HTTP {status}); check {keys}")
        if len(body) > LONGEST_BODY:
            cause = f"the answer is larger than {LONGEST_BODY >> 20} MiB"
            raise TooMuch(cause) if divisible else BadQuery(cause)
        try:
            answer = _ANSWER.decode(body)
        except (ValueError, RecursionError):
            answer = Answer()
        if status < 300 and answer.status == "success":
            return answer
        cause = self._quotable(answer.error or body[:1000].decode(errors="replace"))
        if status >= 400 and (seconds := min(response.retry_after, _LONGEST_RETRY_AFTER)):
            self._pause_message = f"{self.url} asks for a pause of {format_duration(round(seconds))} (HTTP {status})"
            if self._patient and seconds > _BRIEF_PAUSE and time.monotonic() >= self._not_before:
                log.warning("%s", self._pause_message)
            self._not_before = max(self._not_before, time.monotonic() + seconds)
            raise _Transient(f"HTTP {status}: {cause}")
        slow = status == 504 or (status in (422, 500, 503) and bool(_TOO_SLOW.search(cause)))
        if divisible and (slow or (status in (400, 422, 500, 503) and _OVER_A_LIMIT.search(cause))):
            raise TooMuch(cause, slow)
        # A store's limit comes as an RPC error too, but is one query's fault and must not stop the others.
        store_down = status == 422 and _STORE_DOWN.search(cause) and not _OVER_A_LIMIT.search(cause)
        if store_down or status in (408, 429) or status >= 500:
            raise _Transient(f"HTTP {status}: {cause}")
        if answer.status == "error" and status == 422:
            raise _Unevaluated(cause)
        if answer.status == "error" and status != 404:
            raise BadQuery(cause)
        raise Unreachable(
            f"{self.url} is not a Prometheus query API (HTTP {status} for {self._endpoint.path}{path}); "
            "the URL may lack a path prefix, such as Mimir's /prometheus"
        )

    def _post(self, path: str, form: str) -> Response:
        settings, endpoint = self._settings, self._endpoint
        headers = {
            **self._with_secrets(settings.request_headers),
            "Content-Type": "application/x-www-form-urlencoded",
            "Accept-Encoding": "gzip" if self.compressed else "identity",
        }
        with closing(Connection(endpoint, self._tls, settings.timeout)) as connection:
            self._connections.add(connection)
            try:
                if self._closed.is_set():
                    raise ConnectionAbortedError("the client is closed")
                return connection.request(endpoint.path + path, headers, form.encode())
            finally:
                self._connections.discard(connection)

    @staticmethod
    def _with_secrets(read: Callable[[], T]) -> T:
        try:
            return read()
        except UserError as error:
            raise Unreachable(str(error)) from None

    def _quotable(self, text: str) -> str:
        """A server's words as one short line. A proxy's error page may echo the request's headers."""
        for secret in self._with_secrets(self._settings.credentials):
            text = text.replace(secret, "<secret>")
        return "".join(filter(str.isprintable, " ".join(text.split())[:400]))
