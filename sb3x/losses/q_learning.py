"""The losses of value learning. Each gives one number for each transition, `[batch]`.

`_tm1` is before the step and `_t` after it. Values are those of the action taken, and of the next
action chosen. `r_t` and `discount_t` are `[batch, 1]`, and the discount is 0 at a termination.
"""

import torch as th
from torch.nn import functional as F


def td_target(r_t: th.Tensor, discount_t: th.Tensor, value_t: th.Tensor) -> th.Tensor:
    return th.addcmul(r_t, discount_t, value_t)


def huber(q_tm1: th.Tensor, target: th.Tensor) -> th.Tensor:
    """DQN's clipped error (Mnih et al. 2015). Both are `[batch, 1]`."""
    return F.huber_loss(q_tm1, target, reduction="none").squeeze(1)


def project(probs: th.Tensor, returns: th.Tensor, v_min: float, v_max: float) -> th.Tensor:
    """Share the mass at each of `returns` between its neighbours on an even grid of atoms.

    Bellemare et al. 2017 (arXiv:1707.06887), equation 7. All are `[batch, atoms]`.
    """
    last = probs.shape[1] - 1
    places = ((returns - v_min) * (last / (v_max - v_min))).clamp_(0, last)
    below = places.long().clamp_(0, last - 1)
    to_above = probs * (places - below)
    projected = th.zeros_like(probs).scatter_add_(1, below, probs - to_above)
    return projected.scatter_add_(1, below + 1, to_above)


def categorical_kl(logits_tm1: th.Tensor, target_probs: th.Tensor) -> th.Tensor:
    """C51's loss. It differs from the cross-entropy by a constant, and is 0 at a perfect fit."""
    return F.kl_div(logits_tm1.log_softmax(1), target_probs, reduction="none").sum(1)


def quantile_huber(quantiles_tm1: th.Tensor, target_quantiles: th.Tensor) -> th.Tensor:
    """Dabney et al. 2018 (arXiv:1710.10044), equation 10 with kappa 1. Both are `[batch, n]`."""
    n_quantiles = quantiles_tm1.shape[1]
    midpoints = (th.arange(n_quantiles, device=quantiles_tm1.device)[:, None] + 0.5) / n_quantiles
    estimates, targets = th.broadcast_tensors(quantiles_tm1[:, :, None], target_quantiles[:, None])
    tilt = th.where(targets < estimates, 1.0 - midpoints, midpoints)
    pairs = tilt * F.huber_loss(estimates, targets, reduction="none")
    return pairs.sum((1, 2)) / target_quantiles.shape[1]


def weighted_mean(losses: th.Tensor, weights: th.Tensor | None) -> th.Tensor:
    """`weights` is `[batch, 1]`, as a replay buffer gives it."""
    return losses.mean() if weights is None else (losses * weights.squeeze(1)).mean()


def greedy(q_values: th.Tensor, masks: th.Tensor | None) -> th.Tensor:
    """The best legal action in each row of `[batch, actions]`, as `[batch, 1]`."""
    if masks is not None:
        q_values = q_values.where(masks, -th.inf)
    return q_values.argmax(1, keepdim=True)
