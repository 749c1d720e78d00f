"""Who may do what. Decides from a request's headers alone, before its body is read."""

import base64
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

from monitord.config.root import Config
from monitord.config.server import is_loopback
from monitord.errors import UserError
from monitord.server.http import tokens
from monitord.sources.refusals import Refusal

_PROXY_HEADERS = (
    "forwarded", "via", "x-real-ip", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-forwarded-server"
)  # fmt: skip


class Grant(NamedTuple):
    host: str | None = None  # the only host that the sender may speak for
    expires: float = math.inf


class Authoriser:
    """Built anew at each reload. Header names are looked up in lower case."""

    def __init__(self, config: Config) -> None:
        auth, self._normalise = config.server.auth, config.hosts.normalise
        self._keys = [tokens.read_key(name) for name in auth.key_files]
        revoked = tokens.Revocations(auth.revoked_file)
        self._revoked_ids = revoked.ids
        try:
            self._revoked_until = dict(sorted((self._normalise(host), time) for host, time in revoked.hosts))
        except ValueError as error:
            raise UserError(f"{auth.revoked_file}: {error}") from None
        self._external_authority = urlsplit(config.server.external_url or "").netloc.lower()
        # An agent sends the same token with every request. A token that is refused takes no room.
        self._verified = lru_cache(config.server.limits.hosts)(self._verify)

    def authorise(
        self, method: str, version: str, headers: Mapping[str, str], right: tokens.Right, now: float
    ) -> Grant:
        scheme, _, credential = headers.get("authorization", "").partition(" ")
        if not self._keys:
            _require_direct(version, headers)
        if not self._keys or scheme.lower() != "bearer":  # a browser adds Basic credentials by itself
            self._require_own_site(method, headers)
        if not self._keys:
            return Grant()
        try:
            claims, grant = self._verified(_token(scheme.lower(), credential.strip()))
        except ValueError as error:
            raise Refusal("unauthenticated", str(error)) from None
        if now >= grant.expires:
            raise Refusal("unauthenticated", f"token {claims.id} has expired")
        if not claims.grants(right):
            raise Refusal("forbidden", f"token {claims.id} lacks the {right} right")
        return grant

    def _verify(self, token: str) -> tuple[tokens.Claims, Grant]:
        claims = tokens.verify(token, self._keys)
        grant = Grant(claims.host and self._normalise(claims.host), claims.expires or math.inf)
        if claims.id in self._revoked_ids or claims.issued <= self._revoked_until.get(grant.host or "", -math.inf):
            raise ValueError(f"token {claims.id} is revoked")
        return claims, grant

    def _require_own_site(self, method: str, headers: Mapping[str, str]) -> None:
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site == "same-origin":
            return
        if origin is not None:
            authority = origin.lower().partition("://")[2]
            own = (
                site is None and authority and authority in (headers.get("host", "").lower(), self._external_authority)
            )
        else:
            # An alert's link leads here from another site, which cannot read the page that opens.
            own = site in (None, "none") or (method == "GET" and headers.get("sec-fetch-dest") == "document")
        if not own:
            raise Refusal("forbidden", "a web page of another site may not use this server")


def _require_direct(version: str, headers: Mapping[str, str]) -> None:
    """Without credentials, the only proof of a right is to be on this machine."""
    # By default nginx adds no header of its own, but it speaks HTTP/1.0 in this way.
    like_nginx = version == "1.0" and "host" in headers and headers.get("connection") == "close"
    if like_nginx or any(map(headers.__contains__, _PROXY_HEADERS)):
        raise Refusal("forbidden", "a request through a proxy needs credentials; set server.auth.key_files")
    if not _names_loopback(headers.get("host", "localhost")):  # a page can point its own DNS name at 127.0.0.1
        raise Refusal("forbidden", "without server.auth.key_files, the Host header must be localhost or 127.0.0.1")


@lru_cache(16)
def _names_loopback(authority: str) -> bool:
    try:
        return is_loopback(urlsplit("//" + authority).hostname or "")
    except ValueError:
        return False


def _token(scheme: str, credential: str) -> str:
    if scheme == "bearer":
        return credential
    if scheme == "basic":
        return base64.b64decode(credential).decode(errors="replace").partition(":")[2].strip()
    raise ValueError("this server needs a token: send `Authorization: Bearer TOKEN`, or give it as the password")
