"""Monte Carlo returns from rollouts of a fixed length, which end in the middle of episodes."""

import math

import numpy as np
from stable_baselines3.common.buffers import RolloutBuffer

from sb3x.buffers.steps import Columns, Steps, by_part, policy_inputs
from sb3x.state.named import Stateful, state_keys

# A return counts as known once all later rewards would be discounted by more than this.
_LEAST_DISCOUNT = 1e-3


class ReturnBacklog(Stateful):
    """Holds each step until its return is known, and then hands it out once.

    Arrays are `[time, env, ...]`. Without a critic, a return that stopped at the rollout's end
    would miss every late reward, and dropping such steps would hide the long episodes.
    """

    _STATE = state_keys(columns="_columns")

    def __init__(self, gamma: float) -> None:
        self.set_gamma(gamma)
        self._columns: Columns = {}

    def set_gamma(self, gamma: float) -> None:
        self._gamma, self._horizon = gamma, _horizon(gamma)

    def add(self, rollout: RolloutBuffer, last_dones: np.ndarray) -> None:
        """Append a full rollout, which must follow on from the one before."""
        new = policy_inputs(rollout) | {
            "actions": rollout.actions,
            "old_log_prob": by_part(rollout).log_probs,
            "rewards": by_part(rollout).rewards,
            "ends": np.vstack([rollout.episode_starts[1:], last_dones]).astype(bool),
            "is_waiting": np.ones_like(rollout.rewards, bool),
        }
        held = self._columns
        self._columns = {
            name: np.concatenate([held[name], part]) if held else part for name, part in new.items()
        }
        self._device = rollout.device

    def take(self, at_least: int) -> Steps | None:
        """All the steps whose returns have become known, unless they are too few."""
        columns = dict(self._columns)
        rewards, ends, is_waiting = (columns.pop(n) for n in ("rewards", "ends", "is_waiting"))
        has_ended = np.logical_or.accumulate(ends[::-1])[::-1]
        is_old = np.arange(len(ends), 0, -1)[:, None] >= self._horizon
        is_ready = is_waiting & (has_ended | is_old)
        if np.count_nonzero(is_ready) < at_least:
            return None

        columns["returns"] = columns["advantages"] = self._returns(rewards, ends)
        is_waiting &= ~is_ready
        n_spent = len(ends) - np.count_nonzero(np.logical_or.accumulate(is_waiting.any(axis=1)))
        self._columns = {name: column[n_spent:] for name, column in self._columns.items()}
        return Steps.of(columns, self._device, is_ready)

    def _returns(self, rewards: np.ndarray, ends: np.ndarray) -> np.ndarray:
        returns = rewards.copy()
        for time in reversed(range(len(rewards) - 1)):
            returns[time] += (self._gamma * returns[time + 1].T * ~ends[time]).T
        return returns


def _horizon(gamma: float) -> float:
    """How many rewards make a return."""
    if gamma >= 1:
        return math.inf
    return math.log(_LEAST_DISCOUNT, gamma) if gamma > 0 else 1
