"""Envs that envpool steps in one call, on its own threads."""

from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from sb3x.envs.pooled import Pool, PooledEnv, refuse_options
from sb3x.errors import InputError
from sb3x.vec.cores import usable_cores
from sb3x.vec.episodes import MonitoredVecEnv
from sb3x.wrappers.stack import env_name


class PooledVecEnv(MonitoredVecEnv):
    """Behaves as a `DummyVecEnv` of `n_envs` copies of `env`, each in a `Monitor`."""

    def __init__(self, env: PooledEnv, n_envs: int) -> None:
        self._env = env
        super().__init__(n_envs, env.observation_space, env.action_space)
        self._setup_masks(env_name(env))
        self._pool: Pool | None = None
        self._setup_monitors()

    def reset(self) -> VecEnvObs:
        refuse_options(next(filter(None, self._options), None))
        if self._pool is None or self._seeds[0] is not None:
            n_threads = min(self.num_envs, usable_cores())
            self._pool = Pool(self._env, self.num_envs, self._seeds[0], n_threads)
        self._reset_seeds()
        self._abandon_episodes(slice(None))
        return self._pool.reset()

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = np.asarray(actions)

    def step_wait(self) -> VecEnvStepReturn:
        if self._pool is None:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        observations, rewards, terminated, truncated = self._pool.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        dones = terminated | truncated
        timeouts = (truncated & ~terminated).tolist()
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": each} for each in timeouts]
        if len(ended := dones.nonzero()[0]):
            for index in ended.tolist():
                infos[index]["terminal_observation"] = observations[index].copy()
                infos[index]["episode"] = self._end_episode(index)
            # Left alone, the pool would spend the next step on these resets.
            observations[ended] = self._pool.reset(ended)
        return observations, rewards, dones, infos

    def close(self) -> None:
        self._pool = None

    def render(self, mode: str | None = None) -> NoReturn:
        self._refuse("render")

    def get_images(self) -> NoReturn:
        self._refuse("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attr_of(env, self._env, attr_name) for env in self._get_indices(indices)]

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        if not callable(self._monitor_attr(0, name)):
            self._refuse(name)
        return [method() for method in self.get_attr(name, indices)]

    def _refuse(self, name: str) -> NoReturn:
        raise InputError(
            f"envpool's envs are no Python objects, and have no {name}(). For that, make the env "
            "without the `envpool:`."
        )
