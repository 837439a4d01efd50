"""The subprocess side of `WorkerVecEnv`."""

import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np

from sb3x.vec.local import LocalVecEnv

SECONDS_TO_CLOSE = 5


@dataclass
class Failure:
    """An exception on its way to the parent process."""

    pickled: bytes
    trace: str

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        try:
            pickled = cloudpickle.dumps(error)
            pickle.loads(pickled)
        except Exception:
            pickled = pickle.dumps(RuntimeError(f"{type(error).__name__}: {error}"))
        return cls(pickled, "".join(traceback.format_exception(error)))

    def error(self, index: int) -> Exception:
        error: Exception = pickle.loads(self.pickled)
        error.add_note(f"Raised in the worker of env {index}:\n{self.trace}")
        return error


class HostedEnv(LocalVecEnv):
    """A worker's one env. Its masks travel with its observations, which saves a round trip."""

    def describe(self) -> tuple[Any, ...]:
        spaces = self.observation_space, self.action_space
        return *spaces, self.env_name, self.metadata, self.dependent_choices

    def masks(self) -> tuple[Any, Any]:
        """The flat ones, and that of the first of its dependent choices. Either may be None."""
        first = self.dependent_choices and self.action_masks_after([()])[0]
        return self._flat_masks(), first

    def restart(self, seed: int | None, options: dict[str, Any]) -> tuple[Any, ...]:
        self._seeds, self._options = [seed], [options]
        return self.reset(), self.reset_infos[0], self.masks()

    def advance(self, actions: np.ndarray) -> tuple[Any, ...]:
        self.actions = actions  # Not through step_async: the parent has audited them.
        observations, rewards, dones, infos = self.step_wait()
        return observations, rewards, dones, infos[0], self.reset_infos[0], self.masks()


def serve(connection: Connection, parent_end: Connection, pickled_env_fn: bytes) -> None:
    """Answer `(method, args, kwargs)` requests until told to close, or until the parent is gone."""
    parent_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    _keep_from_children(connection)
    threading.Thread(target=_follow_parent, daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError):
        try:
            env_fn: Callable[[], gym.Env] = pickle.loads(pickled_env_fn)
            env = HostedEnv([env_fn])
        except Exception as error:
            connection.send(Failure.of(error))
            return
        with contextlib.closing(env):
            connection.send(env.describe())
            while (request := connection.recv()) is not None:
                method, args, kwargs = request
                try:
                    reply = pickle.dumps(getattr(env, method)(*args, **kwargs))
                except Exception as error:
                    reply = pickle.dumps(Failure.of(error))
                connection.send_bytes(reply)


def _keep_from_children(connection: Connection) -> None:
    """The parent learns of this worker's death when the pipe closes, so no one else may hold it."""
    if os.name == "posix":
        os.set_inheritable(connection.fileno(), False)
        os.register_at_fork(after_in_child=connection.close)


def _follow_parent() -> None:
    """An idle worker sees its pipe close. This ends one whose env is stuck."""
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        time.sleep(SECONDS_TO_CLOSE)
        os._exit(1)
