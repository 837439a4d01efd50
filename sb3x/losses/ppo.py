"""PPO's loss (Schulman et al. 2017, arXiv:1707.06347, equations 7 and 9), as SB3 computes it.

Every array is `[batch]`. `loss` is the definition. `loss_and_slopes` is its numpy twin, with the
derivatives written out, for nets that run without autograd.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch as th
from torch.nn import functional as F


class Targets(Protocol):
    """What the rollout recorded for a minibatch."""

    old_values: Any
    old_log_prob: Any
    advantages: Any
    returns: Any


class Terms(NamedTuple):
    """The loss and its parts, as tensors or as arrays."""

    loss: Any
    policy_loss: Any
    value_loss: Any
    entropy: Any
    log_ratio: Any


@dataclass(frozen=True)
class ClippedObjective:
    clip_range: float
    clip_range_vf: float | None
    ent_coef: float
    vf_coef: float
    normalize_advantage: bool

    def loss(
        self, values: th.Tensor, log_prob: th.Tensor, entropy: th.Tensor, targets: Targets
    ) -> Terms:
        advantages = targets.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratio = log_prob - targets.old_log_prob
        ratio = log_ratio.exp()
        clipped_ratio = ratio.clamp(1 - self.clip_range, 1 + self.clip_range)
        policy_loss = -th.minimum(advantages * ratio, advantages * clipped_ratio).mean()

        if (limit := self.clip_range_vf) is not None:
            values = targets.old_values + (values - targets.old_values).clamp(-limit, limit)
        value_loss = F.mse_loss(values, targets.returns)
        return self._total(policy_loss, value_loss, entropy.mean(), log_ratio)

    def loss_and_slopes(
        self, values: np.ndarray, log_prob: np.ndarray, entropy: np.ndarray, targets: Targets
    ) -> tuple[Terms, tuple[np.ndarray, np.ndarray, float]]:
        """The loss, and its derivatives by each value, each log-probability and each entropy."""
        size = len(values)
        advantages = targets.advantages.numpy()
        if self.normalize_advantage and size > 1:
            advantages = advantages - advantages.sum() / size
            advantages /= np.sqrt(advantages.dot(advantages) / (size - 1)) + 1e-8
        log_ratio = log_prob - targets.old_log_prob.numpy()
        ratio = np.exp(log_ratio)
        gain = advantages * ratio
        clipped_gain = advantages * ratio.clip(1 - self.clip_range, 1 + self.clip_range)
        policy_loss = -np.minimum(gain, clipped_gain).sum() / size
        by_log_prob = np.where(gain <= clipped_gain, gain / -size, 0.0)

        is_unclipped: Any = True
        if (limit := self.clip_range_vf) is not None:
            change = values - targets.old_values.numpy()
            is_unclipped = np.abs(change) <= limit
            values = targets.old_values.numpy() + change.clip(-limit, limit)
        error = values - targets.returns.numpy()
        by_value = error * is_unclipped * (2 * self.vf_coef / size)

        terms = self._total(policy_loss, error.dot(error) / size, entropy.sum() / size, log_ratio)
        return terms, (by_value, by_log_prob, -self.ent_coef / size)

    def _total(self, policy_loss: Any, value_loss: Any, entropy: Any, log_ratio: Any) -> Terms:
        loss = policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy
        return Terms(loss, policy_loss, value_loss, entropy, log_ratio)


def approximate_kl(log_ratio: np.ndarray) -> float:
    """KL(old, new) by the estimator `r - 1 - log r`, which SB3 uses too."""
    return float(np.mean(np.expm1(log_ratio) - log_ratio))


def clip_fraction(log_ratio: np.ndarray, clip_range: float) -> float:
    return np.count_nonzero(np.abs(np.expm1(log_ratio)) > clip_range) / len(log_ratio)
