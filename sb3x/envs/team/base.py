"""What the teams that step one episode at a time share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from sb3x.envs.team.actions import TeamActions
from sb3x.envs.team.spaces import Roster, TeamObservation, team_spaces
from sb3x.types import Masks

Info = dict[str, Any]


class BaseTeamEnv(gym.Env[Any, np.ndarray], ABC):
    """Checks a team's actions and keeps its books. `action_spaces` has one for each agent."""

    def __init__(
        self,
        roster: Roster,
        obs_size: int,
        state_size: int,
        action_spaces: Sequence[gym.Space[Any]],
    ) -> None:
        self.roster = roster
        self.observation_space, self.action_space = team_spaces(obs_size, state_size, action_spaces)
        self.actions = TeamActions(action_spaces)
        self._returns = np.zeros(len(action_spaces))
        self._latest: TeamObservation | None = None
        self._is_running = False

    @abstractmethod
    def _restart(self, seed: int | None, options: Info | None) -> tuple[TeamObservation, Info]:
        """The first observation, in new arrays, and a new info."""

    @abstractmethod
    def _advance(self, actions: np.ndarray) -> tuple[TeamObservation, np.ndarray, bool, bool, Info]:
        """As `step`, but with each agent's own reward."""

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[TeamObservation, Info]:
        super().reset(seed=seed)
        self._returns[:] = 0
        self._latest, info = self._restart(seed, options)
        self._is_running = True
        return dict(self._latest), info

    def step(self, action: np.ndarray) -> tuple[TeamObservation, float, bool, bool, Info]:
        if not self._is_running:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        outcome = self._advance(self.actions.checked(action))
        self._latest, rewards, terminated, truncated, info = outcome
        self._returns += rewards
        info["agent_rewards"] = rewards.astype(np.float32)
        if terminated or truncated:
            self._is_running = False
            info["agent_returns"] = self._returns.astype(np.float32)
        return dict(self._latest), float(rewards.sum()) / len(rewards), terminated, truncated, info

    def state(self) -> np.ndarray:
        return self._latest_part("state").copy()

    def action_masks(self) -> Masks | None:
        """A flat boolean mask, agent by agent. Continuous actions have none."""
        return self.actions.flat_masks(self._latest_part("action_mask"))

    def _latest_part(self, key: str) -> np.ndarray:
        if self._latest is None:
            raise gym.error.ResetNeeded(f"There is no {key} yet. Call reset() first.")
        return self._latest[key]
