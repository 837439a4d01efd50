"""A `Monitor`'s work, for VecEnvs that step all their envs in one call."""

import time
from abc import abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from sb3x.envs.batched import copy_of_lane
from sb3x.types import Observation
from sb3x.vec.masks import MaskedVecEnv
from sb3x.wrappers.stack import env_name, has_flag

Infos = list[dict[str, Any]]
Transitions = tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Infos]

_HISTORIES = {"episode_returns": "r", "episode_lengths": "l", "episode_times": "t"}
_GETTERS = {
    "get_episode_rewards": "episode_returns",
    "get_episode_lengths": "episode_lengths",
    "get_episode_times": "episode_times",
    "get_total_steps": "total_steps",
}


class MonitoredVecEnv(MaskedVecEnv):
    """Behaves as if each env were in a `Monitor`, whose attributes and getters it serves."""

    def __init__(self, env: gym.Env, envs: list[Any]) -> None:
        self.envs, n_envs = envs, len(envs)
        super().__init__(n_envs, env.observation_space, env.action_space)
        self._setup_masks(env_name(env))
        self._returns = np.zeros(n_envs)
        self._lengths = np.zeros(n_envs, dtype=int)
        self._start_time = time.time()
        self._abandoned_steps = np.zeros(n_envs, dtype=int)
        self._histories: list[dict[str, list[Any]]] = [
            {name: [] for name in _HISTORIES} for _ in range(n_envs)
        ]

    def _end_episode(self, env: int) -> dict[str, Any]:
        """Its `info["episode"]`."""
        score = float(self.envs[env].score if has_flag(self, "keeps_score") else self._returns[env])
        seconds = time.time() - self._start_time
        episode = {"r": round(score, 6), "l": int(self._lengths[env]), "t": round(seconds, 6)}
        for name, key in _HISTORIES.items():
            self._histories[env][name].append(episode[key])
        self._returns[env] = self._lengths[env] = 0
        return episode

    def _abandon_episodes(self, envs: Any) -> None:
        self._abandoned_steps[envs] += self._lengths[envs]
        self._returns[envs] = self._lengths[envs] = 0

    def _monitor_attr(self, env: int, name: str) -> Any:
        """None if a `Monitor` has no such thing."""
        history = self._histories[env]
        if name in _GETTERS:
            return lambda: self._monitor_attr(env, _GETTERS[name])
        if name == "total_steps":
            unended = self._abandoned_steps[env] + self._lengths[env]
            return sum(history["episode_lengths"]) + int(unended)
        return history.get(name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in (*_HISTORIES, *_GETTERS, "total_steps"):
            return [self._monitor_attr(env, attr_name) for env in self._get_indices(indices)]
        return [getattr(self.envs[env], attr_name) for env in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]


class RestartingVecEnv(MonitoredVecEnv):
    """For envs that can be stepped together, and reset one by one."""

    @abstractmethod
    def _step_all(self) -> Transitions:
        """What gymnasium's `step` returns, for every env."""

    @abstractmethod
    def _restart(self, ended: list[int], observations: Observation, infos: Infos) -> Observation:
        """Reset these envs. Returns the observations of all."""

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, infos = self._step_all()
        self._returns += rewards
        self._lengths += 1
        for info, is_timeout in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_timeout
        dones = terminated | truncated
        if ended := dones.nonzero()[0].tolist():
            for env in ended:
                infos[env]["terminal_observation"] = copy_of_lane(observations, env)
                infos[env]["episode"] = self._end_episode(env)
            observations = self._restart(ended, observations, infos)
        return observations, rewards.astype(np.float32), dones, infos
