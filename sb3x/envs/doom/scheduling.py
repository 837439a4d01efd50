"""Keeps an engine and its caller on one core while they take turns. For Linux.

They trade messages at every tic, and only one of them works at a time. Left alone, the system wakes
each on another core, which is slow to rouse if it is idle and has a queue if it is not.
"""

import ctypes
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_THIS_THREAD = 0


class SharedCore:
    """The engine follows its caller, so the system still chooses the core and spreads the load."""

    def __init__(self, engine_pid: int) -> None:
        self._engine_pid = engine_pid
        self._present_core = ctypes.PyDLL(None).sched_getcpu  # Unlike CDLL, it keeps the GIL.
        self._engine_core = -1
        # A message is sent under a lock, so an engine that woke at once would only have to wait.
        with suppress(OSError):
            if os.sched_getscheduler(engine_pid) == os.SCHED_OTHER:
                os.sched_setscheduler(engine_pid, os.SCHED_BATCH, os.sched_param(0))

    def call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        allowed, core = os.sched_getaffinity(_THIS_THREAD), self._present_core()
        try:
            if core != self._engine_core:
                _hold(self._engine_pid, {core})
                self._engine_core = core
            _hold(_THIS_THREAD, {core})
            return method(*arguments)
        finally:
            _hold(_THIS_THREAD, allowed)


def _hold(pid: int, cores: set[int]) -> None:
    try:  # noqa: SIM105 - Context managers on this path cost a twentieth of a step.
        os.sched_setaffinity(pid, cores)
    except (OSError, ValueError):  # A sandbox may refuse, or the engine may have died.
        pass
