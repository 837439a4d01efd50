"""The noisy and dueling layers of a Q-network."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch as th
from torch import nn
from torch.nn import functional as F

from sb3x.fast import direct

LinearMaker = Callable[[int, int], nn.Module]


class NoisyLinear(nn.Linear):
    """Learned, factorised Gaussian noise on the weights (Fortunato et al. 2018, 1706.10295).

    While `is_noisy` is set, each call draws new noise, which the whole batch shares.
    """

    def __init__(self, in_features: int, out_features: int, initial_std: float) -> None:
        super().__init__(in_features, out_features)  # Its initial weights are the paper's.
        std = initial_std / math.sqrt(in_features)
        self.weight_std = nn.Parameter(th.full_like(self.weight, std))
        self.bias_std = nn.Parameter(th.full_like(self.bias, std))
        self.is_noisy = False

    def forward(self, inputs: th.Tensor) -> th.Tensor:
        if not self.is_noisy:
            return super().forward(inputs)
        noise = factor_noise([self.in_features + self.out_features], inputs.device)
        of_input, of_output = noise[: self.in_features], noise[self.in_features :]
        weight = th.addcmul(self.weight, self.weight_std, th.outer(of_output, of_input))
        return F.linear(inputs, weight, th.addcmul(self.bias, self.bias_std, of_output))


def factor_noise(sizes: Sequence[int], device: th.device) -> th.Tensor:
    """For these layers in a row, as each would draw its own."""
    draws = [th.randn(size, device=device) for size in sizes]
    normal = th.cat(draws) if len(draws) > 1 else draws[0]
    return normal.abs().sqrt_().copysign_(normal)


class Dueling(nn.Module):
    """A state's value, plus each advantage less the mean one (Wang et al. 2016, 1511.06581)."""

    def __init__(self, value: nn.Module, advantage: nn.Module) -> None:
        super().__init__()
        self.value, self.advantage = value, advantage

    def forward(self, features: th.Tensor) -> th.Tensor:
        value = direct.run(self.value, features).unsqueeze(1)
        advantages = direct.run(self.advantage, features).unflatten(1, (-1, value.shape[2]))
        return advantages + (value - advantages.mean(1, keepdim=True))


def mlp(widths: Sequence[int], linear: LinearMaker, activation: Callable[[], Any]) -> nn.Sequential:
    """Linear layers from each width to the next, with an activation between them."""
    layers = [part for pair in pairwise(widths) for part in (linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def dueling_mlp(
    widths: Sequence[int],
    n_actions: int,
    size: int,
    linear: LinearMaker,
    activation: type[nn.Module],
) -> nn.Sequential:
    """As in the paper, the two streams each have their own copy of the last hidden layer."""
    shared = [*mlp(widths[:-1], linear, activation), activation()] if len(widths) > 2 else []
    streams = (mlp([*widths[-2:], width], linear, activation) for width in (size, n_actions * size))
    return nn.Sequential(*shared, Dueling(*streams))
