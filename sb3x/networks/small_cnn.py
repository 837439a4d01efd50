"""A feature extractor for pixels that is small enough to train on a CPU."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim, is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3x.errors import InputError

_PATCH = 4


class SmallCNN(BaseFeaturesExtractor):
    """In place of SB3's `NatureCNN`, or of its `CombinedExtractor` for a Dict.

    Args:
        features_dim: the number of features of each picture. Other parts of a Dict are appended.
        channels: those of each convolution. The first reads patches of 4 by 4 pixels, and each
            later one halves the height and width.
        rows: the band of the picture to read, as fractions of its height from the top.
        centre_rows: take each row's mean off it, so that things stand out from walls and floors.
    """

    takes_bytes = True  # It makes floats of only the rows that it reads.

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        features_dim: int = 128,
        channels: Sequence[int] = (16, 32),
        rows: Sequence[float] = (0.0, 1.0),
        centre_rows: bool = False,
    ) -> None:
        is_dict = isinstance(observation_space, spaces.Dict)
        parts: Any = observation_space if is_dict else {"picture": observation_space}
        readers = {
            key: _PictureReader(part.shape, features_dim, channels, rows, centre_rows)
            for key, part in parts.items()
            if is_image_space(part)
        }
        if not readers:
            raise InputError(f"SmallCNN needs uint8 pictures, and not {observation_space}.")
        others = [key for key in parts if key not in readers]
        other_dim = sum(get_flattened_obs_dim(parts[key]) for key in others)
        super().__init__(observation_space, features_dim * len(readers) + other_dim)
        self.readers = nn.ModuleDict(readers)
        self._others = others

    def forward(self, observations: Any) -> th.Tensor:
        if isinstance(observations, th.Tensor):
            return self.readers["picture"](observations)
        features = [reader(observations[key]) for key, reader in self.readers.items()]
        features += [observations[key].flatten(1) for key in self._others]
        return th.cat(features, dim=1)


class _PictureReader(nn.Module):
    def __init__(
        self,
        shape: Sequence[int],
        features: int,
        channels: Sequence[int],
        rows: Sequence[float],
        centres_rows: bool,
    ) -> None:
        super().__init__()
        self._centres_rows = centres_rows
        if len(rows) != 2 or not 0 <= rows[0] < rows[1] <= 1:
            raise InputError(f"rows must be two rising numbers from 0 to 1, not {rows!r}.")
        depth, height, width = shape
        self._rows = slice(round(rows[0] * height), round(rows[1] * height))
        height = self._rows.stop - self._rows.start
        if not height:
            raise InputError(f"The band {rows!r} holds none of the picture's {shape[1]} rows.")
        padding = (-height % _PATCH + 1) // 2, (-width % _PATCH + 1) // 2  # So no edge is lost.
        layers = [nn.Conv2d(depth, channels[0], _PATCH, _PATCH, padding), nn.ReLU()]
        for before, after in pairwise(channels):
            layers += [nn.Conv2d(before, after, 3, 2, padding=1), nn.ReLU()]
        self.convolutions = nn.Sequential(*layers)
        with th.no_grad():
            size = self.convolutions(th.zeros(1, depth, height, width)).numel()
        self.head = nn.Sequential(nn.Linear(size, features), nn.LayerNorm(features), nn.ReLU())

    def forward(self, pictures: th.Tensor) -> th.Tensor:
        band = pictures[:, :, self._rows].float()
        if self._centres_rows:
            band = band - band.mean(dim=3, keepdim=True)
        # Dim, low-contrast scenes are learnt far sooner once their brightness is standardised.
        band = nn.functional.layer_norm(band, band.shape[1:])
        maps = self.convolutions(band.contiguous(memory_format=th.channels_last))
        return self.head(maps.permute(0, 2, 3, 1).flatten(1))
