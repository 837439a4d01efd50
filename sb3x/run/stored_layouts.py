"""An env's own spaces as JSON, so that a model opens where the env cannot be imported."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers.action_layout import BoxLayout, ChoiceLayout
from sb3x.wrappers.observation_layout import ObservationLayout


def adaptation_to_json(adaptation: Adaptation) -> dict[str, Any]:
    start, actions = adaptation.action_start, adaptation.actions
    return {
        "action_start": None if start is None else start.tolist(),
        "actions": actions and _to_json(actions.space),
        "actions_as_box": isinstance(actions, BoxLayout),
        "observations": adaptation.observations and _to_json(adaptation.observations.space),
    }


def adaptation_from_json(stored: dict[str, Any]) -> Adaptation:
    """Format 1 has only `action_start`."""
    actions, observations = stored.get("actions"), stored.get("observations")
    layout_class = BoxLayout if stored.get("actions_as_box") else ChoiceLayout
    return Adaptation(
        actions and layout_class(_from_json(actions)),
        observations and ObservationLayout(_from_json(observations)),
        None if stored["action_start"] is None else np.array(stored["action_start"]),
    )


def same_structure(first: Space[Any], second: Space[Any]) -> bool:
    """Unlike `==`, it minds the order of a Dict's keys, and not what a text may hold."""
    return _to_json(first) == _to_json(second)


def _to_json(space: Any) -> dict[str, Any]:
    arrays: dict[str, Any]
    match space:
        case spaces.Dict():
            return {"type": "Dict", "parts": [[key, _to_json(p)] for key, p in space.items()]}
        case spaces.Tuple():
            return {"type": "Tuple", "parts": [_to_json(part) for part in space]}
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


def _from_json(stored: dict[str, Any]) -> Space[Any]:
    dtype = stored.get("dtype", "")
    match stored["type"]:
        case "Dict":
            return spaces.Dict([(key, _from_json(part)) for key, part in stored["parts"]])
        case "Tuple":
            return spaces.Tuple(map(_from_json, stored["parts"]))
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
