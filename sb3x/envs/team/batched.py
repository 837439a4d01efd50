"""Teams whose simulator steps many episodes in one call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import BatchedEnv, Lane, copy_of_lane
from sb3x.envs.team.actions import TeamActions
from sb3x.envs.team.spaces import Roster, TeamObservation, team_spaces
from sb3x.types import Masks


class TeamSimulator(ABC):
    """A `Simulator` that keeps a team's books. A subclass always sees a batch axis of `n_lanes`."""

    forbids_actions = True
    obs_size: int
    state_size: int

    def __init__(
        self, batch_shape: tuple[int, ...], action_spaces: Sequence[spaces.Space[Any]]
    ) -> None:
        self.n_lanes, self.n_agents = batch_shape[0] if batch_shape else 1, len(action_spaces)
        self.action_spaces = action_spaces
        self.actions = TeamActions(action_spaces, batch_shape)
        self._is_lone = not batch_shape
        self._returns = np.zeros((self.n_lanes, self.n_agents))
        self._infos: list[dict[str, Any]] = [{} for _ in range(self.n_lanes)]

    @abstractmethod
    def _restart(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        """Start a new episode in each of these lanes, drawn from its own generator."""

    @abstractmethod
    def _advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the rewards `[lanes, agents]`, and booleans `terminated` and `truncated`."""

    @abstractmethod
    def _observe_all(self) -> TeamObservation:
        """New arrays, for all lanes."""

    def _last_info(self, lane: int) -> dict[str, Any]:
        """More to say of an episode that has just ended, such as `is_success`."""
        return {}

    def reset_many(self, lanes: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        self._restart(lanes, rngs)
        self._returns[lanes] = 0
        for lane in lanes:
            self._infos[lane] = {}

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        self.reset_many([lane or 0], [rng])

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        actions = self.actions.checked(actions)
        rewards, terminated, truncated = self._advance(actions[None] if self._is_lone else actions)
        self._returns += rewards
        self._infos = [{"agent_rewards": row} for row in rewards.astype(np.float32)]
        for lane in (terminated | truncated).nonzero()[0].tolist():
            returns = self._returns[lane].astype(np.float32)
            self._infos[lane].update(self._last_info(lane), agent_returns=returns)
        means = rewards.sum(axis=1) / self.n_agents
        if self._is_lone:
            return means[0], terminated[0], truncated[0]
        return means, terminated, truncated

    def observe(self, lane: Lane = ()) -> TeamObservation:
        observations = self._observe_all()
        is_whole_batch = lane == () and not self._is_lone
        return observations if is_whole_batch else copy_of_lane(observations, lane or 0)

    def info(self, lane: Lane) -> dict[str, Any]:
        return self._infos[lane or 0].copy()

    def action_masks(self) -> Masks | None:
        return self.actions.flat_masks(self.observe()["action_mask"])


TeamSimulatorT = TypeVar("TeamSimulatorT", bound=TeamSimulator)


class BatchedTeamEnv(BatchedEnv[TeamSimulatorT]):
    """One lane of a `TeamSimulator`."""

    def __init__(self, roster: Roster) -> None:
        super().__init__()
        self.roster = roster
        simulator = self.simulator
        self.observation_space, self.action_space = team_spaces(
            simulator.obs_size, simulator.state_size, simulator.action_spaces
        )

    def state(self) -> np.ndarray:
        return self.simulator.observe(self.lane)["state"]

    def action_masks(self) -> Masks | None:
        """A flat boolean mask, agent by agent. Continuous actions have none."""
        return self._mask_of_lane()
