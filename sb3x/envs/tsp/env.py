"""`TSP-v0`, its rule and its picture."""

import os
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import BatchedEnv
from sb3x.envs.task import Task
from sb3x.envs.tsp.tours import COLUMNS, Tours
from sb3x.envs.tsp.tsplib import read_tsplib
from sb3x.errors import InputError
from sb3x.wrappers.arguments import positive_int, set_render_mode

_SIDE, _MARGIN = 480, 24
_REACH = 1.5  # More than any distance in the unit square.


def nearest_neighbour(observation: Any, mask: Any) -> int:
    """Go to the nearest city that is left."""
    return int(np.where(mask, observation["cities"][:, COLUMNS.index("distance")], np.inf).argmin())


class TSPEnv(BatchedEnv[Tours]):
    """Visit every city once, from city 0 and back. The return is minus the length of the tour.

    An action is the next city. The last step's `info` has the `tour` and its `tour_length`.

    :param n_cities: how many each episode draws, uniformly in the unit square.
    :param instance: a TSPLIB file, whose cities and distances every episode has instead.
    :param render_mode: None or `rgb_array`.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        n_cities: int = 20,
        instance: str | os.PathLike[str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        set_render_mode(self, render_mode)
        self._file = None if instance is None else read_tsplib(instance)
        self.n_cities = len(self._file.places) if self._file else positive_int("n_cities", n_cities)
        if self.n_cities < 3:
            raise InputError(f"A tour needs at least 3 cities, not n_cities={n_cities}.")
        self.action_space = spaces.Discrete(self.n_cities)
        self.observation_space = spaces.Dict(
            cities=spaces.Box(-_REACH, _REACH, (self.n_cities, len(COLUMNS)), np.float32),
            home=spaces.Box(-_REACH, _REACH, (2,), np.float32),
            present=spaces.MultiBinary(self.n_cities),
        )
        super().__init__()

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Tours:
        return Tours(batch_shape, self.n_cities, self._file)

    @property
    def cities(self) -> np.ndarray:
        """This episode's, as `[city, 2]`. Those of a file are scaled to the unit square."""
        places = self.simulator.places[self.simulator.index(self.lane)]
        return np.stack([places.real, places.imag], 1)

    def describe_task(self) -> Task:
        return Task(data=self._file, baseline=nearest_neighbour, baseline_name="nearest neighbour")

    def render(self) -> Any:
        """The map, with the tour so far."""
        if self.render_mode is None:
            return None
        from PIL import Image, ImageDraw

        lane = self.simulator.index(self.lane)
        tour = self.simulator.tours[lane, : self.simulator.n_visited[lane]].tolist()
        points = _MARGIN + (_SIDE - 2 * _MARGIN) * (self.cities * (1, -1) + (0, 1))
        image = Image.new("RGB", (_SIDE, _SIDE), "white")
        pen = ImageDraw.Draw(image)
        way_home = [0] if len(tour) == self.n_cities else []
        pen.line(points[tour + way_home].ravel().tolist(), "steelblue", width=2)
        colours = dict.fromkeys(tour, "steelblue") | {tour[-1]: "firebrick", 0: "seagreen"}
        for city, (x, y) in enumerate(points):
            pen.ellipse((x - 4, y - 4, x + 4, y + 4), colours.get(city, "white"), "black")
        return np.array(image)
