"""Adam without the Python around its kernel, which on a small net costs more than the kernel."""

from collections.abc import Callable
from typing import Any

import torch as th


def quick_step(optimizer: th.optim.Optimizer) -> Callable[[], object]:
    """A function that does what `optimizer.step` does, on the optimizer's own state.

    It is good for one update: make a new one after loading or replacing that state.
    """
    return _FusedAdamStep(optimizer) if _is_plain_adam(optimizer) else optimizer.step


class _FusedAdamStep:
    def __init__(self, optimizer: th.optim.Optimizer) -> None:
        self._optimizer = optimizer
        self._group = optimizer.param_groups[0]
        self._state: dict[str, list[th.Tensor]] = {}

    def __call__(self) -> None:
        group, parameters = self._group, self._group["params"]
        gradients = [parameter.grad for parameter in parameters]
        if any(gradient is None for gradient in gradients) or not self._find_state():
            self._optimizer.step()  # It creates the state, and skips unused parameters.
            return
        state = self._state
        with th.no_grad():
            th._foreach_add_(state["step"], 1)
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
