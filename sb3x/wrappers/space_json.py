"""An env's own spaces as JSON, so that a model opens where the env cannot be imported."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces


def same_structure(first: Space[Any], second: Space[Any]) -> bool:
    """Unlike `==`, it minds the order of a Dict's keys, and not what a text may hold."""
    return space_to_json(first) == space_to_json(second)


def space_to_json(space: Any) -> dict[str, Any]:
    arrays: dict[str, Any]
    match space:
        case spaces.Dict():
            return {"type": "Dict", "parts": [[key, space_to_json(p)] for key, p in space.items()]}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [space_to_json(part) for part in space]}
        case spaces.Sequence():
            items = space_to_json(space.feature_space)
            return {"type": "Sequence", "items": items, "stack": space.stack}
        case spaces.Graph():
            edges = None if space.edge_space is None else space_to_json(space.edge_space)
            return {"type": "Graph", "nodes": space_to_json(space.node_space), "edges": edges}
        case spaces.Box():
            kind, arrays = "Box", {"low": space.low, "high": space.high}
        case spaces.Discrete():
            kind, arrays = "Discrete", {"n": space.n, "start": space.start}
        case spaces.MultiDiscrete():
            kind, arrays = "MultiDiscrete", {"nvec": space.nvec, "start": space.start}
        case spaces.MultiBinary():
            kind, arrays = "MultiBinary", {"n": space.n}
        case _:  # A layout lets no other kind through.
            return {"type": "Text"}
    values = {name: np.asarray(array).tolist() for name, array in arrays.items()}
    return {"type": kind, "dtype": space.dtype.name, **values}


def space_from_json(stored: dict[str, Any]) -> Space[Any]:
    dtype = stored.get("dtype", "")
    match stored["type"]:
        case "Dict":
            return spaces.Dict([(key, space_from_json(part)) for key, part in stored["parts"]])
        case "Tuple":
            return spaces.Tuple(map(space_from_json, stored["parts"]))
        case "Sequence":
            return spaces.Sequence(space_from_json(stored["items"]), stack=stored["stack"])
        case "Graph":
            parts: Any = [stored[k] and space_from_json(stored[k]) for k in ("nodes", "edges")]
            return spaces.Graph(*parts)
        case "Box":
            low, high = np.array(stored["low"], dtype), np.array(stored["high"], dtype)
            return spaces.Box(low, high, dtype=dtype)
        case "Discrete":
            # Older versions of gymnasium have only the default dtype, and no argument for it.
            options = {} if dtype == "int64" else {"dtype": dtype}
            return spaces.Discrete(stored["n"], start=stored["start"], **options)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(stored["nvec"], dtype, start=stored["start"])
        case "MultiBinary":
            return spaces.MultiBinary(stored["n"])
        case _:
            return spaces.Text(1)
