"""The policy-gradient losses of A2C and REINFORCE, and what PPO's shares with them.

Every array is `[batch]`, or `[batch * part]` where each part of an action is a sample of its own.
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
        return self.total(policy_loss, value_loss, entropy.mean(), log_ratio)

    def total(self, policy_loss: Any, value_loss: Any, entropy: Any, log_ratio: Any) -> Terms:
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
