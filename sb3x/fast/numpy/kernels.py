"""The operations of an MLP on arrays, each by numpy or by torch, whichever is the quicker.

numpy costs less to call. torch's kernels do in one pass what takes numpy several, and use threads.
"""

from collections.abc import Callable

import numpy as np
import torch as th
from torch import from_numpy, nn

from sb3x.fast import bfloat16

# From this many multiplications on, a product gains from torch's threads.
_WORTH_THREADS = 4_000_000
# From this size on, torch's kernels make up for the cost of calling them.
_LARGE = 8192
_tanh_backward = th.ops.aten.tanh_backward.grad_input
_relu_backward = th.ops.aten.threshold_backward.grad_input


def product(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """numpy's is as quick on one thread, but its threads would fight torch's."""
    if len(left) * right.size < _WORTH_THREADS:
        return left.dot(right, out=out)
    room = None if out is None else from_numpy(out)
    if bfloat16.is_on() and bfloat16.pays(len(left), *right.shape):
        rounded = th.mm(from_numpy(left).bfloat16(), from_numpy(right).bfloat16())
        return (rounded.float() if room is None else room.copy_(rounded)).numpy()
    if th.get_num_threads() == 1:
        return left.dot(right, out=out)
    return th.mm(from_numpy(left), from_numpy(right), out=room).numpy()


def add_to(x: np.ndarray, bias: np.ndarray) -> np.ndarray:
    if x.size < _LARGE:
        return np.add(x, bias, out=x)
    from_numpy(x).add_(from_numpy(bias))
    return x


def _relu(x: np.ndarray) -> np.ndarray:
    if x.size < _LARGE:
        return np.maximum(x, 0.0, out=x)
    from_numpy(x).relu_()
    return x


def _through_relu(gradient: np.ndarray, y: np.ndarray) -> np.ndarray:
    if y.size < _LARGE:
        return np.multiply(gradient, y > 0.0, out=gradient)
    _relu_backward(tensor := from_numpy(gradient), from_numpy(y), 0, grad_input=tensor)
    return gradient


def _through_tanh(gradient: np.ndarray, y: np.ndarray) -> np.ndarray:
    if y.size < _LARGE:
        return np.multiply(gradient, 1.0 - y * y, out=gradient)
    _tanh_backward(tensor := from_numpy(gradient), from_numpy(y), grad_input=tensor)
    return gradient


ACTIVATIONS: dict[type, Callable[[np.ndarray], np.ndarray]] = {
    nn.Tanh: lambda x: np.tanh(x, out=x),
    nn.ReLU: _relu,
    nn.LeakyReLU: lambda x: np.maximum(x, 0.01 * x, out=x),
}
"""These work in place, on what a linear layer has just made."""

THROUGH: dict[type, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    nn.Tanh: _through_tanh,
    nn.ReLU: _through_relu,
}
"""Given an activation's output, these turn the gradient by it into that by the input, in place."""
