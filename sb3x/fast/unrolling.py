"""A GRU's steps through time, with their gradient written out.

Autograd takes a dozen small operations for each step back. Here all but three are done for the
whole sequence at once. Values are `[time, rows, size]`, or `[time, agent, rows, size]` for separate
weights. Their last axis holds the reset gate, the keep gate and the candidate, as in torch's GRU.
"""

from collections.abc import Iterator
from typing import Any

import torch as th


def unroll(given: th.Tensor, state: th.Tensor, weight: th.Tensor, bias: th.Tensor) -> th.Tensor:
    """The state after each step. `given` is the inputs' share of the gates and the candidate."""
    if th.is_grad_enabled():
        return _Unroll.apply(given, state, weight, bias)
    return th.stack([step[0] for step in _steps(given, state, weight, bias)])


def _steps(
    given: th.Tensor, state: th.Tensor, weight: th.Tensor, bias: th.Tensor
) -> Iterator[tuple[th.Tensor, ...]]:
    add_product = th.addmm if weight.ndim == 2 else th.baddbmm
    weight, bias, parts = weight.mT, bias.unsqueeze(-2), [2 * state.shape[-1], state.shape[-1]]
    for given_gates, given_candidate in zip(*given.split(parts, -1), strict=True):
        recalled_gates, recalled = add_product(bias, state, weight).split_with_sizes(parts, -1)
        reset, keep = (given_gates + recalled_gates).sigmoid_().chunk(2, -1)
        candidate = th.addcmul(given_candidate, reset, recalled).tanh_()
        state = th.lerp(candidate, state, keep)
        yield state, reset, keep, candidate, recalled


class _Unroll(th.autograd.Function):
    @staticmethod
    def forward(
        context: Any, given: th.Tensor, first: th.Tensor, weight: th.Tensor, bias: th.Tensor
    ) -> th.Tensor:
        states, *rest = map(th.stack, zip(*_steps(given, first, weight, bias), strict=True))
        context.save_for_backward(first, weight, states, *rest)
        return states

    @staticmethod
    def backward(context: Any, *gradients: th.Tensor) -> tuple[th.Tensor, ...]:
        first, weight, states, reset, keep, candidate, recalled = context.saved_tensors
        add_product = th.addmm if weight.ndim == 2 else th.baddbmm
        before, renewed = th.cat([first[None], states[:-1]]), 1 - keep

        # The slopes of each new state, by what goes into the tanh and into the sigmoids.
        by_candidate = renewed * (1 - candidate.square())
        by_recalled = by_candidate * reset
        by_reset = by_recalled * recalled * (1 - reset)
        by_keep = (states - candidate) * renewed
        of_recalled = th.stack([by_reset, by_keep, by_recalled], -2)

        # From the last step back, slopes become gradients in place.
        of_states = th.cat([th.zeros_like(first)[None], gradients[0]])
        steps = zip(of_states[:-1], of_states[1:], keep, of_recalled, strict=True)
        for earlier, later, kept, slopes in reversed(list(steps)):
            through_weight = slopes.mul_(later.unsqueeze(-2)).flatten(-2)
            add_product(earlier.addcmul_(later, kept), through_weight, weight, out=earlier)

        of_recalled = of_recalled.flatten(-2)
        of_given = th.cat([of_recalled[..., : -keep.shape[-1]], by_candidate * of_states[1:]], -1)
        rows, row_states = (part.movedim(0, -3).flatten(-3, -2) for part in (of_recalled, before))
        return of_given, of_states[0], rows.mT @ row_states, rows.sum(-2)
