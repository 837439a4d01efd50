"""The losses of PPG's auxiliary phase (Cobbe et al. 2020, arXiv:2009.04416, section 2)."""

from typing import NamedTuple

import torch as th
from torch.nn import functional as F


class AuxiliaryTerms(NamedTuple):
    loss: th.Tensor
    actor_value_loss: th.Tensor
    value_loss: th.Tensor
    kl: th.Tensor


def auxiliary_loss(
    actor_values: th.Tensor,
    values: th.Tensor,
    returns: th.Tensor,
    kl: th.Tensor,
    beta_clone: float,
    moments: tuple[float, float],
) -> AuxiliaryTerms:
    """The paper's `L_joint + L_value`, which have no weights in common. Tensors are `[batch]`.

    The actor predicts the returns less their mean, over their deviation if that is above 1: these
    are the `moments`. The error on raw returns grows with the rewards, and drowns the KL term.
    """
    mean, deviation = moments
    overall = returns.view(len(returns), -1).mean(dim=1)  # They may be `[batch, part]`.
    actor_value_loss = 0.5 * F.mse_loss(actor_values, (overall - mean) / max(deviation, 1.0))
    value_loss = 0.5 * F.mse_loss(values, returns.flatten())
    mean_kl = kl.mean()
    loss = actor_value_loss + beta_clone * mean_kl + value_loss
    return AuxiliaryTerms(loss, actor_value_loss, value_loss, mean_kl)


def choices_kl(old: th.Tensor, new: th.Tensor) -> th.Tensor:
    """KL(old, new), from log-probabilities `[option, batch, choice]`. Masked options add 0."""
    return (old.exp() * (old - new)).sum((0, 2))


def normals_kl(old: th.Tensor, new: th.Tensor) -> th.Tensor:
    """KL(old, new), from `[2, batch, dimension]`: the means, then the standard deviations."""
    variance_ratio = (old[1] / new[1]).square()
    distance = ((old[0] - new[0]) / new[1]).square()
    return 0.5 * (variance_ratio + distance - 1 - variance_ratio.log()).sum(1)
