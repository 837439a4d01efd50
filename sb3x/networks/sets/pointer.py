"""Outputs that point at rows (Vinyals et al. 2015, arXiv:1506.03134)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import torch as th
from torch import nn

from sb3x.networks.rows import RowLayer
from sb3x.networks.sets.encoder import Encoded
from sb3x.networks.sets.layers import SharedLayer
from sb3x.wrappers.set_actions import Target

# Its probability is exactly 0, but a mask still outranks it, even sb3-contrib's of -1e8.
ABSENT = -1e4

LayerMaker = Callable[[int, int], nn.Module]
"""From the numbers of inputs and of outputs, a layer that takes its features first."""


class Pointer(nn.Module):
    """The outputs of one `Target`: its rows' in their order, and then the extra ones.

    :param n_context: the width of the context, which is the summary and whatever is added to it.
    :param absent: the `per_row` outputs of a row that is absent.
    :param last_layer: by default one that starts near 0, so that every option is as likely.
    """

    absent: th.Tensor

    def __init__(
        self,
        target: Target,
        row_widths: Mapping[str, int],
        n_context: int,
        width: int,
        activation_fn: type[nn.Module],
        absent: Sequence[float],
        last_layer: LayerMaker = partial(RowLayer, deviation=0.01),  # noqa: B008
    ) -> None:
        super().__init__()
        self.target, self.activation = target, activation_fn()
        self.register_buffer("absent", th.tensor(absent)[:, None, None], persistent=False)
        if target.rows is not None:
            self.hidden = SharedLayer(row_widths[target.rows], n_context, width)
            self.per_row = last_layer(width, target.per_row)
        if target.extra:
            hidden = RowLayer(n_context, width, (2 / n_context) ** 0.5)
            self.extra = nn.Sequential(hidden, activation_fn(), last_layer(width, target.extra))

    def forward(self, encoded: Encoded, context: th.Tensor) -> th.Tensor:
        """`[batch, output]`, given a context of `[batch, n_context]`."""
        outputs = []
        if self.target.rows is not None:
            rows = encoded.sets[self.target.rows]
            hidden = self.activation(self.hidden(rows.values, context.T))
            scores = self.per_row(hidden.flatten(1)).unflatten(1, rows.present.shape)
            outputs.append(scores.where(rows.present > 0, self.absent).permute(2, 1, 0).flatten(1))
        if self.target.extra:
            outputs.append(self.extra(context.T).T)
        return th.cat(outputs, 1)


class Pointers(nn.ModuleList):
    """Stands where SB3 has its `action_net`, with a `Pointer` for each target."""

    def forward(self, encoded: Encoded) -> th.Tensor:
        return th.cat([pointer(encoded, encoded.summary) for pointer in self], 1)
