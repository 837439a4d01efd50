"""Tiny envs that only a correct learner solves."""

from enum import IntEnum

import gymnasium as gym
import numpy as np
from gymnasium import spaces

LEFT, RIGHT = 0, 1

ACTION_SPACES = {
    "choice": spaces.Discrete(4),
    "box": spaces.Box(-1, 1, (1,), np.float32),
    "parameterised": spaces.Tuple(
        (spaces.Discrete(4), spaces.Tuple([spaces.Box(-1, 1, (1,), np.float32)] * 4))
    ),
}


class Room(IntEnum):
    """What going left and going right do in each."""

    TIMEOUT = 0  # 0 and a timeout in sight of the treasure; 0.5.
    PAYS_LEFT = 1  # 0; -1.
    END = 2  # 0 and a termination in sight of the treasure; 0.5.
    PAYS_RIGHT = 3  # -1; 0.
    TREASURE = 4  # 1.5 either way.


_REWARDS = [(0, 0.5), (0, -1), (0, 0.5), (-1, 0), (1.5, 1.5)]


class Rooms(gym.Env):
    """Episodes of one step, in each room by turns.

    Left is best in TIMEOUT only for a learner that bootstraps from the last observation, and in
    END only for one that wrongly bootstraps there too. Even options go left and odd ones right.
    A continuous action sets the chance of going right.
    """

    observation_space = spaces.Box(0, 1, (len(Room),), np.float32)

    def __init__(self, actions="choice"):
        self.action_space = ACTION_SPACES[actions]
        self.actions = actions
        self.steps = self.violations = 0
        self.history = []

    def observe(self, room):
        return np.eye(len(Room), dtype=np.float32)[room]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.room = Room(self.steps % len(Room))
        return self.observe(self.room), {}

    def step(self, action):
        self.steps += 1
        self.violations += not self.is_legal(action)
        chance = float(self.chance_of_right(action))
        self.history.append((self.room, chance))
        side = int(self.np_random.random() < chance)
        is_timeout = self.room == Room.TIMEOUT and side == LEFT
        reward = float(_REWARDS[self.room][side])
        return self.observe(Room.TREASURE), reward, not is_timeout, is_timeout, {}

    def is_legal(self, action):
        if self.actions == "box":
            return bool(np.abs(action).max() <= 1)
        return 0 <= self.option(action) < 4

    def option(self, action):
        return int(action[0] if self.actions == "parameterised" else action)

    def chance_of_right(self, action):
        return (action[0] + 1) / 2 if self.actions == "box" else self.option(action) % 2


class MaskedRooms(Rooms):
    """One option to the left is legal, and one to the right."""

    MASKS = np.array([[1, 1, 0, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 0, 1, 1]], bool)

    def reset(self, *, seed=None, options=None):
        result = super().reset(seed=seed)
        self.mask = self.np_random.choice(self.MASKS)
        return result

    def action_masks(self):
        return self.mask

    def is_legal(self, action):
        return super().is_legal(action) and self.mask[self.option(action)]


class AsPicture(gym.ObservationWrapper):
    observation_space = spaces.Box(0, 255, (36, 36, 1), np.uint8)

    def observation(self, observation):
        return np.resize(observation * 255, (36, 36, 1)).astype(np.uint8)


class AsDict(gym.ObservationWrapper):
    observation_space = spaces.Dict(index=spaces.Discrete(len(Room)), room=Rooms.observation_space)

    def observation(self, observation):
        return {"index": observation.argmax(), "room": observation}


class Recall(gym.Env):
    """Shows one of three colours, and after `delay` blank steps pays 1 for a door of that colour.

    Each colour has two doors, of which a random one is legal, so the mask gives nothing away.
    Without a memory the best return is 1/3.
    """

    observation_space = spaces.Box(0, 1, (4,), np.float32)
    action_space = spaces.Discrete(6)

    def __init__(self, delay=10):
        self.delay = delay

    def action_masks(self):
        return self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.colour, self.time = self.np_random.integers(3), 0
        return self._next(), {}

    def step(self, action):
        is_over = self.time > self.delay
        reward = float(is_over and self.mask[action] and action % 3 == self.colour)
        self.time += 1
        return self._next(), reward, is_over, False, {}

    def _next(self):
        is_first_door = self.np_random.random(3) < 0.5
        self.mask = np.concatenate([is_first_door, ~is_first_door])
        observation = np.zeros(4, np.float32)
        observation[self.colour] = self.time == 0
        observation[3] = self.time > self.delay
        return observation
