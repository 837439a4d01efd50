"""A torch MLP run in numpy, forwards and backwards, on the memory of its own parameters.

`backward` goes with the latest `forward`, and writes the gradient of each parameter to
`out[parameter]`. Tests hold the results to autograd's.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from torch import nn

from sb3x.fast.numpy.kernels import ACTIVATIONS, THROUGH, add_to, product
from sb3x.networks.q_layers import Dueling, NoisyLinear, factor_noise
from sb3x.networks.team.layers import AgentLinear, Mlp

Gradients = Mapping[Any, np.ndarray]

_CPU = th.device("cpu")
_layer_norm_backward = th.ops.aten.native_layer_norm_backward.default


def only_flattens(extractor: nn.Module) -> bool:
    known = FlattenExtractor, CombinedExtractor, nn.ModuleDict, nn.Flatten
    return all(type(module) in known for module in extractor.modules())


class NumpyMlp:
    """The modules, one after another. A team's run only forwards, on `[batch, agent, feature]`.

    Other arrays are `[batch, feature]`, as replay holds them. With `features_first` they are
    `[feature, batch]`, which suits a softmax over many small choices.
    """

    def __init__(self, *modules: nn.Module, features_first: bool = False) -> None:
        self._linear = _FeaturesFirstLinear if features_first else _Linear
        self._noisy: list[_Noisy] = []
        self._layers = self._twins(modules)
        self._sizes = [layer.n_factors for layer in self._noisy]
        self._ends = np.cumsum([0, *self._sizes]).tolist()

    @staticmethod
    def supports(*modules: nn.Module, also: tuple[type, ...] = ()) -> bool:
        """Whether it can train them. `also` may name `NoisyLinear`, `Dueling` and `LayerNorm`."""
        layers = [layer for module in modules for layer in module.modules()]
        return all(
            isinstance(before, nn.Linear | nn.LayerNorm)
            if type(layer) in THROUGH
            else type(layer) in (nn.Sequential, nn.Linear, *also)
            and getattr(layer, "bias", True) is not None
            for before, layer in pairwise([None, *layers])
        )

    def forward(self, inputs: np.ndarray, is_noisy: bool = False) -> np.ndarray:
        if self._noisy:
            noise = factor_noise(self._sizes, _CPU).numpy() if is_noisy else None
            for layer, start, end in zip(self._noisy, self._ends, self._ends[1:], strict=False):
                layer.perturb(None if noise is None else noise[start:end])
        return _forward(self._layers, inputs)

    def backward(self, gradient: np.ndarray, out: Gradients, to_inputs: bool = False) -> Any:
        """With `to_inputs`, it also gives the gradient by the inputs."""
        if to_inputs or not self._layers or not isinstance(self._layers[0], _Linear):
            return _backward(self._layers, gradient, out)
        return self._layers[0].write_gradients(_backward(self._layers[1:], gradient, out), out)

    def by_inputs(self, gradient: np.ndarray) -> np.ndarray:
        """The gradient by the inputs alone."""
        return _backward(self._layers, gradient, None)

    def _twins(self, layer: Any) -> list[Any]:
        match layer:
            case tuple() | nn.Sequential():
                return [twin for part in layer for twin in self._twins(part)]
            case Dueling():
                return [_Dueling(self._twins(layer.value), self._twins(layer.advantage))]
            case NoisyLinear():
                self._noisy.append(_Noisy(layer))
                return self._noisy[-1:]
            case nn.Linear():
                return [self._linear(layer)]
            case AgentLinear():
                return [_AgentLinear(layer)]
            case nn.LayerNorm():
                return [_LayerNorm(layer)]
            case Mlp():
                after = [_Activation(layer.activation), *[_BareLayerNorm()] * layer.layer_norm]
                linears = list(map(_AgentLinear, layer.layers))
                hidden = [twin for each in linears[: layer.n_hidden] for twin in (each, *after)]
                return hidden + linears[layer.n_hidden :]
        return [_Activation(layer)]


def _forward(layers: list[Any], inputs: np.ndarray) -> np.ndarray:
    for layer in layers:
        inputs = layer.forward(inputs)
    return inputs


def _backward(layers: list[Any], gradient: np.ndarray, out: Gradients | None) -> np.ndarray:
    for layer in reversed(layers):
        gradient = layer.backward(gradient, out)
    return gradient


class _Activation:
    def __init__(self, layer: nn.Module) -> None:
        self._kind, self._activate = type(layer), ACTIVATIONS[type(layer)]

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._outputs = self._activate(inputs)
        return self._outputs

    def backward(self, gradient: np.ndarray, out: Gradients | None) -> np.ndarray:
        return THROUGH[self._kind](gradient, self._outputs)


class _Linear:
    def __init__(self, layer: nn.Linear | AgentLinear) -> None:
        self._keys = layer.weight, layer.bias
        self._weight, self._bias = (parameter.detach().numpy() for parameter in self._keys)
        self._bias_column = self._bias[..., None]

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs
        return add_to(product(inputs, self._weight.T), self._bias)

    def backward(self, gradient: np.ndarray, out: Gradients | None) -> np.ndarray:
        if out is not None:
            self.write_gradients(gradient, out)
        return self.to_inputs(gradient)

    def to_inputs(self, gradient: np.ndarray) -> np.ndarray:
        return product(gradient, self._weight)

    def write_gradients(self, gradient: np.ndarray, out: Gradients) -> None:
        product(gradient.T, self._inputs, out[self._keys[0]])
        np.ones(len(gradient), gradient.dtype).dot(gradient, out=out[self._keys[1]])


class _FeaturesFirstLinear(_Linear):
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs
        return add_to(product(self._weight, inputs), self._bias_column)

    def to_inputs(self, gradient: np.ndarray) -> np.ndarray:
        return product(self._weight.T, gradient)

    def write_gradients(self, gradient: np.ndarray, out: Gradients) -> None:
        product(gradient, self._inputs.T, out[self._keys[0]])
        gradient.dot(np.ones(gradient.shape[1], np.float32), out=out[self._keys[1]])


class _AgentLinear(_Linear):
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        weight = self._weight.mT
        if weight.ndim == 3:  # Each agent has its own.
            return (inputs.swapaxes(0, 1) @ weight).swapaxes(0, 1) + self._bias
        outputs = inputs.reshape(-1, len(weight)).dot(weight)
        return outputs.reshape(*inputs.shape[:2], -1) + self._bias


class _LayerNorm:
    """By torch's kernels, each of which does in one pass what takes numpy eight."""

    def __init__(self, layer: nn.LayerNorm) -> None:
        self._keys = layer.weight, layer.bias
        self._weights = layer.weight.detach(), layer.bias.detach()
        self._shape, self._eps = layer.normalized_shape, layer.eps

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        given = th.from_numpy(inputs), self._shape
        outputs, *moments = th.native_layer_norm(*given, *self._weights, self._eps)
        self._saved = *given, *moments, *self._weights
        return outputs.numpy()

    def backward(self, gradient: np.ndarray, out: Gradients | None) -> np.ndarray:
        wanted = [True, out is not None, out is not None]
        by_inputs, *by_weights = _layer_norm_backward(th.from_numpy(gradient), *self._saved, wanted)
        if out is not None:
            for key, by_weight in zip(self._keys, by_weights, strict=True):
                out[key][:] = by_weight.numpy()
        return by_inputs.numpy()


class _BareLayerNorm:
    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return th.layer_norm(th.from_numpy(inputs), inputs.shape[-1:]).numpy()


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

    def write_gradients(self, gradient: np.ndarray, out: Gradients) -> None:
        super().write_gradients(gradient, out)
        for mean, std, noise in zip(self._keys, self._std_keys, self._noises, strict=True):
            np.multiply(out[mean], noise, out=out[std])


class _Dueling:
    def __init__(self, value: list[Any], advantage: list[Any]) -> None:
        self._value, self._advantage = value, advantage

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        value = _forward(self._value, inputs)
        advantages = _forward(self._advantage, inputs).reshape(len(value), -1, value.shape[1])
        self._shape = advantages.shape
        advantages += (value - np.einsum("bas->bs", advantages) / self._shape[1])[:, None]
        return advantages

    def backward(self, gradient: np.ndarray, out: Gradients | None) -> np.ndarray:
        gradient = gradient.reshape(self._shape)
        by_value = np.einsum("bas->bs", gradient)
        by_advantage = (gradient - by_value[:, None] / self._shape[1]).reshape(len(gradient), -1)
        return _backward(self._value, by_value, out) + _backward(self._advantage, by_advantage, out)
