"""What a Q-network says about each action: a value, or a distribution of returns."""

from abc import ABC, abstractmethod

import torch as th
from torch import nn

from sb3x.errors import InputError, notify, unknown
from sb3x.losses import q_learning
from sb3x.losses.q_learning import Fit


class Head(nn.Module, ABC):
    """Reads outputs of shape `[batch, actions, size]`, and owns their loss."""

    size: int

    @abstractmethod
    def q_values(self, outputs: th.Tensor) -> th.Tensor:
        """The expected returns, `[batch, actions]`."""

    @abstractmethod
    def loss(
        self, taken: th.Tensor, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor
    ) -> tuple[Fit, th.Tensor]:
        """Each transition's loss and its priority, from the outputs for one action at each end."""

    def check_range(self, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor) -> None:
        """Give a notice if the head cannot express these targets."""


class ScalarHead(Head):
    size = 1

    def q_values(self, outputs: th.Tensor) -> th.Tensor:
        return outputs.squeeze(2)

    def loss(
        self, taken: th.Tensor, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor
    ) -> tuple[Fit, th.Tensor]:
        errors = taken - q_learning.td_target(rewards, discounts, following)
        return q_learning.huber(errors), errors


class CategoricalHead(Head):
    atoms: th.Tensor

    def __init__(self, n_atoms: int, v_min: float, v_max: float) -> None:
        super().__init__()
        if n_atoms < 2 or not v_min < v_max:
            raise InputError(
                "A categorical head needs n_atoms of 2 or more, and v_min below v_max. Got "
                f"n_atoms={n_atoms}, v_min={v_min} and v_max={v_max}."
            )
        self.size, self.v_min, self.v_max = n_atoms, v_min, v_max
        self.register_buffer("atoms", th.linspace(v_min, v_max, n_atoms), persistent=False)

    def q_values(self, outputs: th.Tensor) -> th.Tensor:
        return outputs.softmax(2) @ self.atoms

    def loss(
        self, taken: th.Tensor, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor
    ) -> tuple[Fit, th.Tensor]:
        probs, returns = following.softmax(1), q_learning.td_target(rewards, discounts, self.atoms)
        target = q_learning.project(probs, returns, self.v_min, self.v_max)
        fit = q_learning.categorical_kl(taken, target)
        return fit, fit.losses

    def check_range(self, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor) -> None:
        targets = q_learning.td_target(rewards, discounts, self.q_values(following.unsqueeze(1)))
        slack = (self.v_max - self.v_min) / (self.size - 1)
        is_outside = (targets < self.v_min - slack) | (targets > self.v_max + slack)
        if is_outside.float().mean() > 0.05:
            notify(
                f"Returns fall outside v_min={self.v_min} to v_max={self.v_max}, where the "
                "categorical head cannot tell them apart. Widen the range, or scale the rewards."
            )


class QuantileHead(Head):
    def __init__(self, n_quantiles: int) -> None:
        super().__init__()
        if n_quantiles < 1:
            raise InputError(f"n_quantiles must be at least 1, not {n_quantiles}.")
        self.size = n_quantiles

    def q_values(self, outputs: th.Tensor) -> th.Tensor:
        return outputs.mean(2)

    def loss(
        self, taken: th.Tensor, following: th.Tensor, rewards: th.Tensor, discounts: th.Tensor
    ) -> tuple[Fit, th.Tensor]:
        target = q_learning.td_target(rewards, discounts, following)
        fit = q_learning.quantile_huber(taken, target)
        return fit, fit.losses


def make_head(name: str, n_atoms: int, v_min: float, v_max: float, n_quantiles: int) -> Head:
    match name:
        case "scalar":
            return ScalarHead()
        case "categorical":
            return CategoricalHead(n_atoms, v_min, v_max)
        case "quantile":
            return QuantileHead(n_quantiles)
    raise unknown("head", name, ("scalar", "categorical", "quantile"))
