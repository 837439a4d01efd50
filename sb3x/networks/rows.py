"""A net that scores each row of a set, such as assets or jobs, with weights shared by all rows.

Its inputs are `[feature, row, batch]`, so that sums over rows are contiguous. The code runs on
numpy arrays too, given arrays for weights.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch as th
from torch import nn

# Adam moves every weight about as far, so without this the hidden units' noise would add up to
# more than the linear part's signal.
_HIDDEN_GAIN = 0.85


def array_module(values: Any) -> Any:
    return np if isinstance(values, np.ndarray) else th


def row_mean(rows: Any, shares: Any) -> Any:
    """`[feature, batch]`. `shares` is `[row, batch]`, and sums to 1."""
    return (rows * shares).sum(axis=1)


def split_off_mean(rows: Any, shares: Any) -> tuple[Any, Any]:
    """The rows less their mean, and that mean."""
    mean = row_mean(rows, shares)
    return rows - mean[:, None], mean


def row_units(weight: Any, rows: Any, context: Any) -> Any:
    """The same weights on every row, plus a `[unit, batch]` term that all rows share."""
    n_features, n_rows, size = rows.shape
    units = weight @ rows.reshape(n_features, n_rows * size)
    return units.reshape(weight.shape[0], n_rows, size) + context[:, None]


class RowLayer(nn.Module):
    """`nn.Linear`, for inputs with their features first."""

    def __init__(self, n_inputs: int, n_outputs: int, deviation: float = 0.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(deviation * th.randn(n_outputs, n_inputs))
        self.bias = nn.Parameter(th.zeros(n_outputs, 1))

    def forward(self, inputs: Any) -> Any:
        return self.weight @ inputs + self.bias


class RowNet(nn.Module):
    """A linear score of a row's difference from the mean, plus hidden units that see both.

    Half of the last hidden units add to the score and half subtract, by a fixed gain. So every
    input weight has a known effect on the score, and a penalty on it cannot be dodged.

    :param widths: of the hidden layers. With none, the score is linear.
    """

    signs: th.Tensor

    def __init__(self, n_features: int, widths: Sequence[int], activation: type[nn.Module]) -> None:
        super().__init__()
        first, last = (widths[0], widths[-1]) if widths else (0, 0)
        self.linear = nn.Parameter(th.zeros(n_features))
        self.own = nn.Parameter(0.1 * th.randn(first, n_features))
        self.context = RowLayer(n_features, first)
        self.hidden = nn.Sequential(activation())
        for n_inputs, n_outputs in pairwise(widths):
            self.hidden.extend([RowLayer(n_inputs, n_outputs, n_inputs**-0.5), activation()])
        self.gain = _HIDDEN_GAIN / max(last, 1) ** 0.5
        self.register_buffer("signs", (-1.0) ** th.arange(last))

    def forward(self, differences: Any, mean: Any) -> Any:
        """`[row, batch]`, from what `split_off_mean` gives."""
        n_features, n_rows, size = differences.shape
        flat = differences.reshape(n_features, n_rows * size)
        units = row_units(self.own, differences, self.context(mean))
        hidden = self.hidden(units.reshape(len(units), n_rows * size))
        return (self.linear[None] @ flat + self.gain * self.signs[None] @ hidden).reshape(-1, size)

    def input_weights(self) -> list[tuple[nn.Parameter, float]]:
        """Each, with its gain on the score."""
        return [(self.linear, 1.0), (self.own, self.gain), (self.context.weight, self.gain)]
