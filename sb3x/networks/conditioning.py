"""Lets each part of an action see the choices before it, in a policy with a vector of features."""

from itertools import accumulate

import torch as th
from torch import nn

from sb3x.networks.structured import Columns, OutputsAfter
from sb3x.wrappers.action_structure import ActionStructure

_WIDTH = 128


class Conditioning(nn.Module):
    """Adds to the policy's outputs what the earlier choices change.

    They scale and shift a hidden layer, as in FiLM (Perez et al. 2018, arXiv:1709.07871). Shifts
    alone could not say which features matter, such as those of the chosen job. Its weights grow
    with the sum of the choices' options, and not with their product.
    """

    def __init__(self, n_features: int, structure: ActionStructure) -> None:
        super().__init__()
        sizes, n_numbers = structure.sizes, len(structure.number_columns)
        later = [*sizes[1:], *([n_numbers] if n_numbers else [])]
        self._offsets = [0, *accumulate(sizes[: len(later)])]
        self.hidden = nn.Linear(n_features, _WIDTH)
        self.codes = nn.Embedding(self._offsets[-1], 2 * _WIDTH)
        self.heads = nn.ModuleList(nn.Linear(_WIDTH, size) for size in later)
        nn.init.orthogonal_(self.hidden.weight, 2**0.5)
        for weights in self.heads.parameters():  # So that every legal option starts as likely.
            nn.init.zeros_(weights)

    def forward(self, latent: th.Tensor, action_net: nn.Module, columns: Columns) -> OutputsAfter:
        blocks, units = columns.blocks(action_net(latent)), self.hidden(latent)

        def outputs_after(chosen: list[th.Tensor]) -> th.Tensor:
            if not chosen:
                return blocks[0]
            options = [each + offset for each, offset in zip(chosen, self._offsets, strict=False)]
            code = self.codes(th.stack(options)).sum(0) / len(chosen) ** 0.5
            scale, shift = code.chunk(2, 1)
            hidden = th.addcmul(shift, units, 1 + scale).relu()
            return blocks[len(chosen)] + self.heads[len(chosen) - 1](hidden)

        return outputs_after
