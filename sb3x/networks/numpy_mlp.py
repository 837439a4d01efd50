"""A torch MLP run in numpy, forwards and backwards, on the memory of its own parameters.

On a small net, torch spends most of its time on dispatch and on autograd's bookkeeping.
Arrays here are `[feature, batch]`, which keeps every reduction contiguous. `backward` goes with
the latest `forward`, and writes the gradient of each parameter to `out[parameter]`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch as th
from torch import nn

Gradients = Mapping[Any, np.ndarray]
_Function = Callable[[np.ndarray], np.ndarray]

# From this size on, torch's quicker ReLU makes up for the cost of calling it.
_LARGE_ARRAY = 8192


def _relu(x: np.ndarray) -> np.ndarray:
    if x.size < _LARGE_ARRAY:
        return np.maximum(x, 0.0, out=x)
    th.from_numpy(x).relu_()
    return x


# Each activation, in place, and its slope as a function of its output.
ACTIVATIONS: dict[type[nn.Module], tuple[_Function, _Function]] = {
    nn.Tanh: (lambda x: np.tanh(x, out=x), lambda y: 1.0 - y * y),
    nn.ReLU: (_relu, lambda y: y > 0.0),
}


class NumpyLinear:
    """A linear layer, and the activation after it if there is one."""

    def __init__(self, linear: Any, activation: nn.Module | None = None) -> None:
        self._keys = linear.weight, linear.bias
        self._weight = linear.weight.detach().numpy()
        self._bias = linear.bias.detach().numpy()[:, None]
        self._activation = None if activation is None else ACTIVATIONS[type(activation)]

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs
        self._outputs = outputs = self._weight.dot(inputs)
        outputs += self._bias
        if self._activation is None:
            return outputs
        activate, _ = self._activation
        return activate(outputs)

    def backward(self, gradient: np.ndarray, out: Gradients) -> None:
        """Takes `gradient` back through the activation in place."""
        if self._activation is not None:
            _, slope = self._activation
            gradient *= slope(self._outputs)
        gradient.dot(self._inputs.T, out=out[self._keys[0]])
        gradient.dot(np.ones(gradient.shape[1], np.float32), out=out[self._keys[1]])

    def by_input(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient at the inputs, from the one that `backward` has been through."""
        return self._weight.T.dot(gradient)


class NumpyMlp:
    """Linear layers and activations in turn, given as a flat list of modules."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self._layers = [NumpyLinear(*modules[i : i + 2]) for i in range(0, len(modules), 2)]

    @staticmethod
    def supports(modules: Sequence[nn.Module]) -> bool:
        are_linear = all(type(m) is nn.Linear and m.bias is not None for m in modules[::2])
        return are_linear and all(type(module) in ACTIVATIONS for module in modules[1::2])

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        for layer in self._layers:
            inputs = layer.forward(inputs)
        return inputs

    def backward(self, gradient: np.ndarray, out: Gradients) -> None:
        for depth, layer in reversed(list(enumerate(self._layers))):
            layer.backward(gradient, out)
            if depth:
                gradient = layer.by_input(gradient)
