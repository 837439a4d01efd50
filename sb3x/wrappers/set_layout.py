"""Reads an observation space as sets of rows, with flat parts beside them.

Shapes tell tables from flat parts. A marker and edges change what the other parts mean, so those
are known by their names, or from an argument.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, listed, notify, unknown

WHOLE = ""
"""The key of an observation that is not a Dict."""

_MARKER_WORDS = {"present", "presence", "mask", "valid", "exist", "active", "alive", "real"}
_ROW_WORDS = {"row", "item", "node", "entity", "slot"}
_EDGE_WORDS = {"edge", "link", "adj", "adjacency", "distance"}
# It is the mask, which has the actions' size and is applied to them.
_UNREAD = "action_mask"


def by_key(whole: Any) -> dict[str, Any]:
    """The parts of a space or of an observation."""
    return dict(whole.items()) if isinstance(whole, Mapping | spaces.Dict) else {WHOLE: whole}


@dataclass(frozen=True)
class Edges:
    key: str
    is_matrix: bool
    """Whether it is `[from, to]`, with 0 for no edge. If not, it is `[edge, 2]` of row numbers."""
    features: tuple[str, ...] = ()
    present: str | None = None

    @property
    def keys(self) -> tuple[str, ...]:
        return self.key, *self.features, *filter(None, [self.present])


@dataclass(frozen=True)
class RowSet:
    name: str
    columns: tuple[str, ...]
    """The keys whose values stand side by side in a row."""
    present: str | int | None = None
    """The key of its marker, or the marker's column in its first part."""
    edges: Edges | None = None

    def n_rows(self, space: spaces.Space[Any]) -> int:
        return _length(by_key(space)[self.columns[0]])

    def marker(self, parts: Mapping[str, Any]) -> Any:
        """`[batch, row]` of booleans, from arrays or tensors. None if every row is present."""
        if isinstance(self.present, int):
            return parts[self.columns[0]][..., self.present] > 0.5
        return None if self.present is None else parts[self.present] > 0.5


@dataclass(frozen=True)
class SetLayout:
    """It holds for any number of rows."""

    sets: tuple[RowSet, ...]
    flat: tuple[str, ...]

    @classmethod
    def of(
        cls, space: Any, sets: Any = None, present: Any = None, edges: Any = None
    ) -> "SetLayout":
        """The arguments are `SetPolicy`'s."""
        parts = {key: part for key, part in by_key(space).items() if key != _UNREAD}
        named = {name: _several(keys) for name, keys in _by_set(sets).items()}
        claimed = [key for keys in named.values() for key in keys]
        given = [*_by_set(present).values(), *_by_set(edges).values()]
        for key in (*claimed, *(key for key in given if isinstance(key, str))):
            if key not in parts:
                raise unknown("part of the observation", key, parts)
        free = {key: part for key, part in parts.items() if key not in claimed}
        graphs = _take_edges(free, parts, edges)
        if sets is None:
            named = {key: [key] for key, part in free.items() if _is_table(part)}
        if not named:
            raise InputError(
                f"SetPolicy needs a Box of [items, features], alone or in a Dict, but got {space}. "
                "Vectors with an entry for each item make a set with sets={NAME: [KEY, ...]}."
            )
        finder = _Finder(parts, named)
        found = {name: RowSet(name, tuple(keys)) for name, keys in named.items()}
        for name, marker in finder.markers(free, present).items():
            found[name] = replace(found[name], present=marker)
        for name, graph in graphs.items() if edges is not False else ():
            name = finder.owner_of_edges(name, graph)
            found[name] = replace(found[name], edges=graph)
        taken = {key for each in found.values() for key in (*each.columns, each.present)}
        flat = []
        for key in (key for key in free if key not in taken):
            if sets is None and (owner := finder.owner_of_column(key)) is not None:
                found[owner] = replace(found[owner], columns=(*found[owner].columns, key))
            elif len(parts[key].shape) > 2:
                raise InputError(
                    f"SetPolicy reads tables and vectors, but {key!r} has the shape "
                    f"{parts[key].shape}. If its first axis is items, name it in sets=."
                )
            else:
                flat.append(key)
        return cls(tuple(found.values()), tuple(flat))

    def sizes(self, space: spaces.Space[Any]) -> dict[str, int]:
        """The number of rows of each set."""
        return {each.name: each.n_rows(space) for each in self.sets}

    def markers(self, observations: Any) -> dict[str, np.ndarray]:
        """Which rows of each set are present, in a batch of arrays."""
        parts = by_key(observations)
        found = ((each, each.marker(parts)) for each in self.sets)
        return {
            each.name: np.ones(parts[each.columns[0]].shape[:2], bool) if marker is None else marker
            for each, marker in found
        }

    def row_axes(self) -> dict[str, dict[int, str]]:
        """For each key, the axes whose length may change, each with what it counts."""
        axes: dict[str, dict[int, str]] = {_UNREAD: {0: "options"}}
        for each in self.sets:
            rows, edges = (f"{each.name}_{what}".lstrip("_") for what in ("rows", "edges"))
            marker = [each.present] if isinstance(each.present, str) else []
            axes |= {key: {0: rows} for key in (*each.columns, *marker)}
            if each.edges:
                along = {0: rows, 1: rows} if each.edges.is_matrix else {0: edges}
                axes |= dict.fromkeys(each.edges.keys, along)
        return axes

    def space_for(self, space: Any, observation: Any) -> spaces.Space[Any]:
        """`space`, with as many rows as the observation, or each of a batch, has."""
        parts, values, axes = by_key(space), by_key(observation), self.row_axes()
        lengths: dict[str, int] = {}
        for key, part in parts.items():
            shape = np.shape(values.get(key, 0))[-len(part.shape) :]
            if part.shape and len(shape) == len(part.shape):
                lengths |= {name: shape[axis] for axis, name in axes.get(key, {}).items()}
        resized = {key: _resized(part, axes.get(key, {}), lengths) for key, part in parts.items()}
        if all(resized[key] is part for key, part in parts.items()):
            return space
        return spaces.Dict(resized) if isinstance(space, spaces.Dict) else resized[WHOLE]

    def fits(self, space: Any, other: Any) -> bool:
        """Whether the two differ in nothing but their numbers of rows and their bounds."""
        theirs = by_key(other)
        if theirs.keys() != by_key(space).keys():
            return False
        zeros = {key: np.zeros(part.shape or ()) for key, part in theirs.items()}
        ours = by_key(self.space_for(space, zeros))
        return all(_form(ours[key]) == _form(part) for key, part in theirs.items())

    def describe(self, space: spaces.Space[Any]) -> str:
        sentences = []
        for each in self.sets:
            text = f"{each.n_rows(space)} rows of {' and '.join(each.columns) or 'the table'}"
            text += "" if each.present is None else f", marked by {each.present}"
            sentences.append(text + (f", linked by {each.edges.key}" if each.edges else ""))
        return "; ".join([*sentences, *([f"flat: {listed(self.flat)}"] if self.flat else [])])


