"""A `Monitor` that reports a game's own returns, however the rewards above it are scaled."""

from typing import Any, SupportsFloat

import gymnasium as gym
from stable_baselines3.common.monitor import Monitor

from sb3x.wrappers.stack import has_flag

_Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]


def monitored(env: gym.Env, **monitor_kwargs: Any) -> gym.Env:
    """`Monitor(env, ...)`. The learner's rewards pass through unchanged."""
    if not has_flag(env, "keeps_score"):
        return Monitor(env, **monitor_kwargs)
    swap = _ScoreAsReward(env, env.unwrapped)
    return _RewardRestored(Monitor(swap, **monitor_kwargs), swap)


class _ScoreAsReward(gym.Wrapper):
    def __init__(self, env: gym.Env, game: Any) -> None:
        super().__init__(env)
        self._game = game
        self._counted = 0.0
        self.held_reward: SupportsFloat = 0.0

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self._counted = 0.0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> _Step:
        observation, self.held_reward, terminated, truncated, info = self.env.step(action)
        gain, self._counted = self._game.score - self._counted, self._game.score
        return observation, gain, terminated, truncated, info


class _RewardRestored(gym.Wrapper):
    def __init__(self, env: gym.Env, swap: _ScoreAsReward) -> None:
        super().__init__(env)
        self._swap = swap

    def step(self, action: Any) -> _Step:
        observation, _, terminated, truncated, info = self.env.step(action)
        return observation, self._swap.held_reward, terminated, truncated, info
