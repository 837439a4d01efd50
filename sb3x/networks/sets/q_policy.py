"""`SetPolicy` for the DQN family."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn

from sb3x.errors import InputError
from sb3x.networks.q_layers import NoisyLinear, mlp
from sb3x.networks.q_policy import QNetwork, QPolicy
from sb3x.networks.rows import RowLayer
from sb3x.networks.sets.base import SetBase
from sb3x.networks.sets.encoder import Encoded, SetEncoder
from sb3x.networks.sets.pointer import ABSENT, Pointer
from sb3x.types import Masks
from sb3x.wrappers.set_actions import Target
from sb3x.wrappers.set_layout import by_key


class _NoisyRowLayer(NoisyLinear):
    def forward(self, inputs: th.Tensor) -> th.Tensor:
        return super().forward(inputs.T).T


class _QPointer(nn.Module):
    """Gives `[batch, action, size]`. Noise, if there is any, is on the last layers."""

    worst: th.Tensor

    def __init__(self, net: QNetwork, encoder: SetEncoder, target: Target, width: int) -> None:
        super().__init__()
        self.target, size = target, net.head.size
        last: Any = partial(RowLayer, deviation=0.01)
        linear: Any = nn.Linear
        if net.noisy_std is not None:
            last = partial(_NoisyRowLayer, initial_std=net.noisy_std)
            linear = partial(NoisyLinear, initial_std=net.noisy_std)
        outputs = replace(target, per_row=size * target.per_row, extra=size * target.extra)
        widths = encoder.row_widths, encoder.features_dim, width
        self.pointer = Pointer(outputs, *widths, net.activation_fn, [0.0] * outputs.per_row, last)
        self.value = None
        if net.dueling:
            self.value = mlp([encoder.features_dim, width, size], linear, net.activation_fn)
        # As values or quantiles these are very low, and as logits they give the lowest atom.
        self.register_buffer("worst", ABSENT * th.arange(1.0, size + 1), persistent=False)

    def forward(self, encoded: Encoded) -> th.Tensor:
        outputs = self.pointer(encoded, encoded.summary).unflatten(1, (-1, len(self.worst)))
        there = [outputs.new_ones(outputs.shape[0], self.target.extra)]
        if self.target.rows is not None:
            present = encoded.sets[self.target.rows].present.T
            there.insert(0, present[..., None].expand(-1, -1, self.target.per_row).flatten(1))
        is_there = th.cat(there, 1)[..., None] > 0
        if self.value is not None:
            mean = outputs.sum(1, keepdim=True) / is_there.sum(1, keepdim=True).clamp(min=1)
            outputs = outputs - mean + self.value(encoded.summary)[:, None]
        return outputs.where(is_there, self.worst)


class SetQNetwork(QNetwork):
    def __init__(self, target: Target, width: int, **arguments: Any) -> None:
        if arguments.get("layer_norm"):
            raise InputError("SetPolicy has no layer_norm.")
        self._own_arguments = {"target": target, "width": width}
        super().__init__(**arguments)

    def _make_layers(self) -> nn.Module:
        encoder: Any = self.features_extractor
        return _QPointer(self, encoder, **self._own_arguments)  # type: ignore[arg-type]

    def _by_action(self, outputs: th.Tensor) -> th.Tensor:
        return outputs

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._own_arguments


class SetQPolicy(SetBase, QPolicy):
    """`SetPolicy` for the DQN family."""

    def make_q_net(self) -> Any:
        arguments = self._update_features_extractor(self.net_args) | self._options
        target = self.actions.targets[0]
        return SetQNetwork(target, self._pointer_width, **arguments).to(self.device)

    def among_present(self, obs: PyTorchObs, masks: Masks | None) -> Masks:
        """`masks`, less the absent rows, which exploration would otherwise draw."""
        parts = {key: part.cpu().numpy() for key, part in by_key(obs).items()}
        markers = self.layout.markers(parts)
        if masks is None:
            masks = np.ones((len(next(iter(parts.values()))), self.action_space.n), bool)
        return self.actions.among_present(markers, masks)

    def for_space(self, observation_space: spaces.Space[Any]) -> Any:
        view, net = super().for_space(observation_space), copy.copy(self.q_net)
        net.observation_space, net.action_space = view.observation_space, view.action_space
        view._modules = view._modules | {"q_net": net}
        return view
