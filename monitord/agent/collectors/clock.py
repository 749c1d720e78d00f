"""What the time daemon has told the kernel, by adjtimex(2). With no mode set, the call only reads."""

import ctypes

from monitord.agent.collectors.base import Features, HostCollector

_TIME_ERROR = 5
_STA_NANO = 0x2000
_UNBOUNDED_ERROR = 16_000_000  # µs, at which the kernel stops counting
_libc = ctypes.CDLL(None)


class _Timex(ctypes.Structure):
    _fields_ = (
        ("modes", ctypes.c_uint),
        *((name, ctypes.c_long) for name in ("offset", "freq", "maxerror", "esterror")),
        ("status", ctypes.c_int),
        ("rest", ctypes.c_byte * 256),
    )


class Clock(HostCollector):
    def collect(self, seconds: float | None) -> Features:
        timex = _Timex()
        if (state := _libc.adjtimex(ctypes.byref(timex))) < 0:  # a sandbox forbids the call
            return {}
        return {
            "clock_offset_seconds": abs(timex.offset) / (1e9 if timex.status & _STA_NANO else 1e6),
            # chrony can leave the kernel's flag unset, and yet keep its error small.
            "clock_unsynchronised": float(state == _TIME_ERROR and timex.maxerror >= _UNBOUNDED_ERROR),
        }
