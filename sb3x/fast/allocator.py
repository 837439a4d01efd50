"""Stops glibc from handing a large batch's temporaries back to the system after each batch.

Each batch would fetch them anew, with a page fault for every 4 KiB.
"""

import ctypes
import os
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_BLOCK_KEPT = 32 * 2**20  # The most that glibc allows.
_MOST_KEPT = 256 * 2**20


def keep_freed_memory() -> None:
    """For the whole process. It does nothing without glibc, or if the user has tuned its malloc."""
    is_tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "") or any(
        f"MALLOC_{name}_THRESHOLD_" in os.environ for name in ("TRIM", "MMAP")
    )
    if platform.libc_ver()[0] == "glibc" and not is_tuned:
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_BLOCK_KEPT)
        libc.mallopt(_M_TRIM_THRESHOLD, _MOST_KEPT)
