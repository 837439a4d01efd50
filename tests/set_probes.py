"""Tiny envs whose actions point at rows."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Largest(gym.Env):
    """Some rows are present. Picking the legal one with the largest first column pays 1.

    The last option, "wait", pays if every legal row is below the flat part, `bar`.
    """

    def __init__(self, n_rows=5, length=4):
        self.n_rows, self.length = n_rows, length
        self.action_space = spaces.Discrete(n_rows + 1)
        self.observation_space = spaces.Dict(
            cards=spaces.Box(-np.inf, np.inf, (n_rows, 2), np.float32),
            present=spaces.MultiBinary(n_rows),
            bar=spaces.Box(0, 1, (1,), np.float32),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._draw(), {}

    def _draw(self):
        present = self.np_random.random(self.n_rows) < 0.7
        present[self.np_random.integers(self.n_rows)] = True
        self.shown = {
            "cards": self.np_random.random((self.n_rows, 2), np.float32),
            "present": present.astype(np.int8),
            "bar": self.np_random.random(1, np.float32),
        }
        return self.shown

    def action_masks(self):
        return np.append(self.shown["present"] > 0, True)

    def step(self, action):
        reward = float(action == largest(self.shown, self.action_masks()))
        self.steps += 1
        return self._draw(), reward, self.steps >= self.length, False, {}


def largest(observation, mask):
    return np.where(mask, np.append(observation["cards"][:, 0], observation["bar"]), -1).argmax()


def first_legal(observation, mask):
    return int(np.argmax(mask))


class Signs(gym.Env):
    """Each row has its own choice or number, which is paid for matching its first column's sign."""

    def __init__(self, n_rows=4, kind="choices"):
        self.observation_space = spaces.Box(-1, 1, (n_rows, 2), np.float32)
        self.action_space = {
            "choices": spaces.MultiDiscrete([3] * n_rows),
            "bits": spaces.MultiBinary(n_rows),
            "numbers": spaces.Box(-1, 1, (n_rows,), np.float32),
        }[kind]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rows = self.np_random.uniform(-1, 1, self.observation_space.shape).astype(np.float32)
        return self.rows, {}

    def step(self, action):
        parts = ((np.asarray(action) > 0) == (self.rows[:, 0] > 0)) / len(self.rows)
        return self.rows, float(parts.sum()), True, False, {"reward_parts": parts}


class Queue(gym.Env):
    """A `Sequence` of jobs, with no masks. Picking the largest pays 1."""

    def __init__(self, max_rows=5):
        self.max_rows = max_rows
        self.action_space = spaces.Discrete(max_rows)
        self.observation_space = spaces.Sequence(spaces.Box(0, 1, (2,), np.float32))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        size = self.np_random.integers(1, self.max_rows + 1)
        self.jobs = tuple(self.np_random.random((size, 2), np.float32))
        return self.jobs, {}

    def step(self, action):
        assert action < len(self.jobs), "it picked a row of the padding"
        return self.jobs, float(action == longest_job(self.jobs, None)), True, False, {}


def longest_job(jobs, mask):
    return int(np.argmax([job[0] for job in jobs]))


class Beacon(gym.Env):
    """A `Graph` in which one node is lit. Picking the node that its edge leads to pays 1."""

    def __init__(self, max_rows=6):
        self.max_rows = self.max_edges = max_rows
        self.action_space = spaces.Discrete(max_rows)
        self.observation_space = spaces.Graph(
            spaces.Discrete(2), spaces.Box(0, 1, (1,), np.float32)
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        ring = self.np_random.permutation(self.np_random.integers(4, self.max_rows + 1))
        self.goal = ring[1]
        self.graph = spaces.GraphInstance(
            (np.arange(len(ring)) == ring[0]).astype(np.int64),
            self.np_random.random((len(ring), 1), np.float32),
            np.stack([ring, np.roll(ring, -1)], 1),
        )
        return self.graph, {}

    def step(self, action):
        return self.graph, float(action == self.goal), True, False, {}
