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


class Errands(gym.Env):
    """Three choices, each legal or not by those before it. It raises at an illegal action.

    The legal triples are drawn anew at each step. It pays for a last choice that
    follows from the two before it, and for a `force` that suits the first.
    """

    SIZES = (3, 4, 2)
    observation_space = spaces.Box(0, 1, (2,), np.float32)

    def __init__(self, form="row"):
        self.form, self.steps = form, 0
        self.starts = (0, 0, 0) if form == "row" else (1, -2, 0)
        who, where, how = (
            spaces.Discrete(n, start=s) for n, s in zip(self.SIZES, self.starts, strict=False)
        )
        self.action_space = {
            "row": spaces.MultiDiscrete(self.SIZES),
            "started": spaces.MultiDiscrete(self.SIZES, start=self.starts),
            "tuple": spaces.Tuple([who, spaces.Tuple([where, how])]),
            "dict": spaces.Dict(who=who, where=where, how=spaces.MultiBinary(1)),
            "mixed": spaces.Dict(who=who, force=spaces.Box(0, 9, ()), where=where, how=how),
        }[form]
        self._draw(np.random.default_rng(0))

    def action_masks_after(self, chosen):
        assert type(chosen) is tuple
        assert all(type(each) is int for each in chosen)
        below = self.legal[
            tuple(each - start for each, start in zip(chosen, self.starts, strict=False))
        ]
        assert below.any(), "It was asked about an illegal choice."
        return below.reshape(len(below), -1).any(axis=1)

    def options(self, action):
        if self.form in ("dict", "mixed"):
            action = action["who"], action["where"], np.ravel(action["how"])[0]
        elif self.form == "tuple":
            action = action[0], *action[1]
        return tuple(int(each) - start for each, start in zip(action, self.starts, strict=True))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        self._draw(self.np_random)
        return self.np_random.random(2, np.float32), {}

    def step(self, action):
        assert self.action_space.contains(action)
        who, where, how = self.options(action)
        assert self.legal[who, where, how]
        self.steps, self.time = self.steps + 1, self.time + 1
        self._draw(self.np_random)
        reward = float(how == (who + where) % 2)
        if self.form == "mixed":
            reward -= abs(float(action["force"]) - 3 * who - 1.5) / 3
        return self.np_random.random(2, np.float32), reward, self.time == 5, False, {}

    def _draw(self, rng):
        self.legal = rng.random(self.SIZES) < 0.4
        self.legal[tuple(rng.integers(self.SIZES))] = True


class Routes(gym.Env):
    """Pick a van, and then a depot that it can reach. It pays for the depot of the van's colour."""

    def __init__(self, vans=5, depots=3):
        self.action_space = spaces.MultiDiscrete([vans, depots])
        self.observation_space = spaces.Dict(
            vans=spaces.Box(0, 1, (vans, 2), np.float32),
            depots=spaces.Box(0, 1, (depots, 2), np.float32),
        )

    def action_masks_after(self, chosen):
        vans, depots = map(np.arange, self.action_space.nvec)
        return depots != self.closed[chosen[0]] if chosen else vans == self.free

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        rng, (vans, depots) = self.np_random, self.action_space.nvec
        self.colours = rng.integers(2, size=vans), rng.permutation(depots) % 2
        self.closed, self.free = rng.integers(depots, size=vans), rng.integers(vans)
        seen = (np.eye(2, dtype=np.float32)[each] for each in self.colours)
        self.seen = dict(zip(("vans", "depots"), seen, strict=True))
        return self.seen, {}

    def step(self, action):
        van, depot = action
        assert van == self.free
        assert depot != self.closed[van]
        matches = (self.colours[1] == self.colours[0][van]) & self.action_masks_after((van,))
        return self.seen, float(matches[depot] or not matches.any()), True, False, {}
