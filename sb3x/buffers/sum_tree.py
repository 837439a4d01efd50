"""Draws indices in proportion to their priorities, a whole batch at a time."""

import numpy as np

from sb3x.state.named import Stateful, state_keys

# Wide and shallow, because each level costs a few numpy calls whatever its width.
_FANOUT = 32


class SumTree(Stateful):
    _STATE = state_keys(levels="_levels")

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # Leaves first. A row holds one node's children.
        while not self._levels or size > 1:
            size = -(-size // _FANOUT)
            self._levels.append(np.zeros((size, _FANOUT)))

    def __getitem__(self, indices: np.ndarray) -> np.ndarray:
        return self._levels[0].reshape(-1)[indices]

    def __setitem__(self, indices: np.ndarray, values: np.ndarray | float) -> None:
        for level in self._levels:
            level.reshape(-1)[indices] = values
            indices = indices // _FANOUT
            values = level[indices].sum(axis=1)  # Summed anew, so that rounding cannot build up.

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The index at each fraction of the way through the total. It is never one of weight 0."""
        mass = fractions * self._levels[-1].sum()
        nodes, rows = np.zeros(len(mass), np.int64), np.arange(len(mass))
        for level in reversed(self._levels):
            weights = level[nodes]
            ends = weights.cumsum(axis=1)
            mass = mass.clip(0.0, np.nextafter(ends[:, -1], 0.0))
            child = (ends > mass[:, None]).argmax(axis=1)
            mass -= ends[rows, child] - weights[rows, child]
            nodes = nodes * _FANOUT + child
        return nodes
