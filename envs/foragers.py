"""An example of your own team env: a PettingZoo parallel env with masks. Copy it, and train with

sb3x train --algo qmix --env envs/foragers.py:Foragers
"""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

WAIT, LEFT, RIGHT, LIFT = range(4)


class Foragers(ParallelEnv):
    """Foragers on a path find a crate that takes two to lift.

    Walking and lifting use up energy, and a forager with none left drops out.
    """

    metadata = {"name": "foragers"}  # noqa: RUF012

    def __init__(self, foragers: int = 3, length: int = 7, max_steps: int = 20) -> None:
        self.length = length
        self.max_steps = max_steps
        self.full_energy = length + 1
        self.possible_agents = [f"forager_{number}" for number in range(foragers)]
        self.state_space = spaces.Box(0.0, 1.0, (2 * foragers + 1,))
        self._observation_space = spaces.Dict(
            observation=spaces.Box(-1.0, 1.0, (3,)), action_mask=spaces.MultiBinary(4)
        )
        self._action_spaces = {agent: spaces.Discrete(4) for agent in self.possible_agents}
        self.rng = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._observation_space

    def action_space(self, agent: str) -> spaces.Discrete:
        return self._action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        self.places = {agent: int(self.rng.integers(self.length)) for agent in self.agents}
        self.energy = dict.fromkeys(self.agents, self.full_energy)
        self.crate = int(self.rng.integers(self.length))
        self.steps = 0
        return self._observe(self.agents), {agent: {} for agent in self.agents}

    def step(self, actions: dict[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        acting = self.agents
        for agent in acting:
            place = self.places[agent] + {LEFT: -1, RIGHT: 1}.get(actions[agent], 0)
            self.places[agent] = min(max(place, 0), self.length - 1)
            self.energy[agent] -= int(actions[agent] != WAIT)
        lifters = [a for a in acting if actions[a] == LIFT and self.places[a] == self.crate]
        is_lifted = len(lifters) >= 2
        self.steps += 1
        terminations = {agent: is_lifted or self.energy[agent] == 0 for agent in acting}
        truncations = dict.fromkeys(acting, self.steps >= self.max_steps)
        self.agents = [a for a in acting if not (terminations[a] or truncations[a])]
        rewards = dict.fromkeys(acting, float(is_lifted))
        infos = {agent: {"is_success": is_lifted} for agent in acting}
        return self._observe(acting), rewards, terminations, truncations, infos

    def state(self) -> np.ndarray:
        """Optional: what mixers and central critics see."""
        places = np.array([self.crate, *self.places.values()]) / self.length
        energy = np.array(list(self.energy.values())) / self.full_energy
        return np.concatenate([places, energy], dtype=np.float32)

    def _observe(self, agents: list[str]) -> dict[str, dict[str, np.ndarray]]:
        observations = {}
        for agent in agents:
            place = self.places[agent]
            company = sum(self.places[other] == place for other in agents) > 1
            view = [(self.crate - place) / self.length, self.energy[agent] / self.full_energy]
            legal = [True, place > 0, place < self.length - 1, place == self.crate]
            observations[agent] = {
                "observation": np.array([*view, company], np.float32),
                "action_mask": np.array(legal, np.int8),
            }
        return observations
