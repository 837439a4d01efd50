"""Gradient steps, and the updates of target networks."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar

import torch as th
from stable_baselines3.common.utils import get_parameters_by_name
from torch import nn

from sb3x.fast.adam import FusedStep

_Outputs = TypeVar("_Outputs")


class Descent:
    """Takes gradient steps, with any number of optimizers."""

    def __init__(self) -> None:
        self._steps: dict[th.optim.Optimizer, Callable[[], object]] = {}

    def start_afresh(self, policy: nn.Module) -> None:
        """Called when the policy has changed in more than its numbers."""

    def run(self, update: Callable[..., _Outputs], *arguments: Any) -> _Outputs:
        """Call a whole update, which `GraphDescent` records and replays.

        So the update must leave the host alone, and take whatever varies as an argument.
        """
        return update(*arguments)

    def __call__(
        self,
        optimizer: th.optim.Optimizer,
        loss: th.Tensor,
        max_norm: float | None = None,
        gradient: th.Tensor | None = None,
    ) -> None:
        """Gradients are worked out for the optimizer's own parameters alone.

        With its `gradient`, `loss` may be any tensor on the way to the loss.
        """
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        for parameter in parameters:  # Frozen ones too, or their last gradient would move them.
            parameter.grad = None
        parameters = [parameter for parameter in parameters if parameter.requires_grad]
        if not parameters:
            return
        loss.backward(gradient, inputs=parameters)
        if max_norm is not None:
            clip_norm([p.grad for p in parameters if p.grad is not None], max_norm)
        self.step(optimizer)

    def step(self, optimizer: th.optim.Optimizer) -> None:
        if optimizer not in self._steps:
            self._steps[optimizer] = FusedStep(optimizer)
        self._steps[optimizer]()


def clip_norm(gradients: list[th.Tensor], max_norm: float) -> None:
    norm = th.linalg.vector_norm(th.stack(th._foreach_norm(gradients)))
    th._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp_(max=1.0))


class Polyak:
    """Moves a target network toward its source. Running statistics are copied outright."""

    def __init__(self, source: nn.Module, target: nn.Module) -> None:
        self._parameters: Any = [_by_name(net) for net in (source, target)]
        self._statistics = [get_parameters_by_name(net, ["running_"]) for net in (source, target)]

    @th.no_grad()
    def __call__(self, tau: float) -> None:
        sources, targets = self._parameters
        th._foreach_lerp_(targets, sources, tau)
        for source, target in zip(*self._statistics, strict=True):
            target.copy_(source)


def _by_name(net: nn.Module) -> list[nn.Parameter]:
    """Pruning moves a weight to the end of its layer's, and adds to its name."""
    return [weights for _, weights in sorted(net.named_parameters(), key=itemgetter(0))]
