"""The losses of value learning.

`_tm1` is before the step and `_t` after it. Values are those of the action taken, and of the next
action chosen. `r_t` and `discount_t` are `[batch, 1]`, and the discount is 0 at a termination.
"""

from typing import NamedTuple

import torch as th
from torch.nn import functional as F


class Fit(NamedTuple):
    losses: th.Tensor
    """One for each transition."""
    slopes: th.Tensor
    """Their derivatives by the estimates. Written out, they cost a fraction of autograd's."""


def td_target(r_t: th.Tensor, discount_t: th.Tensor, value_t: th.Tensor) -> th.Tensor:
    return th.addcmul(r_t, discount_t, value_t)


def huber(errors: th.Tensor) -> Fit:
    """DQN's clipped error (Mnih et al. 2015), on each estimate less its target, in any shape."""
    slopes = errors.clamp(-1.0, 1.0)
    return Fit(errors.sub(slopes, alpha=0.5) * slopes, slopes)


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


def categorical_kl(logits_tm1: th.Tensor, target_probs: th.Tensor) -> Fit:
    """C51's loss. It differs from the cross-entropy by a constant, and is 0 at a perfect fit."""
    log_probs = logits_tm1.log_softmax(1)
    losses = F.kl_div(log_probs, target_probs, reduction="none").sum(1)
    return Fit(losses, log_probs.exp() - target_probs)


def quantile_huber(quantiles_tm1: th.Tensor, target_quantiles: th.Tensor) -> Fit:
    """Dabney et al. 2018 (arXiv:1710.10044), equation 10 with kappa 1. Both are `[batch, n]`."""
    n = quantiles_tm1.shape[1]
    midpoints = th.linspace(0.5 / n, 1 - 0.5 / n, n, device=quantiles_tm1.device)[:, None]
    errors = quantiles_tm1[:, :, None] - target_quantiles[:, None]
    # The midpoint where the estimate is too low, and 1 less the midpoint where it is too high.
    tilt = errors.sign().mul((0.5 - midpoints) / n).add(0.5 / n)
    losses, slopes = huber(errors)
    return Fit((tilt * losses).sum((1, 2)), (tilt * slopes).sum(2))


def weighted_mean(losses: th.Tensor, weights: th.Tensor | None) -> th.Tensor:
    """`weights` is `[batch, 1]`, as a replay buffer gives it."""
    return losses.mean() if weights is None else (losses.view(-1, 1) * weights).mean()


def greedy(q_values: th.Tensor, masks: th.Tensor | None) -> th.Tensor:
    """The best legal action in each row of `[batch, actions]`, as `[batch, 1]`."""
    if masks is not None:
        q_values = q_values.where(masks, -th.inf)
    return q_values.argmax(1, keepdim=True)


def soft_policy(
    q_values: th.Tensor, masks: th.Tensor | None, temperature: float
) -> tuple[th.Tensor, th.Tensor]:
    """The softmax of `[batch, actions]` over the legal ones, and the temperature times its log.

    Both are 0 for an illegal action.
    """
    legal = q_values if masks is None else q_values.where(masks, -th.inf)
    log_probs = (legal / temperature).log_softmax(1)
    return log_probs.exp(), temperature * log_probs.nan_to_num(neginf=0.0)


def munchausen(
    outputs_tm1: th.Tensor,
    a_tm1: th.Tensor,
    outputs_t: th.Tensor,
    masks_tm1: th.Tensor | None,
    masks_t: th.Tensor | None,
    temperature: float,
) -> tuple[th.Tensor, th.Tensor]:
    """Vieillard et al. 2020 (arXiv:2007.14430), equation 2, from the target net's outputs.

    Those are values or quantiles, `[batch, actions, size]`. It gives the scaled log-probability of
    the action taken, no lower than -1, and the soft value after the step, `[batch, size]`.
    """
    _, scaled_tm1 = soft_policy(outputs_tm1.mean(2), masks_tm1, temperature)
    probs_t, scaled_t = soft_policy(outputs_t.mean(2), masks_t, temperature)
    value_t = (probs_t[..., None] * (outputs_t - scaled_t[..., None])).sum(1)
    return scaled_tm1.gather(1, a_tm1).clamp(min=-1.0), value_t


def lambda_returns(
    r_t: th.Tensor, discount_t: th.Tensor, value_t: th.Tensor, lambda_t: th.Tensor
) -> th.Tensor:
    """Peng's Q(lambda), as PQN has it. All are `[time, env]`, and `value_t` is the next best value.

    `lambda_t` is 0 where the following row does not go on from this one.
    """
    returns = td_target(r_t, discount_t, value_t)
    for time in reversed(range(len(r_t) - 1)):
        returns[time] += discount_t[time] * lambda_t[time] * (returns[time + 1] - value_t[time])
    return returns
