"""What the agents of each particle env see, and what they are paid for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sb3x.envs.mpe.world import World, xy

_COVERING_DISTANCE = 0.1
_BLUE, _RED, _GREEN, _GREY = (0.35, 0.35, 0.85), (0.85, 0.35, 0.35), (0.15, 0.65, 0.15), (0.25,) * 3


class Spread(World):
    agent_radius = 0.15
    agents_collide = True

    def _rewards(self) -> np.ndarray:
        gaps = self.distances[self.landmarks].min(axis=1).sum(axis=1, keepdims=True)
        collisions = (self.distances[self.others] < 2 * self.agent_radius).sum(axis=2)
        return gaps * (self.rules.local_ratio - 1) - collisions * self.rules.local_ratio

    def _views(self) -> list[list[np.ndarray]]:
        landmarks, others = self._seen()
        silence = np.zeros(others.shape)  # mpe2 keeps two places for each other agent's words.
        own_places = xy(self.positions[:, : self.n_agents])
        return [[xy(self.velocities), own_places, landmarks, others, silence]]

    def _have_succeeded(self) -> np.ndarray:
        if not self.rules.terminate_on_success:
            return super()._have_succeeded()
        return self.distances[self.landmarks].min(axis=1).max(axis=1) < _COVERING_DISTANCE

    def _last_info(self, lane: int) -> dict[str, Any]:
        can_succeed = self.rules.terminate_on_success
        return {"is_success": bool(self._have_succeeded()[lane])} if can_succeed else {}

    def colours(self, lane: int) -> Sequence[Sequence[float]]:
        return [_BLUE] * self.n_agents + [_GREY] * self.rules.n_landmarks


class _Contest(World):
    """The first agent is an adversary, and the others know which landmark is the goal."""

    n_goals = 1

    def _to_goal(self, values: np.ndarray) -> np.ndarray:
        """The goal's column of `offsets` or `distances`, as `[lanes, agents]`."""
        return values[np.arange(self.n_lanes), :, self.goals[:, 0]]

    def colours(self, lane: int) -> Sequence[Sequence[float]]:
        is_goal = np.arange(self.rules.n_landmarks) == self.goals[lane]
        return [_RED, *[_BLUE] * (self.n_agents - 1), *np.where(np.c_[is_goal], _GREEN, _GREY)]


class Push(_Contest):
    agents_collide = True
    # By goal, and by landmark after a first row for one that is hidden.
    _AGENT_COLOURS = np.array([[0.25, 0.75, 0.25], [0.25, 0.25, 0.75]])
    _LANDMARK_COLOURS = np.array([[0, 0, 0], [0.1, 0.9, 0.1], [0.1, 0.1, 0.9]])

    def _rewards(self) -> np.ndarray:
        rewards = -self._to_goal(self.distances)
        rewards[:, 0] -= rewards[:, 1]
        return rewards

    def _views(self) -> list[list[np.ndarray]]:
        velocities, (landmarks, others) = xy(self.velocities), self._seen()
        distances = self.distances[self.landmarks][:, 1:]
        numbers = self.landmark_sight.filtered(np.tile([1, 2], (self.n_lanes, 1, 1)), distances)
        agent = [
            velocities[:, 1:],
            xy(self._to_goal(self.offsets)[:, 1:]),
            self._AGENT_COLOURS[self.goals],
            landmarks[:, 1:],
            self._LANDMARK_COLOURS[numbers].reshape(self.n_lanes, 1, -1),
            others[:, 1:],
        ]
        return [[velocities[:, :1], landmarks[:, :1], others[:, :1]], agent]


class Adversary(_Contest):
    agent_radius = 0.15
    landmark_radius = 0.08

    def _rewards(self) -> np.ndarray:
        distances = self._to_goal(self.distances)
        rewards = -distances
        rewards[:, 1:] = distances[:, :1] - distances[:, 1:].min(axis=1, keepdims=True)
        return rewards

    def _views(self) -> list[list[np.ndarray]]:
        landmarks, others = self._seen()
        goal = xy(self._to_goal(self.offsets)[:, 1:])
        return [[landmarks[:, :1], others[:, :1]], [goal, landmarks[:, 1:], others[:, 1:]]]


class Reference(World):
    """Each of two agents knows the other's goal, and is paid for the other's distance from it."""

    n_goals = 2
    n_words = 10
    _LANDMARK_COLOURS = 0.25 + 0.5 * np.eye(3)

    def _rewards(self) -> np.ndarray:
        gaps = self.distances[np.arange(self.n_lanes)[:, None], (1, 0), self.goals]
        mean_gap = gaps.sum(axis=1, keepdims=True) / 2
        return mean_gap * (self.rules.local_ratio - 1) - gaps * self.rules.local_ratio

    def _views(self) -> list[list[np.ndarray]]:
        landmarks, goals = self.offsets[self.landmarks], self._LANDMARK_COLOURS[self.goals]
        return [[xy(self.velocities), landmarks.view(float), goals, self.words[:, ::-1]]]

    def colours(self, lane: int) -> Sequence[Sequence[float]]:
        return [*self._LANDMARK_COLOURS[self.goals[lane, ::-1]], *self._LANDMARK_COLOURS]
