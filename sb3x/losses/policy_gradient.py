"""The policy-gradient losses of A2C and REINFORCE, and what PPO's shares with them.

Every array is `[batch]`, or `[batch * part]` where each part of an action is a sample of its own.
`loss` is the definition. `loss_and_slopes` is its numpy twin, with the derivatives written out, for
nets that run without autograd.
"""

from abc import ABC, abstractmethod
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

    def on_host(self) -> "Terms":
        if isinstance(self.log_ratio, np.ndarray):
            return self
        return Terms(*(term.cpu().numpy() for term in self))


class Objective(ABC):
    """Minus the policy's mean gain, plus the critic's squared error, minus the entropy."""

    ent_coef: float
    vf_coef: float
    normalize_advantage: bool
    clip_range_vf: float | None

    @abstractmethod
    def _gains(self, advantages: th.Tensor, log_prob: th.Tensor, log_ratio: th.Tensor) -> th.Tensor:
        """What the policy climbs, for each sample."""

    @abstractmethod
    def _gains_and_slopes(
        self, advantages: np.ndarray, log_prob: np.ndarray, log_ratio: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gains, and the derivative of each by its log-probability."""

    def loss(
        self, values: th.Tensor, log_prob: th.Tensor, entropy: th.Tensor, targets: Targets
    ) -> Terms:
        advantages = targets.advantages
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        log_ratio = log_prob - targets.old_log_prob
        policy_loss = -self._gains(advantages, log_prob, log_ratio).mean()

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
        gains, slopes = self._gains_and_slopes(advantages, log_prob, log_ratio)
        policy_loss = -gains.sum() / size

        is_unclipped: Any = True
        if (limit := self.clip_range_vf) is not None:
            change = values - targets.old_values.numpy()
            is_unclipped = np.abs(change) <= limit
            values = targets.old_values.numpy() + change.clip(-limit, limit)
        error = values - targets.returns.numpy()
        by_value = error * is_unclipped * (2 * self.vf_coef / size)

        terms = self._total(policy_loss, error.dot(error) / size, entropy.sum() / size, log_ratio)
        return terms, (by_value, slopes / -size, -self.ent_coef / size)

    def _total(self, policy_loss: Any, value_loss: Any, entropy: Any, log_ratio: Any) -> Terms:
        loss = policy_loss + self.vf_coef * value_loss - self.ent_coef * entropy
        return Terms(loss, policy_loss, value_loss, entropy, log_ratio)


@dataclass(frozen=True)
class AdvantageObjective(Objective):
    """A2C's (Mnih et al. 2016, arXiv:1602.01783): the gain is `advantage * log_prob`."""

    ent_coef: float
    vf_coef: float
    normalize_advantage: bool
    clip_range_vf = None

    def _gains(self, advantages: th.Tensor, log_prob: th.Tensor, log_ratio: th.Tensor) -> th.Tensor:
        return advantages * log_prob

    def _gains_and_slopes(
        self, advantages: np.ndarray, log_prob: np.ndarray, log_ratio: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return advantages * log_prob, advantages


@dataclass(frozen=True)
class ReinforceObjective(Objective):
    """REINFORCE's (Williams 1992): the gain is `return * log_prob`, with returns as advantages.

    A step that an earlier policy took is weighted by `min(1, ratio)`, the truncated importance
    weight of IMPALA (Espeholt et al. 2018, arXiv:1802.01561). For any other step, that is 1.
    """

    ent_coef: float
    normalize_advantage: bool
    vf_coef = 0.0
    clip_range_vf = None

    def _gains(self, advantages: th.Tensor, log_prob: th.Tensor, log_ratio: th.Tensor) -> th.Tensor:
        return advantages * log_ratio.detach().clamp(max=0.0).exp() * log_prob

    def _gains_and_slopes(
        self, advantages: np.ndarray, log_prob: np.ndarray, log_ratio: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        weights = advantages * np.exp(np.minimum(log_ratio, 0.0))
        return weights * log_prob, weights
