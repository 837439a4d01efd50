"""A reward, a value and an advantage for each part of an action, beside a stock rollout buffer."""

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer


class PartBuffer:
    """Arrays are `[time, env, part]`.

    The stock buffer gets the means over the parts, and this keeps each part's difference from
    them. So whatever a callback does to the stock arrays holds for every part.
    """

    def __init__(self, rollout: RolloutBuffer, n_parts: int) -> None:
        self._rollout = rollout
        shape = rollout.buffer_size, rollout.n_envs, n_parts
        self.log_probs, self._rewards, self._values, self._advantages = np.zeros((4, *shape), "f")

    @property
    def rewards(self) -> np.ndarray:
        return self._rollout.rewards[..., None] + self._rewards

    @property
    def values(self) -> np.ndarray:
        return self._rollout.values[..., None] + self._values

    @property
    def advantages(self) -> np.ndarray:
        return self._rollout.advantages[..., None] + self._advantages

    @property
    def returns(self) -> np.ndarray:
        return self._rollout.returns[..., None] + self._advantages + self._values

    def add(
        self, rewards: np.ndarray, values: th.Tensor, log_probs: th.Tensor
    ) -> tuple[np.ndarray, th.Tensor, th.Tensor]:
        """Returns the three for the whole action, to be added to the stock buffer next."""
        now = self._rollout.pos
        self._rewards[now], self._values[now] = rewards, values.cpu().numpy()
        self.log_probs[now] = log_probs.cpu().numpy()
        return rewards.mean(axis=1), values.mean(dim=1), log_probs.sum(dim=1)

    def finish(self, last_values: th.Tensor, dones: np.ndarray) -> th.Tensor:
        """GAE, which is linear and so holds for the differences. Returns the mean last values."""
        rollout, next_values = self._rollout, last_values.cpu().numpy()
        next_values = next_values - next_values.mean(axis=1, keepdims=True)
        for array in (self._rewards, self._values):
            array -= array.mean(axis=2, keepdims=True)
        discounts = rollout.gamma * (1.0 - np.vstack([rollout.episode_starts[1:], dones]))
        ahead = next_values
        for time in reversed(range(rollout.buffer_size)):
            advantages = self._rewards[time] + discounts[time, :, None] * ahead - self._values[time]
            self._advantages[time] = advantages
            ahead = self._values[time] + rollout.gae_lambda * advantages
        return last_values.mean(dim=1)
