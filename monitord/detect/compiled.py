"""Loops over series are compiled by numba, and kept on disk so that only the first start has to wait for that."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from monitord.errors import UserError

try:
    import numba
except OSError as error:
    raise UserError(
        f"cannot compile the detector: {error}. Under systemd, the unit must not set MemoryDenyWriteExecute"
    ) from None

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # one row of a `Table`, whose columns compiled code reads and writes as attributes
single = cast(Callable[[float], float], np.float32)  # keeps arithmetic in the 32 bits in which state is stored
_jit: Any = numba.njit


def _cache_folder() -> str:
    """Named after the source, because numba does not notice a change in a function that a kernel calls."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    own = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache"), "monitord")
    base = os.environ.get("CACHE_DIRECTORY") or os.path.expanduser(own)  # noqa: PTH111 (Path's raises without a home)
    return str(Path(base, digest.hexdigest()[:16]))


_FOLDER = _cache_folder()


def kernel(function: Function) -> Function:
    """Compiled code that Python calls."""
    compiled = _jit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _FOLDER  # type: ignore[attr-defined]
    with suppress(RuntimeError):  # nowhere to write, so each start compiles anew
        compiled.enable_caching()
    numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]
    return cast(Function, compiled)


def compiled(function: Function) -> Function:
    """Code that kernels call. It allocates nothing, so it can do without counting references (`_nrt`)."""
    return cast(
        Function, _jit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)
    )


@compiled
def higher(a: float, b: float) -> float:
    """`max` in one instruction, which numba's is not, since it looks out for NaN."""
    return a if a > b else b


@compiled
def lower(a: float, b: float) -> float:
    return a if a < b else b
