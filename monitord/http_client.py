"""The HTTP client of the agent, the commands and the query source.

It follows no redirect and uses no proxy, so credentials go only to the endpoint that the user named.
"""

import gzip
import http.client
import socket
import ssl
import time
import zlib
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import IO, NamedTuple

from monitord import __version__
from monitord.config.agent import Endpoint
from monitord.errors import UserError

CONNECT_SECONDS = 10.0
LONGEST_BODY = 256 * 1024**2


class Response(NamedTuple):
    status: int
    reason: str
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def retry_after(self) -> float:
        """In seconds. The header holds those, or a date."""
        value = self.headers.get("Retry-After", "").strip()
        try:
            return float(value) if value.isdecimal() else max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
        except (ValueError, OverflowError):
            return 0.0


class SlowAnswer(TimeoutError):
    """The server took the connection, but did not answer in time."""


def tls_context(ca_file: str | Path | None, setting: str) -> ssl.SSLContext:
    """Trusts the certificates in `ca_file`, or else the system's. An error names `setting` as the file's source."""
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot load the certificates in {ca_file} ({setting}): {error.strerror}") from None
    if ca_file:
        # From Python 3.13 this flag refuses an authority without a key usage, as `openssl req -x509` makes them.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


class Connection:
    """Opens at the first request and is kept alive. Only `abort` may be called from another thread."""

    def __init__(self, endpoint: Endpoint, tls: ssl.SSLContext | None, timeout: float) -> None:
        host, port, patience = endpoint.host, endpoint.port, min(timeout, CONNECT_SECONDS)
        self._http = (
            http.client.HTTPSConnection(host, port, timeout=patience, context=tls)
            if endpoint.tls
            else http.client.HTTPConnection(host, port, timeout=patience)
        )
        self._timeout = timeout
        self._socket: socket.socket | None = None  # http.client drops its own while a last answer is being read
        self._aborted = False

    def request(
        self,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        limit: int = LONGEST_BODY,
        into: IO[bytes] | None = None,
    ) -> Response:
        """A POST, or without a body a GET. Reading stops once past `limit` bytes. Raises only `OSError`.

        The body of a 200, whatever its size, goes `into` a file if one is given.
        """
        reused = self._http.sock is not None
        try:
            if not reused:
                self._connect()
            return self._exchange(path, {"User-Agent": f"monitord/{__version__}", **headers}, body, limit, into)
        except OSError as error:
            self.close()
            if reused and not into and not isinstance(error, TimeoutError):  # the other end closed it while it was idle
                return self.request(path, headers, body, limit)
            raise

    def close(self) -> None:
        self._http.close()

    def abort(self) -> None:
        """Makes the request under way, and every later one, fail."""
        self._aborted = True
        if self._socket:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _connect(self) -> None:
        try:
            self._http.connect()
        except UnicodeError:
            raise ConnectionError("that is not a valid host name") from None
        self._socket = self._http.sock
        self._http.sock.settimeout(self._timeout)
        if self._aborted:
            raise ConnectionAbortedError("the client is closed")

    def _exchange(
        self, path: str, headers: dict[str, str], body: bytes | None, limit: int, into: IO[bytes] | None
    ) -> Response:
        try:
            self._http.request("GET" if body is None else "POST", path, body, headers)
            with self._http.getresponse() as response:
                packed = response.getheader("Content-Encoding") == "gzip"
                stream = gzip.GzipFile(fileobj=response) if packed else response
                content = bytearray()
                while into and response.status == 200 and (piece := stream.read(1024**2)):
                    into.write(piece)
                while len(content) <= limit and (piece := stream.read(min(limit + 1, 1024**2))):
                    content += piece
                if len(content) > limit:
                    self.close()
                elif response.length:
                    raise EOFError
                return Response(response.status, response.reason, response.headers, bytes(content))
        except TimeoutError:
            raise SlowAnswer("timed out") from None
        except http.client.RemoteDisconnected:
            raise ConnectionError("the server gave no answer (perhaps the URL needs https)") from None
        except (EOFError, http.client.IncompleteRead):
            raise ConnectionError("the answer was cut short") from None
        except (http.client.HTTPException, zlib.error, ValueError):
            raise ConnectionError("the answer is not HTTP") from None
