"""The first stage of the graph: from the env's raw observations to those that the policy takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces

from sb3x.export.signature import TensorSpec
from sb3x.run.agent import Agent
from sb3x.run.normalization import ObservationScaler
from sb3x.wrappers.nesting import assemble, leaves
from sb3x.wrappers.observation_layout import is_text
from sb3x.wrappers.set_layout import by_key


@dataclass(frozen=True)
class _Part:
    spec: TensorSpec
    flat_shape: tuple[int, ...]
    start: np.ndarray
    """What the env counts from, if the part is a choice."""


class RawObservations:
    """`flat_space` is that of the env's VecEnv, where a picture may have its channels last."""

    def __init__(self, agent: Agent, flat_space: spaces.Space[Any]) -> None:
        layout = agent.adaptation.observations
        layout = None if layout and layout.paddings else layout  # A graph takes tensors alone.
        self._space = layout.space if layout else flat_space
        self._scaler = agent.scaler
        self._policy_spaces = by_key(agent.model.observation_space)
        own = [(path, leaf) for path, leaf in leaves(self._space) if not is_text(leaf)]
        flat = by_key(layout.flat_space if layout else flat_space).items()
        self._parts = {
            key: _Part(
                TensorSpec.of_part("observation", path, leaf),
                flat_part.shape,
                np.asarray(getattr(leaf, "start", 0)),
            )
            for (path, leaf), (key, flat_part) in zip(own, flat, strict=True)
        }
        self.specs = {key: part.spec for key, part in self._parts.items()}

    def unflattened(self, flat: Any) -> Any:
        """The env's own observation, from a VecEnv's batch of one. Text is left empty."""
        arrays = by_key(flat)
        values = (
            (arrays[key].reshape(part.spec.shape) + part.start).astype(part.spec.dtype)
            for key, part in self._parts.items()
        )
        filled = ("" if is_text(leaf) else next(values) for _, leaf in leaves(self._space))
        return assemble(self._space, filled)

    def read(self, raw: dict[str, th.Tensor]) -> Any:
        """What the policy takes, from tensors under some or all of the keys of `specs`."""
        parts = {key: self._read_part(key, values) for key, values in raw.items()}
        return parts.get("", parts)

    def _read_part(self, key: str, values: th.Tensor) -> th.Tensor:
        part = self._parts[key]
        if part.start.any():
            values = values.long() - th.tensor(part.start, dtype=th.int64)
        if part.spec.shape != part.flat_shape:
            values = values.reshape(-1, *part.flat_shape)
        if self._scaler is not None and key in self._scaler.means:
            values = _normalized(values, self._scaler, key)
        if part.flat_shape != self._policy_spaces[key].shape:
            values = values.permute(0, 3, 1, 2)
        return values


def _normalized(values: th.Tensor, scaler: ObservationScaler, key: str) -> th.Tensor:
    mean = scaler.means[key]
    if values.dtype in (th.float64, th.int32, th.int64, th.uint32, th.uint64):
        centred = (values.double() - th.tensor(mean)).float()
    else:
        # Many runtimes have no float64. A mean rounded to float32 would spoil a value that is
        # large beside its deviation, so what the rounding left out is taken off as well.
        rounded = mean.astype(np.float32)
        rest = (mean - rounded).astype(np.float32)
        centred = values.float() - th.tensor(rounded) - th.tensor(rest)
    deviation = th.tensor(scaler.deviations[key], dtype=th.float32)
    return (centred / deviation).clamp(-scaler.clip, scaler.clip)
