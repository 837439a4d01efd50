"""A frame of a particle env."""

import numpy as np
from PIL import Image, ImageDraw

from sb3x.envs.mpe.world import World

SIDE = 400  # A multiple of 16, which video encoders want.
_LEAST_REACH = 1.3


def draw_frame(world: World, lane: int) -> np.ndarray:
    """The view widens as far as it must to hold every agent."""
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(image)
    places = world.positions[lane]
    scale = SIDE / 2 / max(_LEAST_REACH, np.abs(places.view(float)).max() + world.agent_radius)
    # Landmarks go on top, since an agent would hide the one that it covers.
    for index, (place, colour) in enumerate(zip(places, world.colours(lane), strict=True)):
        is_agent = index < world.n_agents
        radius = scale * (world.agent_radius if is_agent else world.landmark_radius)
        x, y = SIDE / 2 + scale * place.real, SIDE / 2 - scale * place.imag
        fill = tuple(int(255 * share) for share in colour)
        draw = pen.ellipse if is_agent else pen.rectangle
        draw((x - radius, y - radius, x + radius, y + radius), fill, "black")
        if is_agent and world.words[lane, index].any():
            pen.text((x + radius + 3, y), f"says {world.words[lane, index].argmax()}", "black")
    return np.array(image)
