"""Lets each choice of a `SetPolicy` see the rows that were chosen before it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch as th
from torch import nn

from sb3x.networks.sets.encoder import Encoded
from sb3x.networks.structured import OutputsAfter
from sb3x.wrappers.set_actions import Target


class RowConditioning(nn.Module):
    """The chosen rows' vectors join the next pointer's context, and scale its own rows' features.

    The product is what tells how well a row suits a chosen one. No weight knows a row's place.
    """

    def __init__(
        self, targets: Sequence[Target], row_widths: Mapping[str, int], n_context: int
    ) -> None:
        super().__init__()
        self.codes = nn.ModuleList(_Code(each, row_widths, n_context) for each in targets[:-1])
        self.scales = nn.ModuleList(
            nn.Identity() if each.rows is None else nn.Linear(n_context, row_widths[each.rows])
            for each in targets[1:]
        )

    def forward(self, encoded: Encoded, pointers: Any, _columns: Any) -> OutputsAfter:
        def outputs_after(chosen: list[th.Tensor]) -> th.Tensor:
            pointer, seen = pointers[len(chosen)], encoded
            if not chosen:
                return pointer(encoded, encoded.summary)
            codes = [code(encoded, each) for code, each in zip(self.codes, chosen, strict=False)]
            code = th.stack(codes).sum(0)
            if (name := pointer.target.rows) is not None:
                rows, scale = encoded.sets[name], self.scales[len(chosen) - 1](code)
                scaled = rows._replace(values=rows.values * (1 + scale.T[:, None]))
                seen = replace(encoded, sets={name: scaled})
            return pointer(seen, encoded.summary + code)

        return outputs_after


class _Code(nn.Module):
    """A vector for one choice: of its row, and of which of the row's or the extra options it is."""

    def __init__(self, target: Target, row_widths: Mapping[str, int], width: int) -> None:
        super().__init__()
        self.target = target
        self.of_kind = nn.Embedding(target.per_row + target.extra, width)
        nn.init.normal_(self.of_kind.weight, std=0.5 if self.of_kind.num_embeddings > 1 else 0.0)
        if target.rows is not None:
            self.of_row = nn.Linear(row_widths[target.rows], width, bias=False)
            nn.init.orthogonal_(self.of_row.weight, 2**0.5)

    def forward(self, encoded: Encoded, options: th.Tensor) -> th.Tensor:
        if self.target.rows is None:
            return self.of_kind(options)
        values, per_row = encoded.sets[self.target.rows].values, self.target.per_row
        rows = th.arange(values.shape[1], device=values.device)
        beyond = options - per_row * values.shape[1]
        kinds = th.where(beyond < 0, options % per_row, per_row + beyond)
        is_chosen = rows[:, None] == options // per_row  # No row is, for an extra option.
        return self.of_kind(kinds) + self.of_row((values * is_chosen).sum(1).T)
