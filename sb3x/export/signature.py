"""The inputs and outputs of an exported graph, and how its JSON describes them."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from sb3x.wrappers.nesting import Keys, pick

BATCH = "batch"


@dataclass(frozen=True)
class TensorSpec:
    name: str
    role: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """Without the batch axis, which comes first."""
    space: Any = None
    """For a part of an observation or an action, as is `path`."""
    path: Keys = ()
    details: dict[str, Any] = field(default_factory=dict)
    """More keys for the JSON. `rows` says that the spec holds only those rows of its part."""
    free_axes: dict[int, str] = field(default_factory=dict)
    """The axes of `shape` that may have any length, with their names."""

    @classmethod
    def of_part(cls, role: str, path: Keys, space: Any, **details: Any) -> Self:
        name = "/".join([role, *map(str, path)])
        return cls(name, role, space.dtype, space.shape, space, path, details)

    def part_of(self, whole: Any) -> np.ndarray:
        """This part of one observation or action, as a batch of one."""
        part = np.asarray(pick(whole, self.role, self.path), self.dtype)
        return part[self.details.get("rows", ...)].reshape(1, *self.shape)

    def zeros(self, batch_size: int) -> np.ndarray:
        return np.zeros((batch_size, *self.shape), self.dtype)

    def to_json(self) -> dict[str, Any]:
        part = {}
        if self.space is not None:
            part = {"path": list(self.path), "space": _space_to_json(self.space)}
        return {
            "name": self.name,
            "role": self.role,
            "dtype": self.dtype.name,
            "shape": [BATCH, *(self.free_axes.get(i, int(n)) for i, n in enumerate(self.shape))],
            **part,
            **self.details,
        }


def _space_to_json(space: Any) -> dict[str, Any]:
    match space:
        case spaces.Box():
            return {"type": "Box", "low": _bound(space.low), "high": _bound(space.high)}
        case spaces.Discrete():
            return {"type": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            counts, start = space.nvec.tolist(), space.start.tolist()
            return {"type": "MultiDiscrete", "nvec": counts, "start": start}
        case _:
            return {"type": "MultiBinary"}


def _bound(values: np.ndarray) -> Any:
    """One number if all are equal. JSON has no infinity, so that is None."""
    if len(distinct := np.unique(values)) == 1:
        values = distinct.reshape(())
    return np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
