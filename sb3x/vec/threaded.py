"""Envs stepped on threads, which pays where each waits for an engine in another process."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

from sb3x.vec.cores import usable_cores
from sb3x.vec.episodes import MonitoredVecEnv
from sb3x.vec.local import LocalVecEnv
from sb3x.vec.turns import local_class
from sb3x.wrappers.stack import has_flag


def default_vec_env(env_fns: list[Callable[[], gym.Env]]) -> LocalVecEnv:
    """Threads for envs with engines, as Doom and MetaDrive have. Other envs take turns."""
    with ExitStack() as on_failure:
        envs = [on_failure.enter_context(closing(env_fn())) for env_fn in env_fns]
        has_engines = all(has_flag(env, "has_engine") for env in envs)
        venv_class = ThreadedVecEnv if has_engines and len(envs) > 1 else local_class(envs)
        venv = venv_class([partial(lambda made: made, env) for env in envs])
        on_failure.pop_all()
    return venv


class ThreadedVecEnv(LocalVecEnv):
    """Gives what `LocalVecEnv` gives, as long as the envs share no state."""

    def __init__(self, env_fns: list[Callable[[], gym.Env]]) -> None:
        super().__init__(env_fns)
        self._n_helpers = min(self.num_envs, usable_cores() - 1)
        self._pool = ThreadPoolExecutor(max(self._n_helpers, 1), "sb3x-env")

    def close(self) -> None:
        self._pool.shutdown()
        super().close()

    def step_async(self, actions: np.ndarray) -> None:
        """The helpers begin now, and the caller joins them in `step_wait`."""
        super().step_async(actions)
        # Each thread takes the next env when it is free, so a reset holds up no other env.
        self._step = partial(super()._step_envs, iter(range(self.num_envs)))
        self._begun = [self._pool.submit(self._step) for _ in range(self._n_helpers)]

    def _step_envs(self, indices: Iterable[int]) -> None:
        try:
            self._step()
            for other in self._begun:
                other.result()
        except BaseException:
            wait(self._begun)  # No env may be stepping when an error or Ctrl-C reaches the caller.
            raise


def steps_in_turn(venv: VecEnv) -> bool:
    """Whether it is known to do nothing between `step_async` and `step_wait`."""
    inner = venv.unwrapped
    is_local = isinstance(inner, DummyVecEnv | MonitoredVecEnv)
    return is_local and not isinstance(inner, ThreadedVecEnv)
