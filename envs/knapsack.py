"""An example of your own env that chooses among many things. Copy it, and train with

sb3x train --algo maskable_ppo --env envs/knapsack.py:Knapsack --hyperparams policy=SetPolicy \
    --rule envs/knapsack.py:best_ratio
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Observation = dict[str, np.ndarray]


class Knapsack(gym.Env):
    """Pack items, one a step, until none fits. The reward is the item's value.

    Weights and values are uniform from 0 to 1, and the sack holds about half of the total weight.
    """

    def __init__(self, n_items: int = 50) -> None:
        self.capacity = max(n_items / 4, 1.0)
        self.action_space = spaces.Discrete(n_items)  # As many options as rows: it picks a row.
        self.observation_space = spaces.Dict(
            goods=spaces.Box(0.0, 1.0, (n_items, 2), np.float32),  # A row each: weight and value.
            present=spaces.MultiBinary(n_items),  # The policy ignores the rows that have a 0 here.
            room=spaces.Box(0.0, np.inf, (1,), np.float32),  # Every row gets to see a flat part.
        )
        self.items = np.zeros((n_items, 2), np.float32)
        self.fits = np.ones(n_items, bool)
        self.room = self.capacity

    def action_masks(self) -> np.ndarray:
        return self.fits.copy()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.items = self.np_random.random(self.items.shape, np.float32)
        self.fits[:] = True
        self.room = self.capacity
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        weight, value = self.items[action].tolist() if self.fits[action] else (0.0, 0.0)
        self.room -= weight
        self.fits[action] = False
        self.fits &= self.items[:, 0] <= self.room
        return self._observe(), value, not self.fits.any(), False, {}

    def _observe(self) -> Observation:
        return {
            "goods": self.items.copy(),
            "present": self.fits.astype(np.int8),
            "room": np.array([max(self.room, 0.0)], np.float32),
        }


def best_ratio(observation: Observation, mask: np.ndarray) -> int:
    """The rule to beat: of the items that fit, the one with the most value for its weight."""
    weights, values = observation["goods"].T
    return int(np.where(mask, values / (weights + 1e-9), -1.0).argmax())


def most_valuable(observation: Observation, mask: np.ndarray) -> int:
    """A poorer rule, for --imitate to start from."""
    return int(np.where(mask, observation["goods"][:, 1], -1.0).argmax())
