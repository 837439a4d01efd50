"""The formulas of the team algorithms. Tensors are `[batch, time, agent]`.

A value of the whole team has an agent axis of 1. `weights` is 0 for padding and for the dead.
"""

import torch as th
from torch.nn import functional


def masked_mean(values: th.Tensor, weights: th.Tensor) -> th.Tensor:
    values, weights = th.broadcast_tensors(values, weights)
    return (values * weights).sum() / weights.sum().clamp(min=1)


def standardized(values: th.Tensor, weights: th.Tensor) -> th.Tensor:
    """As SB3 does to advantages, but over the entries that count."""
    values, weights = th.broadcast_tensors(values, weights)
    centred = values - masked_mean(values, weights)
    variance = (centred.square() * weights).sum() / (weights.sum() - 1).clamp(min=1)
    return th.where(weights.sum() > 1, centred / (variance.sqrt() + 1e-8), values)


def td_loss(q_tm1: th.Tensor, target: th.Tensor, weights: th.Tensor) -> th.Tensor:
    return masked_mean((q_tm1 - target).square(), weights)


def optimistic_td_loss(
    q_tm1: th.Tensor, target: th.Tensor, weights: th.Tensor, alpha: float
) -> th.Tensor:
    """Rashid et al. 2020 (arXiv:2006.10800): an overestimate counts only `alpha` times."""
    error = q_tm1 - target
    return masked_mean(th.where(error < 0, 1.0, alpha) * error.square(), weights)


def qtran_constraints(
    gap_at_best: th.Tensor, gap_at_taken: th.Tensor, weights: th.Tensor
) -> tuple[th.Tensor, th.Tensor]:
    """L_opt and L_nopt of Son et al. 2019 (arXiv:1905.05408).

    A gap is the sum of the utilities, less the joint Q, plus V. It should be 0 at the greedy
    actions, and never negative.
    """
    shortfall = gap_at_taken.clamp(max=0)
    return masked_mean(gap_at_best.square(), weights), masked_mean(shortfall.square(), weights)


def lambda_returns(
    r_t: th.Tensor, discount_t: th.Tensor, v_t: th.Tensor, filled: th.Tensor, lambda_: float
) -> th.Tensor:
    """TD(lambda) targets, which are GAE's advantages plus the values.

    `v_t` is the value of what each step reached. A sequence's last step bootstraps from it whole.
    """
    carried = lambda_ * discount_t * functional.pad(filled[:, 1:], (0, 0, 0, 1))
    immediate = r_t + (discount_t - carried) * v_t
    returns = [immediate[:, -1]]
    for time in reversed(range(r_t.shape[1] - 1)):
        returns.append(th.addcmul(immediate[:, time], carried[:, time], returns[-1]))
    return th.stack(returns[::-1], 1)


def policy_loss(
    log_prob: th.Tensor,
    old_log_prob: th.Tensor,
    advantages: th.Tensor,
    weights: th.Tensor,
    clip_range: float | None,
) -> th.Tensor:
    """PPO's clipped loss, or without a range the plain policy gradient's."""
    if clip_range is None:
        return -masked_mean(log_prob * advantages, weights)
    ratio = ((log_prob - old_log_prob) * weights).exp()
    clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
    return -masked_mean(th.minimum(ratio * advantages, clipped * advantages), weights)


def value_loss(
    values: th.Tensor,
    old_values: th.Tensor,
    returns: th.Tensor,
    weights: th.Tensor,
    clip_range: float | None,
    huber_delta: float | None,
) -> th.Tensor:
    """Yu et al. 2022 (arXiv:2103.01955): the worse of the plain error and the clipped one."""
    error = (values - returns).abs()
    if clip_range is not None:
        clipped = old_values + (values - old_values).clamp(-clip_range, clip_range)
        error = th.maximum(error, (clipped - returns).abs())
    if huber_delta is None:
        return masked_mean(error.square(), weights)
    near = error.clamp(max=huber_delta)  # Twice Huber's, so that it agrees with the square.
    return masked_mean(near * (2 * error - near), weights)
