"""Fixed players of PettingZoo's tic-tac-toe and Connect Four. Each breaks ties at random."""

from functools import cache
from typing import Any

import numpy as np

_LINES = [0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124]
# A column has seven bits, from the bottom up. The top one stays empty, and parts it from the next.
_CELLS = 2 ** (7 * np.arange(7) + np.arange(5, -1, -1)[:, None])
_COLUMNS = [(1 << 7 * column, 0o77 << 7 * column) for column in range(7)]


def perfect(observation: Any, mask: np.ndarray) -> int:
    """Tic-tac-toe, by minimax."""
    own, other = (2 ** np.arange(9) @ observation["observation"].reshape(9, 2)).tolist()
    return _any_best({m: -_minimax(other, own | 1 << m) for m in mask.nonzero()[0].tolist()})


def blocker(observation: Any, mask: np.ndarray) -> int:
    """Connect Four: take a win, else block a loss, else play anything."""
    own, other = _stones(observation)
    drops = _drops(own | other)
    return _any_best({c: 2 * _has_four(own | s) + _has_four(other | s) for c, s in drops.items()})


def search(observation: Any, mask: np.ndarray) -> int:
    """Connect Four: minimax over four moves, two by each side, for the nearest win."""
    own, other = _stones(observation)
    drops = _drops(own | other)
    return _any_best({c: -_negamax(other, own | s, 3, -9, 9) for c, s in drops.items()})


def _any_best(values: dict[int, int]) -> int:
    return np.random.choice([move for move in values if values[move] == max(values.values())])


@cache
def _minimax(own: int, other: int) -> int:
    if any(other & line == line for line in _LINES):
        return -1
    free = (1 << cell for cell in range(9) if not (own | other) >> cell & 1)
    return max((-_minimax(other, own | cell) for cell in free), default=0)


def _stones(observation: Any) -> list[int]:
    return np.tensordot(_CELLS, observation["observation"], 2).tolist()


def _drops(taken: int) -> dict[int, int]:
    """Where a stone would land, in each column that has room."""
    stones = ((taken + bottom) & column for bottom, column in _COLUMNS)
    return {column: stone for column, stone in enumerate(stones) if stone}


def _has_four(stones: int) -> bool:
    return any((pairs := stones & stones >> step) & pairs >> 2 * step for step in (1, 6, 7, 8))


def _negamax(own: int, other: int, depth: int, alpha: int, beta: int) -> int:
    if _has_four(other):
        return -1 - depth
    if not (depth and (drops := _drops(own | other))):
        return 0
    for stone in drops.values():
        alpha = max(alpha, -_negamax(other, own | stone, depth - 1, -beta, -alpha))
        if alpha >= beta:
            break
    return alpha
