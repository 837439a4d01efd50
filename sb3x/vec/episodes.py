"""A `Monitor`'s work, for VecEnvs that step all their envs in one call."""

import time
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3x.vec.masks import MaskedVecEnv

_HISTORIES = {"episode_returns": "r", "episode_lengths": "l", "episode_times": "t"}
_GETTERS = {
    "get_episode_rewards": "episode_returns",
    "get_episode_lengths": "episode_lengths",
    "get_episode_times": "episode_times",
    "get_total_steps": "total_steps",
}


class MonitoredVecEnv(MaskedVecEnv):
    """Behaves as if each env were in a `Monitor`, whose attributes and getters it serves."""

    def _setup_monitors(self) -> None:
        self._returns = np.zeros(self.num_envs)
        self._lengths = np.zeros(self.num_envs, dtype=int)
        self._start_time = time.time()
        self._abandoned_steps = np.zeros(self.num_envs, dtype=int)
        self._histories: list[dict[str, list[Any]]] = [
            {name: [] for name in _HISTORIES} for _ in range(self.num_envs)
        ]

    def _end_episode(self, env: int) -> dict[str, Any]:
        """Its `info["episode"]`."""
        episode = {
            "r": round(float(self._returns[env]), 6),
            "l": int(self._lengths[env]),
            "t": round(time.time() - self._start_time, 6),
        }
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

    def _attr_of(self, env: int, own: Any, name: str) -> Any:
        is_monitors = name in (*_HISTORIES, *_GETTERS, "total_steps")
        return self._monitor_attr(env, name) if is_monitors else getattr(own, name)

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]
