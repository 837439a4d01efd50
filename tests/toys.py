"""Small envs and price tables for the tests."""

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium import spaces

from sb3x.wrappers.mask_layout import MaskLayout

QUICK = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}


class Gates(gym.Env):
    """Random options are legal at each step. It counts the actions that were not, by itself."""

    def __init__(self, action_space=None, length=7):
        self.action_space = action_space or spaces.MultiDiscrete([3, 2, 4])
        self.observation_space = spaces.Box(-1, 1, (3,), np.float32)
        layout = MaskLayout.of(self.action_space)
        self.sizes, self.start = layout.sizes, layout.start
        self.length = length
        self.violations = self.steps = 0

    def nested(self):
        return [row.tolist() for row in self.rows]

    def flat(self):
        return np.concatenate(self.rows)

    def info(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._draw(), self.info()

    def step(self, action):
        options = np.ravel(action).astype(int) - self.start
        self.violations += not all(
            0 <= option < len(row) and row[option]
            for option, row in zip(options, self.rows, strict=True)
        )
        self.steps += 1
        self.time += 1
        return self._draw(), float(options.sum()), False, self.time >= self.length, self.info()

    def _draw(self):
        self.rows = [self.np_random.random(size) < 0.3 for size in self.sizes]
        for row in self.rows:
            row[self.np_random.integers(len(row))] = True
        return self.np_random.uniform(-1, 1, 3).astype(np.float32)


class FlatGates(Gates):
    def action_masks(self):
        return self.flat()


class NestedGates(Gates):
    def action_masks(self):
        return self.nested()


class InfoGates(Gates):
    def info(self):
        return {"action_mask": tuple(row.astype(np.int8) for row in self.rows)}


class ShutGates(Gates):
    """Nothing is legal at the third step."""

    def action_masks(self):
        return self.flat() & (self.time != 3)


class ShiftedGates(FlatGates):
    def __init__(self):
        super().__init__(spaces.Discrete(3, start=-1))


class DictGates(FlatGates):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Dict(x=self.observation_space, time=spaces.Discrete(9))

    def _draw(self):
        return {"x": super()._draw(), "time": self.time}


class PixelGates(FlatGates):
    def __init__(self):
        super().__init__()
        self.observation_space = spaces.Box(0, 255, (36, 40, 3), np.uint8)

    def _draw(self):
        super()._draw()
        return self.np_random.integers(256, size=(36, 40, 3), dtype=np.uint8)


class Reversed(gym.ActionWrapper):
    def action(self, action):
        return self.unwrapped.sizes - 1 - action


def violations(venv):
    assert sum(venv.get_attr("steps")) > 0
    return sum(venv.get_attr("violations"))


def price_table(values):
    values = np.asarray(values, dtype=float)
    names = [f"S{index}" for index in range(values.shape[1])]
    return pd.DataFrame(values, pd.bdate_range("2001-01-01", periods=len(values)), names)


def random_prices(days=120, assets=4, seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    values = 50 * np.exp(rng.normal(0, 0.02, (days, assets)).cumsum(axis=0))
    return price_table(np.where(rng.random(values.shape) < gaps, np.nan, values))


def trending_prices(days, assets, seed):
    """Each asset drifts 0.3% a day, up or down, and turns about every 100 days."""
    rng = np.random.default_rng(seed)
    turns = np.where(rng.random((days, assets)) < 0.01, -1, 1)
    drift = 0.003 * turns.cumprod(axis=0) * np.resize([1, -1], assets)
    return price_table(50 * np.exp((drift + rng.normal(0, 0.01, drift.shape)).cumsum(axis=0)))


def legal_action(env, rng):
    if isinstance(env.action_space, spaces.Box):
        return rng.uniform(-1, 1, env.action_space.shape).astype(np.float32)
    mask = env.unwrapped.action_masks()
    scores = mask * (1 + rng.random(mask.shape))
    return scores.reshape(*env.action_space.shape, -1).argmax(axis=-1)


TAXI = max(env_id for env_id in gym.registry if env_id.startswith("Taxi-"))
IS_OLD_GYMNASIUM = tuple(map(int, gym.__version__.split(".")[:2])) < (1, 4)
