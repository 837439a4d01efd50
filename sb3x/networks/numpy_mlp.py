"""A torch MLP run in numpy, forwards and backwards, on the memory of its own parameters.

On a small net, torch spends most of its time on dispatch and on autograd's bookkeeping.
Arrays here are `[feature, batch]`, which keeps every reduction contiguous.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import nn

_Function = Callable[[np.ndarray], np.ndarray]

# Each activation, in place, and its slope as a function of its output.
ACTIVATIONS: dict[type[nn.Module], tuple[_Function, _Function]] = {
    nn.Tanh: (lambda x: np.tanh(x, out=x), lambda y: 1.0 - y * y),
    nn.ReLU: (lambda x: np.maximum(x, 0.0, out=x), lambda y: y > 0.0),
}


class NumpyMlp:
    """Linear layers with one kind of activation between them, given as a flat list of modules."""

    def __init__(self, modules: Sequence[nn.Module]) -> None:
        self._linears = [module for module in modules if isinstance(module, nn.Linear)]
        self._layers = [
            (linear.weight.detach().numpy(), linear.bias.detach().numpy()[:, None])
            for linear in self._linears
        ]
        kind = type(modules[1]) if len(modules) > 1 else nn.Tanh
        self._activate, self._slope = ACTIVATIONS[kind]

    @staticmethod
    def supports(modules: Sequence[nn.Module]) -> bool:
        activations = {type(module) for module in modules[1::2]}
        return (
            len(modules) % 2 == 1
            and all(type(m) is nn.Linear and m.bias is not None for m in modules[::2])
            and len(activations) <= 1
            and activations <= ACTIVATIONS.keys()
        )

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        """The inputs, and each layer's output."""
        trace = [inputs]
        for depth, (weight, bias) in enumerate(self._layers, start=1):
            outputs = weight.dot(trace[-1])
            outputs += bias
            trace.append(self._activate(outputs) if depth < len(self._layers) else outputs)
        return trace

    def backward(
        self, trace: list[np.ndarray], gradient: np.ndarray, out: Mapping[Any, np.ndarray]
    ) -> None:
        """From the gradient at the output, write that of each parameter to `out[parameter]`."""
        ones = np.ones(gradient.shape[1], gradient.dtype)
        for depth in reversed(range(len(self._layers))):
            linear, inputs = self._linears[depth], trace[depth]
            gradient.dot(inputs.T, out=out[linear.weight])
            gradient.dot(ones, out=out[linear.bias])
            if depth:
                gradient = self._layers[depth][0].T.dot(gradient)
                gradient *= self._slope(inputs)
