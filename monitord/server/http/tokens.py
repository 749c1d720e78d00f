"""Tokens that carry their own rights, signed with HMAC-SHA256, so that the daemon needs no list of them.

A token is `monitord1.<claims>.<signature>`, with both parts in unpadded URL-safe base64.
"""

import base64
import hmac
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import msgspec

from monitord.errors import UserError
from monitord.secrets import read_secret, secret_path

Right = Literal["write", "read", "admin"]  # admin includes read

_FORMAT = "monitord1"
_SHORTEST_KEY = 32


class Claims(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An unknown claim may be a restriction from a later release, so it is refused rather than ignored."""

    id: str
    rights: tuple[Right, ...]
    issued: float
    host: str | None = None
    expires: float | None = None

    def grants(self, right: Right) -> bool:
        return right in self.rights or (right == "read" and "admin" in self.rights)


def new_key() -> str:
    return secrets.token_urlsafe(32)


def new_id() -> str:
    return secrets.token_hex(8)


def read_key(name: str | Path) -> bytes:
    key = read_secret(name)
    if len(key) < _SHORTEST_KEY or key.startswith(_FORMAT + "."):
        raise UserError(f"{secret_path(name)} does not hold a signing key; make one with `monitord token init FILE`")
    return key.encode()


def sign(claims: Claims, key: bytes) -> str:
    signed = f"{_FORMAT}.{_encode(msgspec.json.encode(claims))}"
    return f"{signed}.{_signature(signed, key)}"


def verify(token: str, keys: Sequence[bytes]) -> Claims:
    """Raises ValueError unless one of `keys` signed it."""
    signed, _, signature = token.rpartition(".")
    if not (token.isascii() and any(hmac.compare_digest(signature, _signature(signed, key)) for key in keys)):
        raise ValueError("the token was not signed with this server's key")
    return claims_of(token)


def claims_of(token: str) -> Claims:
    """What a token says of itself, unverified. Raises ValueError."""
    try:
        version, payload, _ = token.split(".")
        if version == _FORMAT:
            return msgspec.json.decode(base64.urlsafe_b64decode(payload + "=="), type=Claims)
    except (ValueError, msgspec.DecodeError):
        pass
    raise ValueError("this is not a token of this release of monitord")


class Revocations:
    """A text file whose lines are `token ID`, or `host NAME TIME` for that host's tokens made until then."""

    def __init__(self, path: Path | None) -> None:
        self.ids: set[str] = set()
        self.hosts: list[tuple[str, float]] = []
        try:
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path else []
        except OSError as error:
            raise UserError(f"cannot read the revoked tokens in {path}: {error.strerror}") from None
        for number, line in enumerate(lines, 1):
            match line.split():
                case []:
                    pass
                case [first, *_] if first.startswith("#"):
                    pass
                case ["token", identifier] if is_id(identifier.lower()):
                    self.ids.add(identifier.lower())
                case ["host", *name, time] if name and time.replace(".", "", 1).isdecimal():
                    self.hosts.append((" ".join(name), float(time)))
                case _:
                    raise UserError(f"{path}:{number}: expected `token ID` or `host NAME UNIX-TIME`")


def is_id(text: str) -> bool:
    return len(text) == 16 and not text.strip("0123456789abcdef")


def _signature(signed: str, key: bytes) -> str:
    return _encode(hmac.digest(key, signed.encode(), "sha256"))


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()
