"""A feature extractor that keeps the shape of a small board."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3x.errors import InputError
from sb3x.wrappers.mask_source import MASK_KEY


class BoardCNN(BaseFeaturesExtractor):
    """Convolutions of 3 by 3 cells, without a stride, over each Box that has rows and columns.

    Other parts of a Dict are appended as they are.

    :param observation_space: a board, or a Dict with one or more.
    :param features_dim: the number of features of each board.
    :param channels: those of each convolution.
    :param planes_first: whether a board is `[planes, rows, columns]`. By default it is if its first
        axis is shorter than both others. PettingZoo's are `[rows, columns, planes]`.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        features_dim: int = 128,
        channels: Sequence[int] = (32, 32, 32),
        planes_first: bool | None = None,
    ) -> None:
        is_dict = isinstance(observation_space, spaces.Dict)
        parts: Any = observation_space if is_dict else {"board": observation_space}
        options = features_dim, channels, planes_first
        readers = {
            key: _BoardReader(part.shape, *options)
            for key, part in parts.items()
            if isinstance(part, spaces.Box | spaces.MultiBinary) and len(part.shape) in (2, 3)
            if key != MASK_KEY
        }
        if not readers:
            raise InputError(f"BoardCNN needs rows and columns, and not {observation_space}.")
        others = [key for key in parts if key not in readers]
        other_dim = sum(get_flattened_obs_dim(parts[key]) for key in others)
        super().__init__(observation_space, features_dim * len(readers) + other_dim)
        self.readers, self._others = nn.ModuleDict(readers), others

    def forward(self, observations: Any) -> th.Tensor:
        if isinstance(observations, th.Tensor):
            return self.readers["board"](observations)
        features = [reader(observations[key]) for key, reader in self.readers.items()]
        return th.cat(features + [observations[key].flatten(1) for key in self._others], dim=1)


class _BoardReader(nn.Module):
    def __init__(
        self,
        shape: Sequence[int],
        features: int,
        channels: Sequence[int],
        planes_first: bool | None,
    ) -> None:
        super().__init__()
        shape = (*shape, 1) if len(shape) == 2 else shape
        is_first = shape[0] < min(shape[1:]) if planes_first is None else planes_first
        self._shape, self._planes_first = tuple(shape), is_first and shape[2] > 1
        planes, *sides = shape if self._planes_first else (shape[2], *shape[:2])
        layers: list[nn.Module] = []
        for before, after in pairwise([planes, *channels]):
            layers += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers)
        size = math.prod(sides) * [planes, *channels][-1]
        self.head = nn.Sequential(nn.Linear(size, features), nn.ReLU())

    def forward(self, boards: th.Tensor) -> th.Tensor:
        boards = boards.reshape(-1, *self._shape)
        maps = self.convolutions(boards if self._planes_first else boards.permute(0, 3, 1, 2))
        return self.head(maps.permute(0, 2, 3, 1).flatten(1))
