"""Keeps the daemon from holding memory that it has no use for."""

import ctypes
import importlib
import os

_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")
_M_ARENA_MAX = -8  # from malloc.h


def prepare() -> None:
    """Call it before any thread starts, and before aiohttp is imported."""
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)  # threads share one heap, so what one frees serves the others
    # On import aiohttp loads the system's trusted certificates, for a client that the daemon never uses.
    trusted = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        del os.environ["SSL_CERT_FILE"]
        if trusted is not None:
            os.environ["SSL_CERT_FILE"] = trusted


def release() -> None:
    """Hands freed pages back to the system, which malloc does by itself only at the end of its heap."""
    if _IS_GLIBC:
        _libc.malloc_trim(0)
