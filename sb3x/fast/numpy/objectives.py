"""The policy-gradient losses in numpy, with their derivatives written out."""

from typing import Any

import numpy as np

from sb3x.losses.policy_gradient import AdvantageObjective, ReinforceObjective, Targets, Terms
from sb3x.losses.ppo import ClippedObjective

OBJECTIVES = (AdvantageObjective, ReinforceObjective, ClippedObjective)


def loss_and_gradients(
    objective: Any, values: np.ndarray, log_prob: np.ndarray, entropy: np.ndarray, targets: Targets
) -> tuple[Terms, tuple[np.ndarray, np.ndarray, float]]:
    """`objective.loss`, and its derivatives by each value, log-probability and entropy."""
    size = len(values)
    advantages = targets.advantages.numpy()
    if objective.normalize_advantage and size > 1:
        advantages = advantages - advantages.sum() / size
        advantages /= np.sqrt(advantages.dot(advantages) / (size - 1)) + 1e-8
    log_ratio = log_prob - targets.old_log_prob.numpy()
    if isinstance(objective, ClippedObjective):
        ratio, limit = np.exp(log_ratio), objective.clip_range
        gains, clipped = advantages * ratio, advantages * ratio.clip(1 - limit, 1 + limit)
        gains, by_log_prob = np.minimum(gains, clipped), np.where(gains <= clipped, gains, 0.0)
    else:
        if isinstance(objective, ReinforceObjective):
            advantages = advantages * np.exp(np.minimum(log_ratio, 0.0))
        gains, by_log_prob = advantages * log_prob, advantages

    is_unclipped: Any = True
    if (limit := objective.clip_range_vf) is not None:
        change = values - targets.old_values.numpy()
        is_unclipped = np.abs(change) <= limit
        values = targets.old_values.numpy() + change.clip(-limit, limit)
    error = values - targets.returns.numpy()
    by_value = error * is_unclipped * (2 * objective.vf_coef / size)

    losses = -gains.sum() / size, error.dot(error) / size, entropy.sum() / size
    gradients = by_value, by_log_prob / -size, -objective.ent_coef / size
    return objective.total(*losses, log_ratio), gradients