def row_width(part: Any) -> int:
    """How many numbers each row gets from a part, once its choices are one-hot."""
    return spaces.flatdim(part) // _length(part)


class _Finder:
    """Tells which set a part belongs to: by its length, and then by its name."""

    def __init__(self, parts: dict[str, Any], named: dict[str, list[str]]) -> None:
        self._parts, self._named = parts, named
        self._rows = {name: _length(parts[keys[0]]) for name, keys in named.items()}
        for name, keys in named.items():
            if len({_length(parts[key]) for key in keys}) > 1:
                raise InputError(f"The parts of the set {name!r} differ in length: {listed(keys)}.")

    def markers(self, free: dict[str, Any], present: Any) -> dict[str, str | int]:
        if present is None:
            present = [key for key in free if self._is_marker(key)]
        markers = {}
        for name, marker in _by_set(present).items():
            if isinstance(marker, int):
                name = self._set(name, list(self._rows), f"column {marker}", "present")
                if not 0 <= marker < row_width(self._parts[self._named[name][0]]):
                    raise InputError(f"The table has no column {marker} to be its marker.")
            else:
                name = self._set(name, self._as_long_as(marker, ndim=1), marker, "present")
            markers[name] = marker
        return markers

    def owner_of_edges(self, name: str, edges: Edges) -> str:
        names = self._as_long_as(edges.key, ndim=2) if edges.is_matrix else list(self._rows)
        return self._set(name, names, edges.key, "edges")

    def owner_of_column(self, key: str) -> str | None:
        names = [name for name in self._as_long_as(key) if self._rows[name] > 1]
        if not names or len(self._parts[key].shape) > 1:
            return None
        if _words(key) & {"pad", "padded", "padding"}:
            notify(f"{key!r} is read as a feature. If it is 1 for real rows, pass present={key!r}.")
        return self._set(WHOLE, names, key, "sets")

    def _is_marker(self, key: str) -> bool:
        words, names = _words(key), self._as_long_as(key, ndim=1)
        allowed = _MARKER_WORDS.union(_ROW_WORDS, *map(_words, names))
        return bool(names and words & _MARKER_WORDS) and words <= allowed

    def _as_long_as(self, key: str, ndim: int | None = None) -> list[str]:
        """With `ndim`, it must also be an array of so many axes, and not choices."""
        part = self._parts[key]
        is_array = isinstance(part, spaces.Box | spaces.MultiBinary)
        fits = ndim is None or (is_array and ndim == len(part.shape))
        return [name for name, rows in self._rows.items() if fits and rows == _length(part)]

    def _set(self, name: str, candidates: list[str], key: str, argument: str) -> str:
        if name in candidates:
            return name
        if not candidates:
            raise InputError(
                f"{argument}={key} needs a Box or MultiBinary as long as one of the sets."
            )
        shared = {each: len(_words(each) & _words(key)) for each in candidates}
        best = [each for each in candidates if shared[each] == max(shared.values())]
        if len(best) > 1:
            raise InputError(
                f"{key} may belong to {' or '.join(best)}. Say which in policy_kwargs, as "
                f"{argument}={{{best[0]}: ...}}."
            )
        return best[0]


