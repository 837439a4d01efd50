"""A gymnasium vector env to copy: all its orchards step in one call, as arrays.

    sb3x train --algo ppo --env envs/orchard.py:Orchard --n-envs 64

Each step picks one tree, and earns its fruit. Fruit grows until it is overripe, and then falls. The
tree that was just picked is masked.
"""

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space


class Orchard(VectorEnv):
    # sb3x then resets the envs that have ended, by `reset_mask`, and no step is lost.
    metadata = {"autoreset_mode": AutoresetMode.DISABLED}  # noqa: RUF012

    def __init__(self, num_envs=1, trees=6, days=30):
        self.num_envs, self.days = num_envs, days
        self.single_observation_space = spaces.Box(0, 1, (trees,), np.float32)
        self.single_action_space = spaces.Discrete(trees)
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self.fruit = np.zeros((num_envs, trees), np.float32)
        self.day = np.zeros(num_envs, int)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        envs = (options or {}).get("reset_mask", slice(None))
        self.fruit[envs] = self.np_random.uniform(0.1, 1, self.fruit[envs].shape)
        self.day[envs] = 0
        return self.fruit.copy(), {}

    def step(self, actions):
        picked = np.arange(self.num_envs), actions
        rewards = self.fruit[picked]
        self.fruit += self.np_random.uniform(0.01, 0.3, self.fruit.shape)
        self.fruit[self.fruit > 1] = 0.01
        self.fruit[picked] = 0
        self.day += 1
        return self.fruit.copy(), rewards, np.zeros(self.num_envs, bool), self.day >= self.days, {}

    def action_masks(self):
        """A row for each env."""
        return self.fruit > 0
