"""Dots and Boxes, for two players or more: a turn-based game to copy.

    sb3x check envs/dots_and_boxes.py:DotsAndBoxes
    sb3x train --algo maskable_ppo --env envs/dots_and_boxes.py:DotsAndBoxes \\
        --rule envs/dots_and_boxes.py:greedy --run-dir runs/boxes
    sb3x play runs/boxes

A move draws a line between two dots. Whoever closes a box earns a point, and moves again.
"""

from functools import cache

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


@cache
def sides_of_boxes(n_lines):
    """A row for each box, with the numbers of its four lines. Those that lie flat come first."""
    size = round(((1 + 2 * n_lines) ** 0.5 - 1) / 2)
    flat = np.arange(n_lines // 2).reshape(size + 1, size)
    upright = np.arange(n_lines // 2, n_lines).reshape(size, size + 1)
    return np.stack([flat[:-1], flat[1:], upright[:, :-1], upright[:, 1:]], -1).reshape(-1, 4)


class DotsAndBoxes(AECEnv):
    metadata = {"name": "dots_and_boxes", "render_modes": ["ansi", "rgb_array"], "render_fps": 2}  # noqa: RUF012

    def __init__(self, size=3, players=2, render_mode=None):
        super().__init__()
        self.size, self.render_mode = size, render_mode
        self.possible_agents = [f"player_{index}" for index in range(players)]
        n_lines = 2 * size * (size + 1)
        self._sides = sides_of_boxes(n_lines)
        # One policy plays every seat, so all have the same spaces.
        self._actions = spaces.Discrete(n_lines)
        self._observations = spaces.Dict(
            {
                "observation": spaces.Box(0, 1, (4 * size**2,), np.int8),
                "action_mask": spaces.Box(0, 1, (n_lines,), np.int8),
            }
        )

    def observation_space(self, agent):
        return self._observations

    def action_space(self, agent):
        return self._actions

    def reset(self, seed=None, options=None):
        # A game with cards or dice makes its generator here, from `seed`.
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}
        self._is_free = np.ones(self._actions.n, np.int8)
        self._owners = np.full(self.size**2, -1)

    def observe(self, agent):
        """For each box, whether it lacks 1, 2, 3 or 4 lines. The mask shows the lines."""
        lacking = self._is_free[self._sides].sum(1)
        counts = (lacking[:, None] == np.arange(1, 5)).astype(np.int8)
        return {"observation": counts.ravel(), "action_mask": self._is_free.copy()}

    def step(self, action):
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        seat = self.possible_agents.index(agent)
        self._is_free[action] = 0
        closed = (self._owners < 0) & ~self._is_free[self._sides].any(1)
        self._owners[closed] = seat
        # What one player takes the others lose, so that holding them back pays too.
        points = int(closed.sum())
        self.rewards = dict.fromkeys(self.agents, -points / (len(self.agents) - 1))
        self.rewards[agent] = points
        self._cumulative_rewards[agent] = 0
        self._accumulate_rewards()
        if not self._is_free.any():
            self.terminations = dict.fromkeys(self.agents, True)
        elif not points:
            self.agent_selection = self.agents[(seat + 1) % len(self.agents)]

    def render(self):
        """For `sb3x play`, text with the numbers of the free lines. For a video, a picture."""
        half, side = len(self._is_free) // 2, 2 * self.size + 1
        lines, owners = np.full((side, side), -1), np.full((side, side), -1)
        lines[::2, 1::2] = np.arange(half).reshape(-1, self.size)
        lines[1::2, ::2] = np.arange(half, 2 * half).reshape(self.size, -1)
        owners[1::2, 1::2] = self._owners.reshape(self.size, -1)
        is_free = (lines >= 0) & (self._is_free[lines] > 0)
        if self.render_mode == "ansi":
            cells = np.full((side, side), "+", object)
            cells[::2, 1::2], cells[1::2, ::2], cells[1::2, 1::2] = "----", "|", ""
            cells[is_free] = lines[is_free]
            cells[owners >= 0] = [f"P{seat}" for seat in owners[owners >= 0]]
            return "\n".join("".join(f"{cell:^4}" for cell in row) for row in cells)
        colours = np.array([[31, 119, 180], [255, 127, 14], [44, 160, 44], [214, 39, 40]])
        picture = np.zeros((side, side, 3), np.uint8)
        picture[1::2, 1::2] = picture[is_free] = 255
        picture[owners >= 0] = colours[owners[owners >= 0] % len(colours)]
        widths = np.resize([8, 64], side)
        return picture.repeat(widths, 0).repeat(widths, 1)

    def close(self):
        """PettingZoo's own test asks for this of a game that renders."""


def greedy(observation, mask):
    """Close a box if one can be closed. Else draw a line that gives none away, if there is one."""
    sides = sides_of_boxes(len(mask))
    lacking = mask[sides].sum(1)
    is_closing = np.isin(np.arange(len(mask)), sides[lacking == 1])
    is_safe = ~np.isin(np.arange(len(mask)), sides[lacking == 2])
    best = next(each for each in (mask & is_closing, mask & is_safe, mask) if each.any())
    return np.random.choice(best.nonzero()[0])
