"""gymnasium's `Sequence` and `Graph` as tables of a fixed size, with a marker of the real rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate

from sb3x.errors import InputError
from sb3x.wrappers.arguments import positive_int
from sb3x.wrappers.nesting import Keys, part_name

Limit = int | Mapping[str, int] | None
"""One for all parts, or one for each by its key."""


def needs_padding(space: Any) -> bool:
    return isinstance(space, spaces.Sequence | spaces.Graph)


class Padding:
    """Of one part of an observation. An item of any space becomes a row of floats."""

    def __init__(self, own: Any, keys: Keys, max_rows: Limit, max_edges: Limit) -> None:
        self._own, self._keys = own, keys
        is_graph = isinstance(own, spaces.Graph)
        self._n_rows = self._limit("max_rows", max_rows)
        items = ("nodes", own.node_space) if is_graph else ("rows", own.feature_space)
        parts = {items[0]: self._table_space(items[1], self._n_rows)}
        parts["present"] = spaces.MultiBinary(self._n_rows)
        if is_graph and own.edge_space is not None:
            self._n_edges = self._limit("max_edges", max_edges)
            parts["edge_links"] = spaces.Box(-1, self._n_rows - 1, (self._n_edges, 2), np.int64)
            parts["edges"] = self._table_space(own.edge_space, self._n_edges)
        self.space = spaces.Dict(list(parts.items()))

    def __call__(self, value: Any) -> dict[str, np.ndarray]:
        own = self._own
        if isinstance(own, spaces.Graph):
            key, item_space, items = "nodes", own.node_space, value.nodes
        else:
            key, item_space = "rows", own.feature_space
            items = list(iterate(own.stacked_feature_space, value)) if own.stack else value
        padded = {key: self._table(key, item_space, items, "max_rows")}
        padded["present"] = np.arange(self._n_rows) < len(items)
        if "edges" in self.space.spaces:
            edges = () if value.edges is None else value.edges
            padded["edges"] = self._table("edges", own.edge_space, edges, "max_edges")
            padded["edge_links"] = np.full((self._n_edges, 2), -1)
            if len(edges):
                padded["edge_links"][: len(edges)] = value.edge_links
        return padded

    def _table(self, key: str, item_space: Any, items: Any, limit: str) -> np.ndarray:
        table = np.zeros(self.space[key].shape or (), np.float32)
        if len(items) > len(table):
            raise InputError(
                f"{part_name('observation', self._keys)} has {len(items)} {key}, but {limit} is "
                f"{len(table)}. State a larger one, as sb3x.wrappers.PadObservation does."
            )
        if len(items):
            is_flat = isinstance(item_space, spaces.Box)
            rows: Any = items if is_flat else [spaces.flatten(item_space, x) for x in items]
            table[: len(items)] = np.reshape(rows, (len(items), -1))
        return table

    def _table_space(self, item_space: Any, n_rows: int) -> spaces.Space[Any]:
        if not item_space.is_np_flattenable:
            name = part_name("observation", self._keys)
            raise InputError(f"The items of {name} need a fixed size, unlike {item_space}.")
        row: Any = spaces.flatten_space(item_space)
        bounds = row.low.astype(np.float32).clip(max=0), row.high.astype(np.float32).clip(min=0)
        low, high = (np.tile(bound, (n_rows, 1)) for bound in bounds)
        return spaces.Box(low, high, dtype=np.float32)

    def _limit(self, name: str, limit: Limit) -> int:
        if isinstance(limit, Mapping):
            limit = limit.get("/".join(map(str, self._keys)))
        if limit is None:
            raise InputError(
                f"SB3's policies cannot read {part_name('observation', self._keys)}, which is "
                f"{self._own}, until it has a fixed size. Give the env the attribute {name}, or "
                f"wrap it in sb3x.wrappers.PadObservation(env, {name}=...), and use SetPolicy."
            )
        return positive_int(name, limit)
