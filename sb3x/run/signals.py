"""Turns Ctrl-C and SIGTERM into a request to stop, which the run grants between updates."""

import os
import signal
import threading
import time
from contextlib import suppress
from typing import Any, Self

from sb3x.errors import notify

# `timeout` and some launchers send one signal to the process, and again to its group.
_SECONDS_OF_ECHO = 0.5


class StopRequest:
    """A second signal stops at once. Off the main thread it does nothing."""

    def __init__(self) -> None:
        self._signal: int | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._receive)
        return self

    def __exit__(self, _kind: Any, error: BaseException | None, _traceback: Any) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if self.is_made and isinstance(error, Exception):
            # Ctrl-C also reaches an env's own processes, whose end may be the cause.
            notify(f"The run failed while it was stopping, before its checkpoint: {error}")
        if isinstance(error, Exception | None):
            self.grant()

    @property
    def is_made(self) -> bool:
        return self._signal is not None

    def grant(self) -> None:
        """Raises what the signal stands for, if one has come."""
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        if self._signal is not None:
            raise SystemExit(128 + self._signal)

    def _receive(self, number: int, _frame: Any) -> None:
        if self._signal is None:
            self._signal, self._came_at = number, time.monotonic()
            with suppress(OSError):  # Not `print`, which the signal may have interrupted.
                os.write(2, b"\nsb3x: saving after this update. Ctrl-C again stops at once.\n")
        elif time.monotonic() - self._came_at > _SECONDS_OF_ECHO:
            self.grant()
