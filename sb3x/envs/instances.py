"""What envs share in which each step picks one row of an instance, such as a city or a job."""

import math
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from sb3x.envs.batched import Lane
from sb3x.errors import InputError, unreadable


def read_text(file: str | os.PathLike[str]) -> str:
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"instance must be the path of a file, not {file!r}.")
    import chardet  # Most episodes are drawn, and need not wait for it.

    path = Path(file).expanduser()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from error
    return content.decode(chardet.detect(content)["encoding"] or "utf-8", "replace")


class PickingSimulator(ABC):
    """Its arrays have a leading axis of lanes, even for a lone env.

    An illegal pick becomes the first legal one, so that an agent without masks still finishes.
    """

    legal: np.ndarray
    """`[lane, row]`. A lane with no legal row has ended."""

    def __init__(self, batch_shape: tuple[int, ...]) -> None:
        self.lanes = np.arange(math.prod(batch_shape))
        self._all: Any = slice(None) if batch_shape else 0

    @abstractmethod
    def _pick(self, rows: np.ndarray) -> np.ndarray:
        """Update `legal` and the rest, and return the rewards."""

    @abstractmethod
    def _solution(self, lane: int) -> dict[str, Any]:
        """The `info` of an episode's last step."""

    def index(self, lane: Lane) -> Any:
        """Of that lane, or of all, in the arrays."""
        return self._all if lane == () else lane

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        rows, n_rows = actions.reshape(-1), self.legal.shape[1]
        if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
            raise InputError(f"An action is a whole number from 0 to {n_rows - 1}, not {actions}.")
        rewards = self._pick(np.where(self.legal[self.lanes, rows], rows, self.legal.argmax(1)))
        ended: Any = ~self.legal.any(1)
        return rewards[self._all], ended[self._all], np.zeros_like(ended)[self._all]

    def action_masks(self) -> np.ndarray:
        return self.legal[self._all].copy()

    def info(self, lane: Lane) -> dict[str, Any]:
        index = self.index(lane)
        return {} if self.legal[index].any() else self._solution(index)

    def infos(self) -> list[dict[str, Any]]:
        going: Any = self.legal.any(1).tolist()
        return [{} if goes_on else self._solution(lane) for lane, goes_on in enumerate(going)]
