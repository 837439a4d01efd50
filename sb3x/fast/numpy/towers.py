"""A policy's actor and critic in numpy, on arrays of `[feature, batch]`."""

import copy
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.torch_layers import MlpExtractor
from torch import nn

from sb3x.fast.numpy.kernels import ACTIVATIONS, THROUGH
from sb3x.fast.numpy.mlp import Gradients, NumpyMlp
from sb3x.networks.actor_only import NoCritic
from sb3x.networks.per_asset import AssetHead, AssetTowers
from sb3x.networks.rows import RowLayer, RowNet
from sb3x.networks.tilt import MeanValue, Tilt

_mlp = partial(NumpyMlp, features_first=True)


class MlpTowers:
    """The twin of the nets of SB3's `MlpPolicy`, or of one with `NoCritic`."""

    def __init__(self, policy: Any) -> None:
        self._actor, *self._critics = (_mlp(*tower) for tower in self._modules(policy))
        self._n_values = policy.value_net.out_features

    @staticmethod
    def _modules(policy: Any) -> list[list[nn.Module]]:
        hidden = policy.mlp_extractor
        actor = [*hidden.policy_net, policy.action_net]
        critic = [*hidden.value_net, policy.value_net]
        return [actor] if type(policy.value_net) is NoCritic else [actor, critic]

    @classmethod
    def n_parameters(cls, policy: Any) -> int | None:
        """How many of the policy's tensors this would train, or None if it cannot run it."""
        if type(policy.mlp_extractor) is not MlpExtractor:
            return None
        return _n_parameters(cls._modules(policy))

    def outputs(self, features: np.ndarray) -> np.ndarray:
        """The actor's, as `[output, batch]`."""
        return self._actor.forward(features)

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`outputs`, and the values as `[value, batch]`."""
        outputs = self.outputs(features)
        if not self._critics:
            return outputs, np.zeros((self._n_values, features.shape[1]), np.float32)
        return outputs, self._critics[0].forward(features)

    def backward(self, by_output: np.ndarray, by_value: np.ndarray, out: Gradients) -> None:
        self._actor.backward(by_output, out)
        for critic in self._critics:
            critic.backward(by_value[None], out)


class PerAssetTowers:
    """The twin of `PerAssetPolicy`'s nets. Inside, arrays are `[feature, asset * batch]`.

    A linear layer on a mean over assets is the mean of that layer's outputs, which are fewer.
    """

    def __init__(self, policy: Any) -> None:
        towers, self._head = policy.mlp_extractor, policy.action_net
        self._n_assets = towers.n_assets
        self._actor = _mlp(towers.actor)
        self._critic = _mlp(towers.critic, policy.value_net)
        self._shared = _mlp(self._head.shared)
        self._overall = self._head.overall and _mlp(self._head.overall)
        self._own_bias = self._head.own_bias.detach().numpy()[..., None]

    @staticmethod
    def n_parameters(policy: Any) -> int | None:
        towers, head = policy.mlp_extractor, policy.action_net
        if type(towers) is not AssetTowers or type(head) is not AssetHead:
            return None
        overall: list[nn.Module] = [head.overall] if head.overall else []
        actor, critic = [*towers.actor, head.shared], [*towers.critic, policy.value_net]
        count = _n_parameters([actor, overall, critic])
        return count and count + 1  # With `own_bias`.

    def outputs(self, features: np.ndarray) -> np.ndarray:
        return self._outputs(self._by_asset(features))

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = self._by_asset(features)
        return self._outputs(inputs), self._mean(self._critic.forward(inputs))

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        size = inputs.shape[1] // self._n_assets
        latent = self._actor.forward(inputs)
        shared = self._shared.forward(latent).reshape(-1, self._n_assets, size)
        outputs = np.add(shared.swapaxes(0, 1), self._own_bias, order="C").reshape(-1, size)
        if self._overall:
            parts = self._mean(self._overall.forward(latent)), outputs
            outputs = np.concatenate(parts if self._head.is_overall_first else parts[::-1])
        return outputs

    def backward(self, by_output: np.ndarray, by_value: np.ndarray, out: Gradients) -> None:
        if self._overall:
            row = 0 if self._head.is_overall_first else -1
            by_overall, by_output = self._spread(by_output[row]), np.delete(by_output, row, axis=0)
        by_asset = by_output.reshape(self._n_assets, -1, len(by_value))
        by_asset.sum(axis=2, out=out[self._head.own_bias])
        by_shared = by_asset.swapaxes(0, 1).reshape(by_asset.shape[1], -1)
        by_latent = self._shared.backward(by_shared, out, to_inputs=True)
        if self._overall:
            by_latent += self._overall.backward(by_overall, out, to_inputs=True)
        self._actor.backward(by_latent, out)
        self._critic.backward(self._spread(by_value), out)

    def _by_asset(self, features: np.ndarray) -> np.ndarray:
        n_assets, size = self._n_assets, features.shape[1]
        inputs = np.empty(((len(features) - 1) // n_assets + 1, n_assets, size), np.float32)
        inputs[:-1] = features[:-1].reshape(-1, n_assets, size)
        inputs[-1] = features[-1]
        np.arcsinh(inputs[-2] * n_assets, out=inputs[-2])
        return inputs.reshape(len(inputs), -1)

    def _mean(self, rows: np.ndarray) -> np.ndarray:
        return np.add.reduce(rows.reshape(len(rows), self._n_assets, -1), 1) / self._n_assets

    def _spread(self, by_mean: np.ndarray) -> np.ndarray:
        """The gradient at what `_mean` was given."""
        return np.tile(by_mean / self._n_assets, (1, self._n_assets))


class TiltTowers:
    """`TiltPolicy`'s own code on arrays, for acting. Its updates are large, and suit autograd."""

    _MODULES = (Tilt, RowNet, RowLayer, nn.Sequential, *THROUGH)

    def __init__(self, policy: Any) -> None:
        self._tilt, self._value_net = _in_numpy(policy.mlp_extractor), _in_numpy(policy.value_net)

    @classmethod
    def n_parameters(cls, policy: Any) -> int | None:
        tilt, heads = policy.mlp_extractor, (type(policy.action_net), type(policy.value_net))
        is_stock = heads in ((nn.Identity, MeanValue), (nn.Identity, nn.Identity)) and all(
            type(module) in cls._MODULES for module in tilt.modules()
        )
        return len(list(tilt.parameters())) if is_stock else None

    def outputs(self, features: np.ndarray) -> np.ndarray:
        return self._tilt.forward_actor(features.T).T

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs, values = self._tilt.forward(features.T)
        return outputs.T, self._value_net.forward(values).T


def _in_numpy(module: Any) -> Any:
    """A copy whose weights are arrays on the same memory."""
    if type(module) in ACTIVATIONS:
        return ACTIVATIONS[type(module)]
    twin = copy.copy(module)
    twin._modules = {name: _in_numpy(child) for name, child in module._modules.items()}
    for name, tensor in (module._parameters | module._buffers).items():
        vars(twin)[name] = tensor.detach().numpy()
    return twin


Towers = MlpTowers | PerAssetTowers | TiltTowers


def towers_of(policy: Any) -> Towers | None:
    """The twin that covers all of the policy's weights but `log_std`, if there is one."""
    wanted = len(list(policy.parameters())) - ("log_std" in policy._parameters)
    for kind in (MlpTowers, PerAssetTowers, TiltTowers):
        if kind.n_parameters(policy) == wanted:
            return kind(policy)
    return None


def _n_parameters(towers: list[list[nn.Module]]) -> int | None:
    if not all(NumpyMlp.supports(*tower) for tower in towers):
        return None
    return sum(len(list(module.parameters())) for tower in towers for module in tower)
