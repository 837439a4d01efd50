"""Adam's step without the Python around it, which on a small net outweighs the kernel."""

from itertools import chain
from operator import is_
from typing import Any

import torch as th
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks


class FusedStep:
    """The optimizer's step, by its kernel alone whenever that is all that the step would do."""

    def __init__(self, optimizer: th.optim.Optimizer) -> None:
        self._optimizer = optimizer
        self._known: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since its arrays would not be views of its optimizer's state."""
        return FusedStep, (self._optimizer,)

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
