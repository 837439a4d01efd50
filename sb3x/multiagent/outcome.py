"""One step of a VecEnv of teams, in the form that learners store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecNormalize

from sb3x.buffers.chains import Columns
from sb3x.errors import notify

Rows = slice | np.ndarray
"""The agents that one learner plays."""


def frames_of(observation: Mapping[str, np.ndarray], rows: Rows) -> Columns:
    return {
        "obs": observation["obs"][:, rows].astype(np.float32, copy=False),
        "action_mask": observation["action_mask"][:, rows] > 0,
        "alive": observation["alive"][:, rows] > 0,
        "state": observation["state"].astype(np.float32, copy=False),
    }


@dataclass(frozen=True)
class Outcome:
    observation: Mapping[str, np.ndarray]
    rewards: np.ndarray
    dones: np.ndarray
    infos: Sequence[dict[str, Any]]
    normalizer: VecNormalize | None

    def for_chains(
        self, actions: np.ndarray, rows: Rows, is_raw: bool
    ) -> tuple[Columns, Columns, np.ndarray, Columns]:
        """The arguments of `Chains.extend`. `is_raw` undoes the normalisation."""
        undo: Any = self.normalizer if is_raw else None
        present = reached = undo.get_original_obs() if undo else self.observation
        terminated = self.dones.copy()
        if ended := self.dones.nonzero()[0].tolist():
            infos = [self.infos[env] for env in ended]
            terminated[ended] = [not info.get("TimeLimit.truncated") for info in infos]
            last = {
                k: np.array([info["terminal_observation"][k] for info in infos]) for k in present
            }
            if undo:  # Flags keep their sign as they are, and might not on the way back.
                raw = undo.unnormalize_obs(last)
                last |= {"obs": raw["obs"], "state": raw["state"]}
            reached = {key: part.copy() for key, part in present.items()}
            for key, part in reached.items():
                part[ended] = last[key] > 0 if key in ("action_mask", "alive") else last[key]
        rewards = self._agent_rewards()
        if self.normalizer and not is_raw:
            rewards = self.normalizer.normalize_reward(rewards)
        step = {"actions": actions, "rewards": rewards[:, rows], "terminated": terminated}
        frames = frames_of(reached, rows)
        return step, frames, self.dones, frames_of(present, rows) if ended else frames

    def _agent_rewards(self) -> np.ndarray:
        team = self.normalizer.get_original_reward() if self.normalizer else self.rewards
        if "agent_rewards" not in self.infos[0]:
            return np.repeat(team[:, None], self.observation["alive"].shape[1], 1).astype("f4")
        own = np.array([info["agent_rewards"] for info in self.infos], np.float32)
        gap = (team - own.sum(axis=1) / own.shape[1]).astype(np.float32)
        if np.abs(gap).max() <= 1e-4 * (1 + np.abs(own).max()):
            return own
        notify(
            'The team\'s reward is not the mean of info["agent_rewards"], as when a wrapper '
            "changes one of them. Each agent's own is shifted by the difference."
        )
        return own + gap[:, None]
