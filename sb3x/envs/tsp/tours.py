"""Tours that grow by one city a step. A place is a complex number, x + iy."""

from typing import Any

import numpy as np

from sb3x.envs.batched import Lane
from sb3x.envs.instances import PickingSimulator
from sb3x.envs.tsp.tsplib import Instance

COLUMNS = (
    *("distance", "x", "y", "cos", "sin", "distance_home", "distance_centre"),
    *("first_x", "first_y", "first_distance", "second_x", "second_y", "second_distance"),
)
"""Of the table of cities. `first` and `second` are the way to a city's nearest unvisited ones."""

_N_NEIGHBOURS = 2
_FAR, _TINY = np.float32(9.0), np.float32(1e-9)


class Tours(PickingSimulator):
    """Each starts and ends at city 0, its home."""

    def __init__(self, batch_shape: tuple[int, ...], n_cities: int, file: Instance | None) -> None:
        super().__init__(batch_shape)
        shape = len(self.lanes), n_cities
        self._file = file
        self.places = np.zeros(shape, complex)
        self.legal = np.ones(shape, bool)
        self.tours = np.zeros(shape, int)
        self.n_visited = np.ones(len(self.lanes), int)
        self._lengths = np.zeros(len(self.lanes))
        self._neighbours = np.zeros((_N_NEIGHBOURS, *shape), int)

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        self.reset_many([self.index(lane)], [rng])

    def reset_many(self, lanes: Any, rngs: Any) -> None:
        n_cities = self.places.shape[1]
        if self._file is None:
            self.places[lanes] = [rng.random(2 * n_cities).view(complex) for rng in rngs]
        else:
            self.places[lanes] = self._file.in_unit_square()
        self.legal[lanes] = np.arange(n_cities) > 0
        self.n_visited[lanes], self._lengths[lanes] = 1, 0.0
        for city in range(1, n_cities):  # One at a time, or memory would go as cities squared.
            self._find_neighbours(np.array(lanes), np.full(len(lanes), city))

    def observe(self, lane: Lane = ()) -> dict[str, np.ndarray]:
        """From the current city, facing the centre of those left, and mirrored to put home left.

        Turning or mirroring a map changes no tour, so a policy need not learn each view apart.
        """
        lanes, left = self.lanes, self.legal
        places = (self.places - self.places[lanes, self._here()][:, None]).astype(np.complex64)
        centre = (places * left).sum(1, keepdims=True) / left.sum(1, np.float32)[:, None].clip(1)
        places *= np.exp(-1j * np.angle(centre))
        places.imag *= np.copysign(1, places.imag[:, :1])
        home, distances = places[:, :1], abs(places)
        bearings = places / (distances + _TINY)
        columns = [distances, places.real, places.imag, bearings.real, bearings.imag]
        columns += [abs(places - home), abs(places - abs(centre))]
        for way in places[lanes[:, None], self._neighbours] - places:
            columns += [way.real, way.imag, abs(way)]
        parts = {
            "cities": (np.stack(columns) * left).transpose(1, 2, 0),
            "home": np.concatenate([home.real, home.imag], 1),
            "present": left.view(np.int8),
        }
        return {key: part[self.index(lane)].copy() for key, part in parts.items()}

    def _here(self) -> np.ndarray:
        return self.tours[self.lanes, self.n_visited - 1]

    def _pick(self, rows: np.ndarray) -> np.ndarray:
        legs = self._distances(self._here(), rows)
        self.tours[self.lanes, self.n_visited] = rows
        self.legal[self.lanes, rows] = False
        self.n_visited += 1
        legs += self._distances(rows, np.zeros_like(rows)) * ~self.legal.any(1)
        self._lengths += legs
        self._find_neighbours(*((self._neighbours == rows[:, None]).any(0) & self.legal).nonzero())
        return -legs

    def _distances(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        if self._file is not None:
            return self._file.distances(starts, ends)
        return abs(self.places[self.lanes, ends] - self.places[self.lanes, starts])

    def _find_neighbours(self, lanes: np.ndarray, cities: np.ndarray) -> None:
        """Once too few are left, a city's neighbour is home."""
        gaps = abs((self.places[lanes] - self.places[lanes, cities, None]).astype(np.complex64))
        gaps, each = np.where(self.legal[lanes], gaps, _FAR), np.arange(len(lanes))
        found = cities
        for neighbours in self._neighbours:
            gaps[each, found] = _FAR
            neighbours[lanes, cities] = found = gaps.argmin(1)

    def _solution(self, lane: int) -> dict[str, Any]:
        return {"tour": self.tours[lane].tolist(), "tour_length": float(self._lengths[lane])}
