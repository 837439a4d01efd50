"""The last stage of the graph: from the model's actions to the env's own, part by part."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces

from sb3x.export.signature import TensorSpec
from sb3x.networks.distributions import ILLEGAL_LOGIT, ChoiceGrid
from sb3x.networks.team.groups import rows_of
from sb3x.run.agent import Agent
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.nesting import leaves


class OwnActions:
    def __init__(
        self, agent: Agent, is_masked: bool, rows: list[int] | None, free_axes: dict[int, str]
    ) -> None:
        layout = agent.adaptation.actions
        self._box = layout if isinstance(layout, BoxLayout) else None
        self.specs: list[TensorSpec] = []
        n_options = 0
        for path, space in leaves(agent.action_space):
            details = {}
            if rows is not None:
                space, details["rows"] = rows_of(space, rows), rows
            if is_masked and (choices := MaskLayout.of(space)):
                details["mask_columns"] = [n_options, n_options + choices.width]
                n_options += choices.width
            if layout is None and isinstance(space, spaces.Box) and space.low.dtype.kind != "f":
                space = spaces.Box(space.low.astype("f"), space.high.astype("f"))  # As in SB3.
            spec = TensorSpec.of_part("action", path, space, **details)
            self.specs.append(replace(spec, free_axes=free_axes))

    def decode(self, actions: th.Tensor, masks: th.Tensor | None) -> list[th.Tensor]:
        """A tensor for each of `specs`."""
        if self.specs[0].free_axes:
            parts = [actions]
        elif self._box is None:
            sizes = [int(np.prod(spec.shape)) for spec in self.specs]
            parts = list(actions.reshape(-1, sum(sizes)).split(sizes, 1))
        else:
            parts = [
                _from_entries(actions[:, part.slice], spec, masks)
                for part, spec in zip(self._box.parts, self.specs, strict=True)
            ]
        return [_finished(part, spec) for part, spec in zip(parts, self.specs, strict=True)]


def _from_entries(entries: th.Tensor, spec: TensorSpec, masks: th.Tensor | None) -> th.Tensor:
    """What `Part.decode` makes of a flat Box's entries, but with choices still counted from 0."""
    space = spec.space
    if choices := MaskLayout.of(space):
        if isinstance(space, spaces.MultiBinary):
            entries = th.stack((th.zeros_like(entries), entries), dim=2).flatten(1)
        if masks is not None:
            entries = entries.where(masks[:, slice(*spec.details["mask_columns"])], ILLEGAL_LOGIT)
        return ChoiceGrid(choices.sizes.tolist(), entries.device).arrange(entries).argmax(0)
    low, high = space.low.ravel(), space.high.ravel()
    span = high.astype(float) - low.astype(float)
    dtype = th.float64 if space.dtype == np.float64 else th.float32

    def constant(values: Any) -> th.Tensor:
        return th.tensor(values, dtype=dtype)

    entries = entries.to(dtype)
    if space.dtype.kind == "f":
        # From the middle, so that float32 keeps a small value in a wide range.
        values = constant(low + span / 2) + entries * constant(span / 2)
        return values.maximum(constant(low)).minimum(constant(high))
    bins = ((entries + 1) * constant((span + 1) / 2)).minimum(constant(span)).long()
    return bins + th.tensor(low.astype(np.int64))


def _finished(values: th.Tensor, spec: TensorSpec) -> th.Tensor:
    start = np.ravel(getattr(spec.space, "start", 0))
    if start.any():
        values = values + th.tensor(start, dtype=th.int64)
    dtype = getattr(th, spec.dtype.name)
    shape = (-1 if axis in spec.free_axes else size for axis, size in enumerate(spec.shape))
    return values.reshape(values.shape[0], *shape).to(dtype)
