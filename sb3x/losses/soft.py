"""The formulas of Soft Actor-Critic (Haarnoja et al. 2018, arXiv:1812.05905)."""

import math

import torch as th

from sb3x.losses.q_learning import weighted_mean

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
SQUASH_EPSILON = 1e-6  # SB3's.


def squashed_gaussian(
    mean: th.Tensor, log_std: th.Tensor, noise: th.Tensor
) -> tuple[th.Tensor, th.Tensor]:
    """`tanh(mean + std * noise)`, `[batch, dims]`, and its log-density, `[batch, 1]`."""
    actions = th.addcmul(mean, log_std.exp(), noise).tanh()
    of_noise = noise.square().mul_(-0.5).sub_(LOG_ROOT_TWO_PI)
    log_slope = (1.0 + SQUASH_EPSILON - actions * actions).log()
    return actions, (of_noise - log_std - log_slope).sum(1, keepdim=True)


def soft_value(
    probs: th.Tensor, log_probs: th.Tensor, q_values: th.Tensor, temperature: th.Tensor
) -> th.Tensor:
    """Christodoulou 2019 (arXiv:1910.07207), equation 10. It gives `[batch, 1]`."""
    return (probs * (q_values - temperature * log_probs)).sum(1, keepdim=True)


def critic_loss(
    q_tm1: tuple[th.Tensor, ...], target: th.Tensor, weights: th.Tensor | None
) -> th.Tensor:
    """The critics' mean squared errors, summed. Each tensor is `[batch, 1]`."""
    return weighted_mean((th.cat(q_tm1, 1) - target).square().sum(1), weights)


def temperature_loss(
    log_temperature: th.Tensor, entropy: th.Tensor, target_entropy: th.Tensor | float
) -> th.Tensor:
    """Equation 18, on the logarithm as in SB3. It cools a policy that is too random."""
    return (log_temperature * (entropy.detach() - target_entropy).mean()).sum()
