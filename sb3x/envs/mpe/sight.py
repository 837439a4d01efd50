"""Which of the things around it an agent sees."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from sb3x.errors import InputError, unknown

_MODES = ("compact", "masked")


@dataclass(frozen=True)
class Sight:
    """The nearest `most` things within `radius`. What is hidden reads as zeros."""

    most: int | None = None
    radius: float | None = None
    mode: str = "compact"
    """`compact` lists what is seen, nearest first. `masked` leaves everything in its place."""

    def __post_init__(self) -> None:
        if self.mode not in _MODES:
            raise unknown("knn_mode", self.mode, _MODES)
        if self.radius is not None and not (isinstance(self.radius, Real) and self.radius > 0):
            raise InputError(f"radius must be a positive number or None, not {self.radius!r}.")

    def n_slots(self, n_things: int) -> int:
        return self.most if self.most and self.mode == "compact" else n_things

    def filtered(self, values: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Both are `[lanes, agents, things]`. The result has `n_slots` in place of the things."""
        if self.most is None and self.radius is None:
            return values
        nearest = distances.argsort(axis=-1)[..., : self.most]
        seen = np.take_along_axis(values, nearest, axis=-1)
        if self.radius is not None:
            seen[np.take_along_axis(distances, nearest, axis=-1) > self.radius] = 0
        slots = np.zeros((*values.shape[:-1], self.n_slots(values.shape[-1])), values.dtype)
        if self.mode == "compact":
            slots[..., : seen.shape[-1]] = seen
        else:
            np.put_along_axis(slots, nearest, seen, axis=-1)
        return slots
