"""Envs that envpool steps in one call, on its own threads."""

from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3x.envs.pooled import Pool, PooledEnv
from sb3x.errors import InputError
from sb3x.types import Observation
from sb3x.vec.cores import usable_cores
from sb3x.vec.episodes import Infos, RestartingVecEnv, Transitions
from sb3x.wrappers.arguments import refuse_options


class PooledVecEnv(RestartingVecEnv):
    """Behaves as a `DummyVecEnv` of `n_envs` copies of `env`, each in a `Monitor`."""

    def __init__(self, env: PooledEnv, n_envs: int) -> None:
        self._pool: Pool | None = None
        super().__init__(env, [env] * n_envs)

    def reset(self) -> Observation:
        refuse_options(self.env_name, next(filter(None, self._options), None))
        if self._pool is None or self._seeds[0] is not None:
            n_threads = min(self.num_envs, usable_cores())
            self._pool = Pool(self.envs[0], self.num_envs, self._seeds[0], n_threads)
        self._reset_seeds()
        self._abandon_episodes(slice(None))
        return self._pool.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.asarray(actions)

    def _step_all(self) -> Transitions:
        if self._pool is None:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        return *self._pool.step(self._actions), [{} for _ in range(self.num_envs)]

    def _restart(self, ended: list[int], observations: Observation, infos: Infos) -> Observation:
        # Left alone, the pool would spend the next step on these resets.
        observations[ended] = self._pool.reset(np.array(ended))  # type: ignore[union-attr, index]
        return observations

    def close(self) -> None:
        self._pool = None

    def render(self, mode: str | None = None) -> NoReturn:
        self._refuse("render")

    def get_images(self) -> NoReturn:
        self._refuse("render")

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        if not callable(self._monitor_attr(0, name)):
            self._refuse(name)
        return [method() for method in self.get_attr(name, indices)]

    def _refuse(self, name: str) -> NoReturn:
        raise InputError(
            f"envpool's envs are no Python objects, and have no {name}(). For that, make the env "
            "without the `envpool:`."
        )
