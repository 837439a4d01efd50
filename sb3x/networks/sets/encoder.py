"""The encoder: a vector for each row of each set, and one for the whole observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch as th
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

from sb3x.networks.sets.inputs import Rows, input_widths, read_rows
from sb3x.networks.sets.layers import Attention, Neighbours, SharedLayer
from sb3x.wrappers.set_layout import SetLayout, by_key


@dataclass(frozen=True)
class Encoded:
    """It takes the place of SB3's tensor of features."""

    sets: dict[str, Rows]
    summary: th.Tensor
    """`[batch, width]`. The order of the rows does not change it."""

    def __len__(self) -> int:
        return len(self.summary)


def summary_of(features: Any) -> th.Tensor:
    """For code that takes any policy's features. A plain tensor is its own summary."""
    return features.summary if isinstance(features, Encoded) else features


def with_summary(features: Any, summary: th.Tensor) -> Any:
    return replace(features, summary=summary) if isinstance(features, Encoded) else summary


class SetEncoder(BaseFeaturesExtractor):
    """In each layer a row sees itself, the flat parts, and every set pooled.

    A row of a graph sees its neighbours in place of its own set's pool.

    :param widths: of the layers.
    :param features_dim: the width of the summary.
    :param n_heads: of attention, in each layer but the first. With 0 there is none.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        layout: SetLayout,
        widths: Sequence[int],
        features_dim: int,
        activation_fn: type[nn.Module],
        n_heads: int,
    ) -> None:
        super().__init__(observation_space, features_dim)
        self.layout = layout
        n_flat = 1 + sum(spaces.flatdim(by_key(observation_space)[key]) for key in layout.flat)
        sizes = [input_widths(each, observation_space) for each in layout.sets]
        self.layers = nn.ModuleList()
        for depth, width in enumerate(widths):
            n_context = n_flat + sum(n_features + 1 for n_features, _ in sizes)
            self.layers.append(
                nn.ModuleList(
                    _Block(*size, n_context, width, activation_fn, n_heads if depth else 0)
                    for size in sizes
                )
            )
            sizes = [(width, n_channels) for _, n_channels in sizes]
        self.row_widths = {
            each.name: size[0] for each, size in zip(layout.sets, sizes, strict=True)
        }
        n_pooled = n_flat + sum(width + 2 for width, _ in sizes)
        self.summarise = nn.Sequential(nn.Linear(n_pooled, features_dim), activation_fn())

    def forward(self, observations: Any) -> Encoded:
        parts = by_key(observations)
        sets = [read_rows(each, parts, self._observation_space) for each in self.layout.sets]
        ones = th.ones_like(sets[0].present[:1])  # So that a context is never empty.
        flat = th.cat([ones, *(parts[key].flatten(1).T for key in self.layout.flat)])
        for blocks in self.layers:
            pools = [rows.pooled() for rows in sets]
            for index, (block, rows) in enumerate(zip(blocks, sets, strict=True)):  # type: ignore[call-overload]
                seen = pools if rows.links is None else pools[:index] + pools[index + 1 :]
                sets[index] = block(rows, th.cat([flat, *seen]))
        # A value is often a sum over the rows, which their mean alone does not give.
        counts = [rows.present.sum(0, keepdim=True).log1p() for rows in sets]
        summary = self.summarise(th.cat([flat, *counts, *(rows.pooled() for rows in sets)]).T)
        return Encoded(dict(zip(self.row_widths, sets, strict=True)), summary)


class _Block(nn.Module):
    def __init__(
        self,
        n_features: int,
        n_channels: int,
        n_context: int,
        width: int,
        activation_fn: type[nn.Module],
        n_heads: int,
    ) -> None:
        super().__init__()
        n_context -= n_features + 1 if n_channels else 0
        self.shared, self.activation = SharedLayer(n_features, n_context, width), activation_fn()
        self.mix: nn.Module | None = None
        if n_heads:
            self.mix = Attention(n_features, n_channels, width, n_heads)
        elif n_channels:
            self.mix = Neighbours(n_features, n_channels, width)

    def forward(self, rows: Rows, context: th.Tensor) -> Rows:
        units = self.shared(rows.values, context)
        if self.mix is not None:
            units = units + self.mix(rows)
        return rows._replace(values=self.activation(units))
