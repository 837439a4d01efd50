"""Layers on a set: pooling (Zaheer et al. 2017, arXiv:1703.06114), messages and attention."""

import torch as th
from torch import nn

from sb3x.networks.rows import RowLayer, row_units
from sb3x.networks.sets.inputs import Rows


class SharedLayer(nn.Module):
    """Each row's units, from its own features and from a context that all rows share."""

    def __init__(self, n_features: int, n_context: int, width: int) -> None:
        super().__init__()
        self.own = nn.Parameter(th.randn(width, n_features) * (2 / n_features) ** 0.5)
        self.context = RowLayer(n_context, width, 0.3 / n_context**0.5)

    def forward(self, rows: th.Tensor, context: th.Tensor) -> th.Tensor:
        return row_units(self.own, rows, self.context(context))


class Neighbours(nn.Module):
    """The mean over a row's neighbours, with weights for each channel of the edges.

    That is an edge-conditioned convolution (Simonovsky and Komodakis 2017, arXiv:1704.02901).
    """

    def __init__(self, n_features: int, n_channels: int, width: int) -> None:
        super().__init__()
        self.out = nn.Linear(n_channels * n_features, width, bias=False)

    def forward(self, rows: Rows) -> th.Tensor:
        assert rows.links is not None
        degrees = rows.links[:, :2].sum(3, keepdim=True).clamp(min=1.0)
        means = rows.links @ rows.values.permute(2, 1, 0)[:, None]
        means = means / degrees.repeat(1, rows.links.shape[1] // 2, 1, 1)
        return self.out(means.transpose(1, 2).flatten(2)).permute(2, 1, 0)


class Attention(nn.Module):
    """Self-attention (Vaswani et al. 2017, arXiv:1706.03762) among the rows that are present.

    In a graph a row attends to itself and its neighbours, and the edges' features bias that.
    """

    def __init__(self, n_features: int, n_channels: int, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads, self.head_width = n_heads, max(width // n_heads, 1)
        self.norm = nn.LayerNorm(n_features)
        self.project = nn.Linear(n_features, 3 * n_heads * self.head_width)
        self.edge_bias = nn.Linear(n_channels, n_heads, bias=False) if n_channels else None
        self.out = nn.Linear(n_heads * self.head_width, width, bias=False)

    def forward(self, rows: Rows) -> th.Tensor:
        projected = self.project(self.norm(rows.values.permute(2, 1, 0)))
        by_head = projected.unflatten(2, (3, self.n_heads, self.head_width))
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4)
        scores = (queries * self.head_width**-0.5) @ keys.mT
        is_seen = rows.present.T[:, None, None] > 0
        if self.edge_bias is not None and rows.links is not None:
            scores = scores + self.edge_bias(rows.links.movedim(1, 3)).movedim(3, 1)
            places = th.arange(scores.shape[2], device=scores.device)
            is_seen = (rows.links[:, :2].sum(1, keepdim=True) > 0) | (places[:, None] == places)
        mixed = scores.where(is_seen, -1e30).softmax(3) @ values
        return self.out(mixed.transpose(1, 2).flatten(2)).permute(2, 1, 0)
