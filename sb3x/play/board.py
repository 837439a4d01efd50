"""A position as text."""

from typing import Any

import numpy as np

from sb3x.envs.team.parallel_api import innermost
from sb3x.envs.turns.game import Game
from sb3x.wrappers.mask_source import MASK_KEY

_MARKS = "XO"


def drawing(game: Game, observation: Any) -> str:
    """The game's own if it has the render mode `ansi`, and else what the seat observes."""
    if "ansi" in game.metadata.get("render_modes", ()):
        innermost(game.env).render_mode = "ansi"
        return str(game.env.render())
    parts = observation if isinstance(observation, dict) else {"observation": observation}
    n_moves = int(game.action_space.n)
    return "\n".join(_part(key, part, n_moves) for key, part in parts.items() if key != MASK_KEY)


def _part(name: str, part: Any, n_moves: int) -> str:
    values = np.asarray(part)
    is_bits = values.dtype.kind in "biuf" and np.isin(values, (0, 1)).all()
    if is_bits and values.ndim == 3 and values.shape[2] == len(_MARKS):
        return _board(values, n_moves)
    if is_bits and values.ndim == 1:
        return f"{name}: 1 at {values.nonzero()[0].tolist()}, of {len(values)}"
    return f"{name}:\n{values}" if values.ndim > 1 else f"{name}: {values}"


def _board(planes: np.ndarray, n_moves: int) -> str:
    """A plane for each player, the seat's own first, as PettingZoo has them."""
    rows, columns, _ = planes.shape
    cells = np.full((rows, columns), ".", object)
    if n_moves == cells.size:
        cells.flat[:] = range(n_moves)
    for plane, mark in enumerate(_MARKS):
        cells[planes[..., plane] > 0] = mark
    lines = [*cells, range(columns)] if n_moves == columns else cells
    width = len(str(n_moves - 1))
    drawn = (" ".join(str(cell).rjust(width) for cell in line) for line in lines)
    return "\n".join([*drawn, f"You are {_MARKS[0]}."])
