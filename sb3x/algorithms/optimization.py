"""Gradient steps without the Python around them, which on a small net outweighs the kernels."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch as th
from stable_baselines3.common.utils import get_parameters_by_name
from torch import nn

_Outputs = TypeVar("_Outputs")


def quick_step(optimizer: th.optim.Optimizer) -> Callable[[], object]:
    """A function that does what `optimizer.step` does, on the optimizer's own state.

    It is good for one update: make a new one after loading or replacing that state.
    """
    return _FusedAdamStep(optimizer) if _is_plain_adam(optimizer) else optimizer.step


class Descent:
    """Takes gradient steps, with any number of optimizers."""

    def __init__(self) -> None:
        self._steps: dict[th.optim.Optimizer, tuple[object, Callable[[], object]]] = {}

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
        slopes: th.Tensor | None = None,
    ) -> None:
        """Gradients are worked out for the optimizer's own parameters alone.

        With `slopes`, `loss` is any tensor on the way to the loss, and they are its gradient.
        """
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        for parameter in parameters:  # Frozen ones too, or their last gradient would move them.
            parameter.grad = None
        parameters = [parameter for parameter in parameters if parameter.requires_grad]
        loss.backward(slopes, inputs=parameters)
        if max_norm is not None:
            clip_norm([p.grad for p in parameters if p.grad is not None], max_norm)
        self.step(optimizer)

    def step(self, optimizer: th.optim.Optimizer) -> None:
        known, groups = self._steps.get(optimizer), optimizer.param_groups
        if known is None or known[0] is not groups:  # Loading a state replaces the groups.
            known = self._steps[optimizer] = groups, quick_step(optimizer)
        known[1]()


def clip_norm(gradients: list[th.Tensor], max_norm: float) -> None:
    norm = th.linalg.vector_norm(th.stack(th._foreach_norm(gradients)))
    th._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp_(max=1.0))


class Polyak:
    """Moves a target network toward its source. Running statistics are copied outright."""

    def __init__(self, source: nn.Module, target: nn.Module) -> None:
        self._parameters: Any = [list(net.parameters()) for net in (source, target)]
        self._statistics = [get_parameters_by_name(net, ["running_"]) for net in (source, target)]

    @th.no_grad()
    def __call__(self, tau: float) -> None:
        sources, targets = self._parameters
        th._foreach_lerp_(targets, sources, tau)
        for source, target in zip(*self._statistics, strict=True):
            target.copy_(source)


class ModeSwitch:
    """`policy.set_training_mode`, skipped where no layer would notice: it walks every module."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._matters = not all(map(_ignores_mode, policy.modules()))

    def __call__(self, is_training: bool) -> None:
        if self._matters:
            self._policy.set_training_mode(is_training)


def _ignores_mode(module: nn.Module) -> bool:
    plain = (nn.Sequential, nn.ModuleDict, nn.ModuleList, nn.Flatten, nn.LayerNorm)
    layers = (nn.Linear, nn.Conv2d, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SiLU, nn.Tanh, nn.Hardtanh)
    kind = type(module)
    return kind in plain + layers or kind.__module__.startswith(("sb3x.", "stable_baselines3."))


class _FusedAdamStep:
    def __init__(self, optimizer: th.optim.Optimizer) -> None:
        self._optimizer = optimizer
        self._group = optimizer.param_groups[0]
        self._state: dict[str, list[th.Tensor]] = {}
        self._counts: list[np.ndarray] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since its arrays would not be views of its optimizer's state."""
        return _FusedAdamStep, (self._optimizer,)

    def __call__(self) -> None:
        group, parameters = self._group, self._group["params"]
        gradients = [parameter.grad for parameter in parameters]
        if any(gradient is None for gradient in gradients) or not self._find_state():
            self._optimizer.step()  # It creates the state, and skips unused parameters.
            return
        state = self._state
        for count in self._counts:
            count += 1  # In place. torch takes several times as long.
        with th.no_grad():
            th._fused_adam_(
                parameters,
                gradients,
                state["exp_avg"],
                state["exp_avg_sq"],
                [],
                state["step"],
                lr=group["lr"],
                beta1=group["betas"][0],
                beta2=group["betas"][1],
                weight_decay=group["weight_decay"],
                eps=group["eps"],
                amsgrad=False,
                maximize=group["maximize"],
            )

    def _find_state(self) -> bool:
        if not self._state:
            states = [self._optimizer.state.get(parameter) for parameter in self._group["params"]]
            if all(states):
                complete: list[Any] = states
                self._state = {name: [state[name] for state in complete] for name in complete[0]}
                self._counts = [count.numpy() for count in self._state["step"]]
        return bool(self._state)


def _is_plain_adam(optimizer: th.optim.Optimizer) -> bool:
    """Whether it is Adam on the CPU with one group, no variant, and no one watching its steps."""
    if type(optimizer) is not th.optim.Adam or len(optimizer.param_groups) != 1:
        return False
    group = optimizer.param_groups[0]
    variants = ("amsgrad", "decoupled_weight_decay", "differentiable", "foreach")
    is_watched = (
        "step" in vars(optimizer)
        or optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
    )
    return (
        not is_watched
        and not any(group.get(variant) for variant in variants)
        and all(p.is_cpu and p.dtype == th.float32 and p.is_contiguous() for p in group["params"])
    )
