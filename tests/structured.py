"""Envs with nested spaces. They hold every action to the space and the mask, by themselves."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Workshop(gym.Env):
    """Pick one of the free tools and one of the free benches, and perhaps set a force."""

    def __init__(self, force=True, form="nested"):
        self.action_space = {"tool": spaces.Discrete(4, start=1), "bench": spaces.Discrete(3)}
        if force:
            self.action_space = {"force": spaces.Box(0, 9, (), np.int8), **self.action_space}
        self.observation_space = spaces.Box(0, 1, (2,), np.float32)
        self.form, self.steps = form, 0
        if form in ("nested", "flat"):
            self.action_masks = self.legal

    def legal(self):
        rows = self.free
        return np.concatenate([rows["tool"], rows["bench"]]) if self.form == "flat" else rows

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._draw()

    def step(self, action):
        assert action in spaces.Dict(self.action_space)
        assert self.free["tool"][action["tool"] - 1]
        assert self.free["bench"][action["bench"]]
        self.steps, self.time = self.steps + 1, self.time + 1
        observation, info = self._draw()
        return observation, float(action["tool"]), False, self.time == 5, info

    def _draw(self):
        rng, sizes = self.np_random, {"bench": 3, "tool": 4}
        self.free = {key: rng.permutation(size) < 2 for key, size in sizes.items()}
        if self.form == "free":
            self.free = {key: np.ones(size, bool) for key, size in sizes.items()}
        info = {"action_mask": self.free} if self.form == "info" else {}
        return rng.random(2, np.float32), info


class Cluttered(Workshop):
    """The same, seen through a nest with text, a small board and a Discrete from 1."""

    def __init__(self, force=True, form="nested"):
        super().__init__(force, form)
        self.observation_space = spaces.Dict(
            arm=spaces.Tuple([self.observation_space, spaces.Discrete(2, start=1)]),
            order=spaces.Text(5),
            room=spaces.Dict({"plan.png": spaces.Box(0, 255, (3, 3, 1), np.uint8)}),
        )

    def _draw(self):
        position, info = super()._draw()
        room = {"plan.png": np.full((3, 3, 1), self.time, np.uint8)}
        return {"arm": (position, 2), "order": "saw", "room": room}, info


class Dial(gym.Env):
    """A bare integer Box."""

    def __init__(self):
        self.action_space = spaces.Box(1, 20, (1,), np.int8)
        self.observation_space = spaces.Box(0, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.last_action = action
        return np.zeros(1, np.float32), float(np.rint(action[0])), True, False, {}
