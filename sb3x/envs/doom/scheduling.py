"""Keeps an engine and its caller on one core while they take turns. For Linux.

They trade messages at every tic, and only one of them works at a time. Left alone, the system wakes
each on another core, which is slow to rouse if it is idle and has a queue if it is not.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache


@cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)  # Unlike CDLL, it keeps the GIL.


def wake_gently(engine: int) -> None:
    """A message is sent under a lock, so an engine that ran at once would only have to wait."""
    with suppress(OSError):
        if os.sched_getscheduler(engine) == os.SCHED_OTHER:
            os.sched_setscheduler(engine, os.SCHED_BATCH, os.sched_param(0))


@contextmanager
def on_one_core(engine: int) -> Iterator[None]:
    """The core that this thread is on now, so that the system still spreads the load."""
    allowed = os.sched_getaffinity(0)
    try:
        with suppress(OSError, ValueError):  # A sandbox may refuse, or the engine may have died.
            core = {_libc().sched_getcpu()}
            os.sched_setaffinity(engine, core)
            os.sched_setaffinity(0, core)
        yield
    finally:
        with suppress(OSError):
            os.sched_setaffinity(0, allowed)
