"""Zeroed memory that can grow without a copy. The series' tables are most of the daemon, and a copy would double it."""

import mmap
import sys
from contextlib import suppress

Buffer = bytearray | mmap.mmap
_HUGE_PAGE = 2 * 1024**2
_LARGE = 8 * _HUGE_PAGE


def allocate(size: int) -> Buffer:
    """At least `size` bytes. The pages of a large one take no memory until they are written."""
    if size < _LARGE or sys.platform != "linux":
        return bytearray(size)
    memory = mmap.mmap(-1, _whole_pages(size), mmap.MAP_PRIVATE)
    with suppress(OSError):  # as numpy does: huge pages speed up scoring, and the fork for a snapshot
        memory.madvise(mmap.MADV_HUGEPAGE)
    return memory


def enlarge(memory: Buffer, size: int) -> Buffer:
    r"""In place, by mremap(2), unless it is small or an array still uses it.

    >>> enlarge(bytearray(b"ab"), 3)
    bytearray(b'ab\x00')
    """
    if size <= len(memory):
        return memory
    if isinstance(memory, mmap.mmap):
        with suppress(BufferError):
            memory.resize(_whole_pages(size))
            return memory
    larger = allocate(size)
    larger[: len(memory)] = memory
    return larger


def _whole_pages(size: int) -> int:
    """Linux aligns a mapping to huge pages only if its size is."""
    return -(-size // _HUGE_PAGE) * _HUGE_PAGE
