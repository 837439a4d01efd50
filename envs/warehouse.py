"""An example of your own env with action masks. Copy it, and train with

sb3x train --algo maskable_ppo --env envs/warehouse.py:Warehouse --hyperparams part_credit=true
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SHIP, WAIT, RESTOCK = 0, 1, 2


class Warehouse(gym.Env):
    """Each day, for each shelf: ship an item at today's price, wait, or restock at a fixed cost.

    An empty shelf cannot ship, and a full one cannot be restocked.
    """

    def __init__(self, shelves: int = 20, capacity: int = 3, days: int = 100) -> None:
        self.capacity = capacity
        self.days = days
        self.restock_cost = 0.5
        self.action_space = spaces.MultiDiscrete([3] * shelves)
        self.observation_space = spaces.Box(-1.0, 1.0, (2 * shelves,), np.float32)
        self.stock = np.zeros(shelves, dtype=int)
        self.prices = np.zeros(shelves)
        self.day = 0

    def action_masks(self) -> list[list[bool]]:
        """A row for each shelf, True where the option is legal. A flat mask works too."""
        return [[items > 0, True, items < self.capacity] for items in self.stock.tolist()]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.stock[:] = 0
        self.day = 0
        return self._open_for_the_day(), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        shipped = (action == SHIP) & (self.stock > 0)
        restocked = (action == RESTOCK) & (self.stock < self.capacity)
        self.stock += restocked
        self.stock -= shipped
        profits = self.prices * shipped - self.restock_cost * restocked
        self.day += 1
        info = {"reward_parts": profits}  # So that each shelf can learn from its own profit.
        return self._open_for_the_day(), float(profits.sum()), False, self.day >= self.days, info

    def _open_for_the_day(self) -> np.ndarray:
        self.prices = self.np_random.random(len(self.stock))
        return 2 * np.concatenate([self.stock / self.capacity, self.prices], dtype=np.float32) - 1
