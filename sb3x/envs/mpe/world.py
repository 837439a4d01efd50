"""The physics that the particle envs share. A point in the plane is one complex number."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from sb3x.envs.mpe.rules import Rules
from sb3x.envs.team.batched import TeamSimulator
from sb3x.envs.team.spaces import TeamObservation

TIME_STEP = 0.1
DAMPING = 0.25
THRUST = 5.0
CONTACT_FORCE = 100.0
CONTACT_MARGIN = 0.001
# The change in velocity from each move: none, left, right, down, up.
_KICKS = np.array([0, -1, 1, -1j, 1j]) * THRUST * TIME_STEP
_N_MOVES = len(_KICKS)


class World(TeamSimulator):
    """Discs of unit mass that push themselves about, among landmarks that they pass through."""

    forbids_actions = False
    agent_radius: ClassVar[float] = 0.05
    landmark_radius: ClassVar[float] = 0.05
    agents_collide: ClassVar[bool] = False
    n_goals: ClassVar[int] = 0
    """How many landmarks are drawn as goals for each episode."""
    n_words: ClassVar[int] = 0
    """What an agent can say with each move."""

    def __init__(self, rules: Rules, batch_shape: tuple[int, ...]) -> None:
        own_space: spaces.Space[Any] = spaces.Discrete(_N_MOVES * max(self.n_words, 1))
        if rules.continuous_actions:
            own_space = spaces.Box(0, 1, (_N_MOVES + self.n_words,))
        super().__init__(batch_shape, [own_space] * rules.n_agents)
        self.rules = rules
        self.landmark_sight, self.agent_sight = rules.sights()
        n_lanes, n_agents, n_landmarks = self.n_lanes, rules.n_agents, rules.n_landmarks

        self.positions = np.zeros((n_lanes, n_agents + n_landmarks), complex)
        """The agents, and then the landmarks."""
        self.velocities = np.zeros((n_lanes, n_agents), complex)
        self.words = np.zeros((n_lanes, n_agents, self.n_words))
        self.goals = np.zeros((n_lanes, self.n_goals), int)
        self.cycles = np.zeros(n_lanes, int)

        # Each agent has its own list of what is around it: the landmarks, then the other agents.
        agents, landmarks = range(n_agents), range(n_agents, n_agents + n_landmarks)
        self._around = np.array([[*landmarks, *agents[:me], *agents[me + 1 :]] for me in agents])
        self.landmarks, self.others = np.s_[..., :n_landmarks], np.s_[..., n_landmarks:]
        self._measure()

        self._blocks = []
        """Where each group's observations go in the padded array."""
        widths: list[int] = []
        for parts in self._views():
            _, n_rows, width = np.concatenate(parts, axis=2).shape
            self._blocks.append(np.s_[:, len(widths) : len(widths) + n_rows, :width])
            widths += [width] * n_rows
        self.obs_size, self.state_size = max(widths), sum(widths)
        self._unpadded = np.flatnonzero(np.arange(self.obs_size) < np.c_[widths])
        self._full_mask = np.ones((n_lanes, *self.actions.slots.shape), np.int8)
        self._all_alive = np.ones((n_lanes, n_agents), np.int8)

    @abstractmethod
    def _rewards(self) -> np.ndarray:
        """`[lanes, agents]`."""

    @abstractmethod
    def _views(self) -> list[list[np.ndarray]]:
        """For each group of agents in turn, the parts of its observations: `[lanes, agents, k]`."""

    @abstractmethod
    def colours(self, lane: int) -> Sequence[Sequence[float]]:
        """Red, green and blue from 0 to 1, in the order of `positions`."""

    def _have_succeeded(self) -> np.ndarray:
        return np.zeros(self.n_lanes, bool)

    def _restart(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        # The draws come in mpe2's order, so that a seed gives the same episode in both.
        for lane, rng in zip(lanes, rngs, strict=True):
            for goal in range(self.n_goals):
                self.goals[lane, goal] = rng.integers(self.rules.n_landmarks)
            rng.random(out=self.positions[lane].view(float))
        self.positions[lanes] = 2 * self.positions[lanes] - (1 + 1j)
        self.velocities[lanes] = self.words[lanes] = self.cycles[lanes] = 0
        self._measure()

    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        kicks = self._act(actions)
        if self.agents_collide:
            kicks -= self._contact_kicks()
        # Agents move at their old velocity, so an action shows in their places a step later.
        self.positions[:, : self.n_agents] += self.velocities * TIME_STEP
        self.velocities = self.velocities * (1 - DAMPING) + kicks
        self._measure()
        self.cycles += 1
        terminated, truncated = self._have_succeeded(), self.cycles >= self.rules.max_cycles
        return self._rewards(), terminated, truncated > terminated

    def _act(self, actions: np.ndarray) -> np.ndarray:
        """Says the agents' words, and returns the changes in velocity from their moves."""
        if self.rules.continuous_actions:
            actions = np.clip(actions, 0, 1)
            self.words[:] = actions[..., _N_MOVES:]
            thrust = actions[..., 2:_N_MOVES:2] - actions[..., 1:_N_MOVES:2]
            return thrust.astype(float, order="C").view(complex)[..., 0] * THRUST * TIME_STEP
        if self.n_words:
            words, actions = np.divmod(actions, _N_MOVES)
            self.words[:] = words[..., None] == np.arange(self.n_words)
        return _KICKS.take(actions)

    def _contact_kicks(self) -> np.ndarray:
        """Towards the other agents, and in proportion to a softplus of the overlap with each."""
        distances = self.distances[self.others]
        depths = np.logaddexp(0, (2 * self.agent_radius - distances) / CONTACT_MARGIN)
        pushes = np.vecdot(depths / distances, self.offsets[self.others])
        return pushes * (CONTACT_FORCE * CONTACT_MARGIN * TIME_STEP)

    def _measure(self) -> None:
        own_places = self.positions[:, : self.n_agents, None]
        self.offsets = self.positions.take(self._around, axis=1) - own_places
        self.distances = np.abs(self.offsets)

    def _seen(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets of the landmarks and of the other agents that each agent sees, as x and y."""
        offsets, distances = self.offsets, self.distances
        landmarks = self.landmark_sight.filtered(offsets[self.landmarks], distances[self.landmarks])
        others = self.agent_sight.filtered(offsets[self.others], distances[self.others])
        return landmarks.view(float), others.view(float)

    def _observe_all(self) -> TeamObservation:
        obs = np.zeros((self.n_lanes, self.n_agents, self.obs_size), np.float32)
        for parts, block in zip(self._views(), self._blocks, strict=True):
            np.concatenate(parts, axis=2, out=obs[block])
        return {
            "obs": obs,
            "state": obs.reshape(self.n_lanes, -1).take(self._unpadded, axis=1),
            "action_mask": self._full_mask.copy(),
            "alive": self._all_alive.copy(),
        }


def xy(points: np.ndarray) -> np.ndarray:
    """Adds a last axis of x and y."""
    return points[..., None].view(float)
