"""The actor of a team in which some agents choose and others give numbers."""

from collections.abc import Callable, Sequence
from itertools import accumulate

import torch as th
from torch import nn
from torch.nn import functional as F

from sb3x.networks.structured import Columns, StructuredDistribution
from sb3x.networks.team.actors import Actor
from sb3x.networks.team.frames import Blueprint, Frames
from sb3x.wrappers.action_structure import ActionStructure

# From one kind's distribution and its agents' rows, to `[batch * time * agent, value]`.
_Ask = Callable[[StructuredDistribution, th.Tensor, int], th.Tensor]


class StructuredActor(Actor):
    """Each kind of action has outputs of its own, so that no logit is another agent's mean."""

    rows: th.Tensor
    order: th.Tensor

    def __init__(
        self,
        plan: Blueprint,
        structures: Sequence[ActionStructure],
        log_std_init: float,
        gain: float,
    ) -> None:
        kinds = list(dict.fromkeys(structures))
        self._starts = [0, *accumulate(kind.width for kind in kinds)]
        super().__init__(plan, self._starts[-1], gain)
        self.kinds = nn.ModuleList(map(Columns, kinds))
        n_spreads = 1 if plan.style.is_shared else plan.n_agents
        self.log_std = nn.Parameter(th.full((n_spreads, self._starts[-1]), float(log_std_init)))
        self._counts = [list(structures).count(kind) for kind in kinds]
        rows = th.tensor([kinds.index(each) for each in structures]).argsort(stable=True)
        self.register_buffer("rows", rows, persistent=False)
        self.register_buffer("order", rows.argsort(), persistent=False)

    def best(self, outputs: th.Tensor, frames: Frames) -> th.Tensor:
        return self._by_kind(outputs, frames, lambda each, *_: self._padded(each.mode()))

    def explore(self, outputs: th.Tensor, frames: Frames, level: float) -> th.Tensor:
        return self._by_kind(outputs, frames, lambda each, *_: self._padded(each.sample()))

    def evaluate_actions(
        self, outputs: th.Tensor, frames: Frames, actions: th.Tensor, level: float | None
    ) -> tuple[th.Tensor, th.Tensor]:
        def evaluate(each: StructuredDistribution, rows: th.Tensor, width: int) -> th.Tensor:
            log_prob = each.log_prob(_of_kind(actions, rows, 0, width))
            return th.stack((log_prob, each.entropy()), 1)

        log_prob, entropy = self._by_kind(outputs, frames, evaluate).unbind(-1)
        return log_prob, entropy

    def _by_kind(self, outputs: th.Tensor, frames: Frames, ask: _Ask) -> th.Tensor:
        """`[batch, time, agent, value]`."""
        log_stds, results = self.log_std.expand_as(outputs), []
        kinds = zip(self.kinds, self.rows.split(self._counts), self._starts, strict=False)
        for columns, rows, start in kinds:
            assert isinstance(columns, Columns)
            width = columns.structure.width
            own, log_std = (_of_kind(each, rows, start, width) for each in (outputs, log_stds))
            masks = columns.of_options(_of_kind(frames.action_mask, rows, 0, width).float(), 1.0)
            distribution = StructuredDistribution(columns, own, log_std).apply_masking(masks)
            found = ask(distribution, rows, width)
            results.append(found.unflatten(0, (-1, outputs.shape[1], rows.shape[0])))
        return th.cat(results, 2).index_select(2, self.order)

    def _padded(self, actions: th.Tensor) -> th.Tensor:
        return F.pad(actions, (0, self.plan.n_actions - actions.shape[1]))


def _of_kind(values: th.Tensor, rows: th.Tensor, start: int, width: int) -> th.Tensor:
    return values.index_select(2, rows).narrow(3, start, width).flatten(0, 2)
