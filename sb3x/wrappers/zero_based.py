"""Discrete action spaces that start at 0, which is all that SB3's policies can produce."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces


def action_start(space: gym.Space[Any]) -> np.ndarray | None:
    """The lowest action of a discrete space, or None if that is 0 or the space is another kind."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete) and np.any(space.start):
        return np.asarray(space.start)
    return None


class ZeroBasedAction(gym.ActionWrapper):
    """Numbers the actions from 0. Masks go by position, so they hold as they are."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        space = env.action_space
        assert isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        self.action_start = space.start
        if isinstance(space, spaces.Discrete):
            self.action_space = spaces.Discrete(space.n)
        else:
            self.action_space = spaces.MultiDiscrete(space.nvec)

    def action(self, action: Any) -> Any:
        return (self.action_start + action).astype(self.action_start.dtype)
