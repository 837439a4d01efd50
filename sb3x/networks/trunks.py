"""Feature extractors whose layers a config lists, to stand before the heads in `net_arch`."""

from collections.abc import Sequence
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim, is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor, create_mlp
from torch import nn

from sb3x.errors import InputError, unknown
from sb3x.fast import direct


class MlpTrunk(BaseFeaturesExtractor):
    """Hidden layers that an actor and a critic can share, which `net_arch` cannot express.

    :param activation: the name of a class in `torch.nn`.
    """

    def __init__(
        self, observation_space: spaces.Space[Any], widths: Sequence[int], activation: str = "ReLU"
    ) -> None:
        if isinstance(observation_space, spaces.Dict):
            raise InputError(
                "MlpTrunk reads one array, and not a Dict. Wrap the env in "
                "gymnasium.wrappers:FlattenObservation."
            )
        size = get_flattened_obs_dim(observation_space)
        super().__init__(observation_space, [size, *widths][-1])
        self.layers = nn.Sequential(*create_mlp(size, 0, list(widths), _activation(activation)))

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return direct.run(self.layers, observations.reshape(len(observations), -1))


class ConvTrunk(BaseFeaturesExtractor):
    """Convolutions, each padded by (kernel - stride) // 2, then the hidden layers of `widths`.

    :param pool: keep each channel's maximum over the picture, in place of its whole map.
    :param activation: the name of a class in `torch.nn`.
    """

    def __init__(
        self,
        observation_space: Any,
        filters: Sequence[int],
        kernels: Sequence[int],
        strides: Sequence[int],
        pool: bool = False,
        widths: Sequence[int] = (),
        activation: str = "ReLU",
    ) -> None:
        if not is_image_space(observation_space):
            raise InputError(f"ConvTrunk needs uint8 pictures, and not {observation_space}.")
        activation_class, depth = _activation(activation), observation_space.shape[0]
        layers: list[nn.Module] = []
        for width, kernel, stride in zip(filters, kernels, strides, strict=True):
            padding = max(kernel - stride, 0) // 2
            layers += [nn.Conv2d(depth, width, kernel, stride, padding), activation_class()]
            depth = width
        layers += [nn.AdaptiveMaxPool2d(1), nn.Flatten()] if pool else [nn.Flatten()]
        try:
            with th.no_grad():
                size = nn.Sequential(*layers)(th.zeros(1, *observation_space.shape)).numel()
        except RuntimeError as error:
            raise InputError(
                f"Pictures of shape {observation_space.shape} are too small for the kernels "
                f"{kernels} at the strides {strides}."
            ) from error
        super().__init__(observation_space, [size, *widths][-1])
        self.layers = nn.Sequential(*layers, *create_mlp(size, 0, list(widths), activation_class))

    def forward(self, observations: th.Tensor) -> th.Tensor:
        return self.layers(observations)


def _activation(name: str) -> type[nn.Module]:
    if name not in nn.modules.activation.__all__:
        raise unknown("activation", name, nn.modules.activation.__all__)
    return getattr(nn, name)
