"""The formulas of P-DQN (Xiong et al. 2018, arXiv:1810.06394).

Q-values and masks are `[batch, choices]`.
"""

from typing import Any

import torch as th

from sb3x.losses.q_learning import greedy


def best_value(q_values: th.Tensor, masks: th.Tensor | None) -> th.Tensor:
    """The value of the best legal choice, `[batch, 1]`."""
    return q_values.gather(1, greedy(q_values, masks))


def actor_loss(q_values: th.Tensor, masks: th.Tensor | None) -> th.Tensor:
    """Minus the summed values of the legal choices. Nothing trains the values of the others."""
    return -(q_values if masks is None else q_values * masks).sum(1).mean()


def bounded(parameters: th.Tensor) -> th.Tensor:
    """Clips to -1..1, with inverting gradients (Hausknecht and Stone 2016, arXiv:1511.04143).

    A gradient shrinks as it nears the bound that it heads for, and turns round beyond it. So a
    parameter can come back from a bound, where under a tanh it would stick.
    """
    return _Bounded.apply(parameters) if parameters.requires_grad else parameters.clamp(-1.0, 1.0)


class _Bounded(th.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parameters: th.Tensor) -> th.Tensor:
        ctx.save_for_backward(parameters)
        return parameters.clamp(-1.0, 1.0)

    @staticmethod
    def backward(ctx: Any, gradient: th.Tensor) -> th.Tensor:
        (parameters,) = ctx.saved_tensors
        # Descent heads for the bound at -sign(gradient), and this is half the way left to it.
        return gradient * (1.0 + gradient.sign() * parameters) / 2
