"""The snapshot file: plain data and numeric arrays, streamed so that neither writing nor reading copies the state.

    "monitord", version (u32), CRC-32 of those (u32)    the same in every release
    length (u64), then the state in MessagePack         each array stands as an extension: its type and shape
    the arrays' bytes, in order
    CRC-32 of all the above (u32)

Numbers are little-endian.
"""

import io
import math
import struct
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitord import buffers
from monitord.detect.arrays import State

VERSION = 2
Migrations = Mapping[int, Sequence[Callable[[State], State]]]  # by the version that they start from

_MAGIC = b"monitord"
_U32, _U64 = struct.Struct("<I"), struct.Struct("<Q")
_ARRAY = 1
_CHUNK = 1024**2
_PAGE = 2000


class Corrupt(Exception):
    """The bytes are not those that were written."""


class TooNew(Exception):
    pass


def preamble(version: int = VERSION) -> bytes:
    start = _MAGIC + _U32.pack(version)
    return start + _U32.pack(zlib.crc32(start))


def write(file: io.BufferedIOBase, state: State) -> None:
    arrays: list[NDArray[Any]] = []

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            arrays.append(value)
            return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode((value.dtype.str, value.shape)))
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, float):
            return float(value)
        raise TypeError(f"a snapshot cannot hold a {type(value).__name__}")

    tree = msgspec.msgpack.encode(state, enc_hook=plain)
    checksum = 0
    for pieces in ([preamble(), _U64.pack(len(tree)), tree], *map(_pieces, arrays)):
        for piece in pieces:
            checksum = zlib.crc32(piece, checksum)
            file.write(piece)
    file.write(_U32.pack(checksum))


def read(file: io.BufferedIOBase, migrations: Migrations | None = None) -> State:
    """Raises `Corrupt` or `TooNew`. Any other error means that the file is intact, but of no use."""
    version, end = _verify(file)
    state = _decode(file, end)
    for older in range(version, VERSION):
        for step in migrations[older] if migrations else ():
            state = step(state)
    return state


def _decode(file: io.BufferedIOBase, end: int) -> State:
    """Whatever the file claims, its arrays take no more memory than it has bytes."""

    def claim(size: int) -> int:
        if not 0 <= size <= end - file.tell():
            raise ValueError("it ends too early")
        return size

    def array(code: int, description: memoryview) -> NDArray[Any]:
        kind, shape = msgspec.msgpack.decode(description, type=tuple[str, tuple[int, ...]])
        if code != _ARRAY or kind[1:2] not in tuple("biuf") or not kind[2:].isdecimal():
            raise ValueError("it holds something other than numbers")
        size = claim(math.prod(shape) * np.dtype(kind).itemsize)
        data = np.frombuffer(buffers.allocate(size), np.uint8, size)
        file.readinto(data.data)
        return data.view(kind).reshape(shape)

    try:
        file.seek(len(preamble()))
        (length,) = _U64.unpack(file.read(claim(_U64.size)))
        return msgspec.msgpack.decode(file.read(claim(length)), type=dict[str, Any], ext_hook=array)
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise ValueError(f"it cannot be decoded: {error}") from None


def paged(table: Mapping[str, object]) -> list[bytes]:
    """A table by host, encoded a part at a time, because no other thread runs during one call."""
    keys = list(table)
    pages = (keys[start : start + _PAGE] for start in range(0, len(keys), _PAGE))
    return [msgspec.msgpack.encode({key: table[key] for key in page}) for page in pages]


def unpaged(pages: list[bytes], kind: Any) -> dict[str, Any]:
    return {key: value for page in pages for key, value in msgspec.msgpack.decode(page, type=dict[str, kind]).items()}


def _verify(file: io.BufferedIOBase) -> tuple[int, int]:
    """The format's version, and where the checksum starts."""
    start = file.read(len(preamble()))
    version = int.from_bytes(start[len(_MAGIC) :][: _U32.size], "little")
    if start != preamble(version) or not version:
        raise Corrupt("it does not start as a snapshot does")
    if version > VERSION:
        raise TooNew(f"it has format {version}, and this release reads up to {VERSION}")
    end = file.seek(-_U32.size, io.SEEK_END)
    expected, checksum = file.read(), 0
    file.seek(0)
    for position in range(0, end, _CHUNK):
        checksum = zlib.crc32(file.read(min(_CHUNK, end - position)), checksum)
    if _U32.pack(checksum) != expected or end < len(start):  # a preamble alone ends in its own checksum
        raise Corrupt("its checksum is wrong")
    return version, end


def _pieces(array: NDArray[Any]) -> Iterator[bytes | memoryview]:
    """The engine's arrays are views with room to grow, so they are copied, but only a little at a time."""
    if array.nbytes <= _CHUNK:
        yield array.tobytes()
    elif array.ndim == 1 or array[0].nbytes <= _CHUNK:
        step = _CHUNK // array[0].nbytes
        for start in range(0, len(array), step):
            yield np.ascontiguousarray(array[start : start + step]).reshape(-1).view(np.uint8).data
    else:
        for part in array:
            yield from _pieces(part)
