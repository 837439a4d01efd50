"""An object that lives in a Python process of its own, for an engine that cannot share one.

It does not use multiprocessing, so it works in a VecEnv's worker too, and never imports torch or
the user's script. The process ends when its input does, even if the parent is killed.
"""

import os
import pickle
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import cloudpickle

from sb3x.errors import InputError

_SECONDS_TO_CLOSE = 10


class Hosted:
    """Holds `make()`, whose `close()` is called at the end."""

    def __init__(self, name: str, make: Callable[[], Any]) -> None:
        self._name = name
        self._n_requests = 0
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # The parent decides what Ctrl-C means.
        )
        self.close = weakref.finalize(self, _stop, self._process, os.getpid())
        try:
            self._ask(make)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, *args: Any) -> Any:
        if not self.close.alive:
            raise InputError(f"This {self._name} env is closed.")
        return self._ask((method, args))

    def _ask(self, request: Any) -> Any:
        self._n_requests += 1
        try:
            _send(self._process.stdin, (self._n_requests, request))
            number = 0
            while number != self._n_requests:  # Ctrl-C may have left an earlier reply unread.
                number, reply = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            self.close()
            raise RuntimeError(
                f"The process of {self._name} died, with exit code {self._process.returncode}."
            ) from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def _stop(process: Any, owner: int) -> None:
    if os.getpid() != owner:  # A forked copy must leave the engine to its owner.
        return
    with suppress(subprocess.TimeoutExpired):
        process.communicate(timeout=_SECONDS_TO_CLOSE)
    process.kill()
    process.wait()


def _portable(error: Exception) -> Exception:
    """The error as one that the parent can rebuild without the engine's package."""
    if isinstance(error, InputError):
        return error
    portable = RuntimeError(f"{type(error).__name__}: {error}")
    portable.add_note("".join(traceback.format_exception(error)))
    return portable


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the engine prints must not mix with the replies.
    guest = None
    with suppress(EOFError, BrokenPipeError), replies:
        while True:
            number, request = pickle.load(sys.stdin.buffer)
            try:
                if guest is None:
                    guest, reply = request(), None
                else:
                    method, args = request
                    reply = getattr(guest, method)(*args)
            except Exception as error:
                reply = _portable(error)
            _send(replies, (number, reply))
    if guest is not None:
        guest.close()


if __name__ == "__main__":
    _serve()
