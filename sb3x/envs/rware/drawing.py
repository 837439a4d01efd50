"""A frame of a warehouse. rware's own drawing needs a display and OpenGL."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from sb3x.envs.rware.moves import HEADINGS

CELL = 32


def draw_frame(house: Any) -> np.ndarray:
    height, width = house.grid_size
    image = Image.new("RGB", (width * CELL, height * CELL), "white")
    pen = ImageDraw.Draw(image)
    for x, y in house.goals:
        pen.rectangle(_box(x, y, 0), "dimgray")
    for shelf in house.shelfs:
        colour = "mediumseagreen" if shelf in house.request_queue else "lightsteelblue"
        pen.rectangle(_box(shelf.x, shelf.y, 2), colour)
    for agent in house.agents:
        pen.ellipse(_box(agent.x, agent.y, 6), "crimson" if agent.carrying_shelf else "orange")
        centre = (np.array([agent.x, agent.y]) + 0.5) * CELL
        nose = centre + np.array(HEADINGS[agent.dir]) * CELL / 3
        pen.line([*centre, *nose], "black", width=3)
    return np.array(image)


def _box(x: int, y: int, margin: int) -> tuple[int, int, int, int]:
    return x * CELL + margin, y * CELL + margin, (x + 1) * CELL - margin, (y + 1) * CELL - margin
