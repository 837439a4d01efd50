"""TSPLIB files, and their ways to measure a distance (Reinelt 1995, "TSPLIB 95").

A place is a complex number, x + iy.
"""

import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from vrplib.parse import parse_vrplib

from sb3x.envs.instances import read_text
from sb3x.errors import InputError

_EARTH_RADIUS, _PI = 6378.388, 3.141592  # The format's own values, on which its optima rest.


def _rounded(lengths: np.ndarray) -> np.ndarray:
    return np.floor(lengths + 0.5)


def _radians(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latitudes and longitudes, which are written as degrees.minutes."""
    minutes, degrees = np.modf(np.stack([places.real, places.imag]))
    latitudes, longitudes = _PI * (degrees + minutes * 100 / 60) / 180
    return latitudes, longitudes


def _great_circle(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    (north, east), (end_north, end_east) = _radians(start), _radians(end)
    turn = np.cos(east - end_east)
    cosine = ((1 + turn) * np.cos(north - end_north) - (1 - turn) * np.cos(north + end_north)) / 2
    return np.floor(_EARTH_RADIUS * np.arccos(cosine.clip(-1, 1)) + 1)


_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "EUC_2D": lambda start, end: _rounded(abs(end - start)),
    "CEIL_2D": lambda start, end: np.ceil(abs(end - start)),
    "ATT": lambda start, end: np.ceil(abs(end - start) / np.sqrt(10)),
    "GEO": _great_circle,
}


class Instance(NamedTuple):
    places: np.ndarray
    metric: str

    def distances(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Between cities by their numbers, in the file's units."""
        return _METRICS[self.metric](self.places[starts], self.places[ends])

    def in_unit_square(self) -> np.ndarray:
        places = self.places
        if self.metric == "GEO":
            north, east = _radians(places)
            places = east * np.cos(north.mean()) + 1j * north
        places = places - complex(places.real.min(), places.imag.min())
        return places / (max(places.real.max(), places.imag.max()) or 1.0)


def read_tsplib(path: str | os.PathLike[str]) -> Instance:
    # Free text goes, since the parser would stop at the "EOF" in "thereof".
    text = re.sub(r"(?m)^\s*(NAME|COMMENT)\b.*", "", read_text(path).upper())
    if not text.strip():
        raise InputError(f"{path} is empty.")
    try:
        fields: dict[str, Any] = parse_vrplib(text, compute_edge_weights=False)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a TSPLIB file of coordinates, with lines of KEY : VALUE and then a "
            f"NODE_COORD_SECTION. {error}"
        ) from error
    if (kind := str(fields.get("type", "TSP")).partition(" ")[0]) != "TSP":
        raise InputError(f"{path} has the TYPE {kind}, and only TSP can be read.")
    if "fixed_edges" in fields:
        raise InputError(f"{path} has a FIXED_EDGES_SECTION, which the env cannot keep to.")
    if (metric := fields.get("edge_weight_type")) not in _METRICS:
        raise InputError(
            f"{path} has the EDGE_WEIGHT_TYPE {metric}, but the policy needs places on a map: "
            f"{', '.join(_METRICS)}."
        )
    rows = fields.get("node_coord", ())
    places = [_place(row, f"City {number} of {path}") for number, row in enumerate(rows, 1)]
    if len(places) != fields.get("dimension", len(places)) or len(places) < 3:
        raise InputError(
            f"{path} has {len(places)} cities in its NODE_COORD_SECTION, but needs at least 3, "
            f"and as many as its DIMENSION, {fields.get('dimension')}."
        )
    return Instance(np.array(places), metric)


def _place(row: Any, name: str) -> complex:
    try:
        return complex(*np.asarray_chkfinite(row, float).reshape(2))
    except ValueError:
        written = " ".join(map(str, np.ravel(row)))
        raise InputError(f"{name} needs its number, an x and a y, but has {written!r}.") from None
