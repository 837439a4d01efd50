"""Envs stepped on threads, which pays where each waits for an engine in another process."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from functools import partial

import gymnasium as gym

from sb3x.vec.cores import usable_cores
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
        self._n_threads = min(self.num_envs, usable_cores())
        self._pool = ThreadPoolExecutor(self._n_threads, "sb3x-env")

    def close(self) -> None:
        self._pool.shutdown()
        super().close()

    def _step_envs(self, indices: Iterable[int]) -> None:
        # Each thread takes the next env when it is free, so a reset holds up no other env.
        step = partial(super()._step_envs, iter(indices))
        steps = []
        try:
            for _ in range(self._n_threads - 1):
                steps.append(self._pool.submit(step))
            step()
            for other in steps:
                other.result()
        except BaseException:
            wait(steps)  # No env may still be stepping when an error or Ctrl-C reaches the caller.
            raise
