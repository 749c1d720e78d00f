"""Secrets come from files or systemd credentials, never from the config file or the command line."""

import os
from pathlib import Path

from monitord.errors import UserError


def secret_path(name: str | Path) -> Path:
    """Under systemd a relative name is a credential (`LoadCredential=`); elsewhere it is an ordinary path."""
    return Path(os.environ.get("CREDENTIALS_DIRECTORY", ""), name)


def read_secret(name: str | Path) -> str:
    """The file's text without the white space around it. An error names the file and never quotes from it."""
    path = secret_path(name)
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise UserError(f"cannot read the secret in {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"the secret in {path} is not UTF-8 text") from None
    if not secret:
        raise UserError(f"the secret file {path} is empty")
    return secret


def read_token(name: str | Path) -> str:
    """A secret fit for an HTTP header. HTTP libraries refuse any other with an error that quotes it."""
    token = read_secret(name)
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise UserError(f"{secret_path(name)} must hold one token and nothing else")
    return token
