"""Gradient steps without the Python around them, which on a small net outweighs the kernels."""

from collections.abc import Callable
from itertools import chain
from operator import is_, itemgetter
from typing import Any, TypeVar

import torch as th
from stable_baselines3.common.utils import get_parameters_by_name
from torch import nn
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

_Outputs = TypeVar("_Outputs")


def quick_step(optimizer: th.optim.Optimizer) -> Callable[[], object]:
    """A function that does what `optimizer.step` does, on the optimizer's own state."""
    return _FusedAdamStep(optimizer)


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
        slopes: th.Tensor | None = None,
    ) -> None:
        """Gradients are worked out for the optimizer's own parameters alone.

        With `slopes`, `loss` is any tensor on the way to the loss, and they are its gradient.
        """
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        for parameter in parameters:  # Frozen ones too, or their last gradient would move them.
            parameter.grad = None
        parameters = [parameter for parameter in parameters if parameter.requires_grad]
        if not parameters:
            return
        loss.backward(slopes, inputs=parameters)
        if max_norm is not None:
            clip_norm([p.grad for p in parameters if p.grad is not None], max_norm)
        self.step(optimizer)

    def step(self, optimizer: th.optim.Optimizer) -> None:
        if optimizer not in self._steps:
            self._steps[optimizer] = quick_step(optimizer)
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


def notices_mode(policy: nn.Module) -> bool:
    """Whether a stock policy needs `set_training_mode`, which walks every module."""
    return not all(map(_ignores_mode, policy.modules()))


def _ignores_mode(module: nn.Module) -> bool:
    plain = (nn.Sequential, nn.ModuleDict, nn.ModuleList, nn.Flatten, nn.LayerNorm)
    layers = (nn.Linear, nn.Conv2d, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.SiLU, nn.Tanh, nn.Hardtanh)
    kind = type(module)
    return kind in plain + layers or kind.__module__.startswith(("sb3x.", "stable_baselines3."))


class _FusedAdamStep:
    """The optimizer's step, by its kernel alone whenever that is all that the step would do."""

    def __init__(self, optimizer: th.optim.Optimizer) -> None:
        self._optimizer = optimizer
        self._known: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since its arrays would not be views of its optimizer's state."""
        return _FusedAdamStep, (self._optimizer,)

    def __call__(self) -> None:
        optimizer = self._optimizer
        group = optimizer.param_groups[0]
        parameters = group["params"]
        gradients = [parameter.grad for parameter in parameters]
        is_whole = all(gradient is not None for gradient in gradients)
        if not (is_whole and _is_plain_adam(optimizer) and self._find_state(parameters)):
            optimizer.step()  # It creates the state, and skips unused parameters.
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

    def _find_state(self, parameters: list[th.Tensor]) -> bool:
        """Whether the kernel can use it. Users clear and replace it, in whole and in part."""
        states = self._optimizer.state
        tensors = [*parameters, *chain.from_iterable(map(dict.values, states.values()))]
        if len(tensors) != len(self._known) or not all(map(is_, tensors, self._known)):
            self._known, self._state = tensors, {}
            if all(states.get(p) and p.is_cpu and p.dtype == th.float32 for p in parameters):
                names = ("step", "exp_avg", "exp_avg_sq")
                self._state = {name: [states[p][name] for p in parameters] for name in names}
                self._counts = [count.numpy() for count in self._state["step"]]
        return bool(self._state) and all(map(th.Tensor.is_contiguous, parameters))


def _is_plain_adam(optimizer: th.optim.Optimizer) -> bool:
    """Whether it is Adam with one group, no variant, and no one watching its steps."""
    variants = ("amsgrad", "decoupled_weight_decay", "differentiable", "foreach")
    return type(optimizer) is th.optim.Adam and not (
        len(optimizer.param_groups) != 1
        or any(map(optimizer.param_groups[0].get, variants))
        or "step" in vars(optimizer)
        or optimizer._optimizer_step_pre_hooks
        or optimizer._optimizer_step_post_hooks
        or _global_optimizer_pre_hooks
        or _global_optimizer_post_hooks
    )
