"""The layers of a Q-network in numpy, forwards and backwards, on their own parameters' memory.

Arrays are `[batch, feature]`. `backward` goes with the latest `forward`, and writes the gradient of
each parameter to `out[parameter]`. Tests hold the results to autograd's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch as th
from torch import nn

from sb3x.networks.numpy_mlp import ACTIVATIONS
from sb3x.networks.q_layers import Dueling, NoisyLinear, factor_noise

Gradients = Mapping[Any, np.ndarray]


class NumpyQLayers:
    def __init__(self, layers: nn.Sequential) -> None:
        self._noisy: list[_Noisy] = []
        self._root = self._twin(layers)
        self._ends = np.cumsum([0, *(layer.n_factors for layer in self._noisy)]).tolist()

    @staticmethod
    def supports(layers: nn.Module) -> bool:
        known = (nn.Sequential, nn.Linear, NoisyLinear, Dueling, *ACTIVATIONS)
        return all(
            type(layer) in known and getattr(layer, "bias", True) is not None
            for layer in layers.modules()
        )

    def forward(self, inputs: np.ndarray, is_noisy: bool) -> np.ndarray:
        if self._noisy:
            noise = factor_noise(self._ends[-1], th.device("cpu")).numpy() if is_noisy else None
            for layer, start, end in zip(self._noisy, self._ends, self._ends[1:], strict=False):
                layer.perturb(None if noise is None else noise[start:end])
        return self._root.forward(inputs)

    def backward(self, gradient: np.ndarray, out: Gradients) -> None:
        self._root.backward(gradient, out)

    def _twin(self, layer: Any) -> Any:
        if isinstance(layer, nn.Sequential):
            return _Sequence([self._twin(part) for part in layer])
        if isinstance(layer, Dueling):
            return _Dueling(self._twin(layer.value), self._twin(layer.advantage))
        if isinstance(layer, NoisyLinear):
            self._noisy.append(_Noisy(layer))
            return self._noisy[-1]
        return _Linear(layer) if isinstance(layer, nn.Linear) else _Activation(layer)


class _Sequence:
    def __init__(self, layers: list[Any]) -> None:
        self._layers = layers

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        for layer in self._layers:
            inputs = layer.forward(inputs)
        return inputs

    def backward(self, gradient: np.ndarray, out: Gradients) -> np.ndarray:
        for layer in reversed(self._layers):
            gradient = layer.backward(gradient, out)
        return gradient


class _Activation:
    """Works in place, on what a linear layer has just made."""

    def __init__(self, layer: nn.Module) -> None:
        self._activate, self._slope = ACTIVATIONS[type(layer)]

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._outputs = self._activate(inputs)
        return self._outputs

    def backward(self, gradient: np.ndarray, out: Gradients) -> np.ndarray:
        gradient *= self._slope(self._outputs)
        return gradient


class _Linear:
    def __init__(self, layer: nn.Linear) -> None:
        self._keys = layer.weight, layer.bias
        self._weight, self._bias = (parameter.detach().numpy() for parameter in self._keys)

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs
        outputs = inputs.dot(self._weight.T)
        outputs += self._bias
        return outputs

    def backward(self, gradient: np.ndarray, out: Gradients) -> np.ndarray:
        gradient.T.dot(self._inputs, out=out[self._keys[0]])
        np.ones(len(gradient), gradient.dtype).dot(gradient, out=out[self._keys[1]])
        return gradient.dot(self._weight)


class _Noisy(_Linear):
    def __init__(self, layer: NoisyLinear) -> None:
        super().__init__(layer)
        self.n_factors = layer.in_features + layer.out_features
        self._means = self._weight, self._bias
        self._std_keys = layer.weight_std, layer.bias_std
        self._stds = [parameter.detach().numpy() for parameter in self._std_keys]

    def perturb(self, factors: np.ndarray | None) -> None:
        """Set the weights for the next `forward`."""
        if factors is None:
            self._weight, self._bias = self._means
            return
        n_inputs = self._weight.shape[1]
        of_input, of_output = factors[:n_inputs], factors[n_inputs:]
        self._noises = of_output[:, None].dot(of_input[None]), of_output
        self._weight = self._stds[0] * self._noises[0]
        self._weight += self._means[0]
        self._bias = self._stds[1] * of_output + self._means[1]

    def backward(self, gradient: np.ndarray, out: Gradients) -> np.ndarray:
        by_input = super().backward(gradient, out)
        for mean, std, noise in zip(self._keys, self._std_keys, self._noises, strict=True):
            np.multiply(out[mean], noise, out=out[std])
        return by_input


class _Dueling:
    def __init__(self, value: Any, advantage: Any) -> None:
        self._value, self._advantage = value, advantage

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        value = self._value.forward(inputs)
        advantages = self._advantage.forward(inputs).reshape(len(value), -1, value.shape[1])
        self._shape = advantages.shape
        advantages += (value - np.einsum("bas->bs", advantages) / self._shape[1])[:, None]
        return advantages

    def backward(self, gradient: np.ndarray, out: Gradients) -> np.ndarray:
        gradient = gradient.reshape(self._shape)
        by_value = np.einsum("bas->bs", gradient)
        by_advantage = (gradient - by_value[:, None] / self._shape[1]).reshape(len(gradient), -1)
        return self._value.backward(by_value, out) + self._advantage.backward(by_advantage, out)