def _take_edges(free: dict[str, Any], parts: dict[str, Any], edges: Any) -> dict[str, Edges]:
    """Moves their parts out of `free`. They are under their set's name, if that was given."""
    found = _by_set(edges or [key for key in free if _is_edges(key, parts)])
    graphs = {}
    for name, key in found.items():
        part = free.pop(key)
        if not (_is_links(part) or _is_square(part)):
            raise InputError(
                f"Edges are whole numbers of [edges, 2], or a square matrix, but {key!r} is {part}."
            )
        beside = [] if not _is_links(part) else _beside_links(key, free, len(found) == 1)
        marker = next((each for each in beside if _words(each) & _MARKER_WORDS), None)
        features = tuple(each for each in beside if each != marker)
        graphs[name] = Edges(key, not _is_links(part), features, marker)
    for graph in graphs.values():
        for key in graph.keys:
            free.pop(key, None)
    return graphs


def _beside_links(key: str, free: dict[str, Any], is_only_graph: bool) -> list[str]:
    """The other parts that have an entry for each edge."""
    owner = key.rpartition("/")[0]
    return [
        other
        for other in free
        if "edge" in _words(other) and (is_only_graph or other.rpartition("/")[0] == owner)
    ]


def _is_edges(key: str, parts: dict[str, Any]) -> bool:
    part, is_named = parts[key], bool(_words(key) & _EDGE_WORDS)
    if _is_links(part):
        return is_named and not (key.endswith("edges") and f"{key[:-1]}_links" in parts)
    others = (each for other, each in parts.items() if other != key and _is_table(each))
    is_between_rows = _is_square(part) and _length(part) in map(_length, others)
    return is_between_rows and (is_named or part.dtype.kind != "f") and "feature" not in _words(key)


def _is_links(part: Any) -> bool:
    return isinstance(part, spaces.Box) and part.dtype.kind == "i" and part.shape[1:] == (2,)


def _is_square(part: Any) -> bool:
    return _is_table(part) and part.shape[0] == part.shape[1]


def _is_table(part: Any) -> bool:
    return isinstance(part, spaces.Box | spaces.MultiBinary) and len(part.shape) == 2


def _length(part: Any) -> int:
    """A Discrete with an option for each row, such as the current city, is a one-hot column."""
    return int(part.n) if isinstance(part, spaces.Discrete) else (*(part.shape or ()), 1)[0]


def _form(part: Any) -> Any:
    return type(part), part.shape, spaces.flatdim(part)


def _resized(part: Any, axes: dict[int, str], lengths: dict[str, int]) -> Any:
    shape = list(before := part.shape or (_length(part),))
    for axis, name in axes.items():
        shape[axis] = lengths.get(name, shape[axis])
    if tuple(shape) == before:
        return part
    if isinstance(part, spaces.Discrete):
        return spaces.Discrete(shape[0])
    if isinstance(part, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(np.resize(part.nvec, shape))
    if isinstance(part, spaces.MultiBinary):
        return spaces.MultiBinary(shape)
    return spaces.Box(np.resize(part.low, shape), np.resize(part.high, shape), dtype=part.dtype)


def _by_set(given: Any) -> dict[str, Any]:
    """An argument's values by their sets' names. Where it names no set, a value is its own key."""
    if isinstance(given, Mapping):
        return dict(given)
    values = [] if given is None or given is False else _several(given)
    return {str(value): value for value in values}


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given]


def _words(key: str) -> set[str]:
    """In the singular, so that `job_mask` goes with `jobs`."""
    words = map(str.lower, re.findall(r"[A-Z]?[a-z]+|\d+", key))
    return {re.sub(r"ies$", "y", word).removesuffix("s") for word in words if word != "is"}
