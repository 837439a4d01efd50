"""Tuples, nested Dicts, sets and text in observations, as the one-level Dict that SB3 reads."""

import json
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.nesting import Keys, as_space, assemble, is_nested, leaves, part_name, pick
from sb3x.wrappers.padding import Limit, Padding, needs_padding

_ROOT = "observation"
_SMALLEST_PICTURE = 36  # The pixels a side that SB3's CNN needs.


def is_text(space: Any) -> bool:
    # By dtype, to take in spaces such as MiniGrid's missions.
    return space.dtype is not None and space.dtype.kind in "US"


def sb3_reads(space: Any) -> bool:
    """Whether SB3's policies take observations of this space as they are."""
    if isinstance(space, spaces.Dict):
        return all(
            not is_nested(part) and sb3_reads(part) and key == _flat_key((key,))
            for key, part in space.items()
        )
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return not np.any(space.start) and len(space.shape or ()) <= 1
    return isinstance(space, spaces.Box | spaces.MultiBinary)


class ObservationLayout:
    """Translates observations of `space` to `flat_space`: one, or a batch if none is padded."""

    paddings: Mapping[Keys, Padding] = {}
    limits: Mapping[str, Limit] = {}

    def __init__(self, space: Any, **limits: Limit) -> None:
        """`limits` are `max_rows` and `max_edges`."""
        self.space = as_space(space, _ROOT)
        sizes = limits.get("max_rows"), limits.get("max_edges")
        own = leaves(self.space)
        paddings = {keys: Padding(leaf, keys, *sizes) for keys, leaf in own if needs_padding(leaf)}
        self.paddings = paddings
        # As plain numbers, since a model's zip holds them as JSON.
        self.limits = json.loads(json.dumps(limits, default=int)) if paddings else {}
        padded = (paddings[keys].space if keys in paddings else leaf for keys, leaf in own)
        found = leaves(space := assemble(self.space, padded))
        self.dropped = [part_name(_ROOT, keys) for keys, leaf in found if is_text(leaf)]
        self._parts: dict[str, tuple[Keys, Any, Any]] = {}
        for keys, leaf in found:
            if not is_text(leaf):
                name = _flat_key(keys)
                while name in self._parts:
                    name += "_"
                self._parts[name] = keys, leaf, _readable(leaf, part_name(_ROOT, keys))
        if not self._parts:
            raise InputError(f"The observations have no numbers for a policy to read: {space}.")
        flat = [(name, part) for name, (_, _, part) in self._parts.items()]
        self.flat_space: gym.Space[Any] = spaces.Dict(flat) if is_nested(space) else flat[0][1]

    def __call__(self, observation: Any) -> Any:
        if self.paddings:
            if isinstance(observation, dict) and observation.keys() == self._parts.keys():
                return observation  # `PadObservation` gave it, perhaps with other numbers of rows.
            observation = self._padded(observation)
        flat = {}
        for name, (keys, own, readable) in self._parts.items():
            value = np.asarray(pick(observation, _ROOT, keys))
            if isinstance(own, spaces.Discrete | spaces.MultiDiscrete):
                value = value - own.start
            if own.shape != readable.shape:
                value = value.reshape(value.shape[: -len(own.shape)] + readable.shape)
            flat[name] = value.astype(readable.dtype, copy=False)[()]
        return flat if isinstance(self.flat_space, spaces.Dict) else flat[_ROOT]

    def _padded(self, observation: Any) -> Any:
        values = ((keys, pick(observation, _ROOT, keys)) for keys, _ in leaves(self.space))
        padded = (self.paddings[k](value) if k in self.paddings else value for k, value in values)
        return assemble(self.space, padded)


class PadObservation(gym.ObservationWrapper):
    """Turns each `Sequence` and `Graph` of an observation into the tables that `SetPolicy` reads.

    An env of your own needs no wrapper, if it has these two as attributes.

    :param env: the env to wrap.
    :param max_rows: the most items or nodes that a part can have: a number, or one for each key.
    :param max_edges: the most edges that a graph can have, in the same form.
    """

    def __init__(self, env: gym.Env, max_rows: Limit, max_edges: Limit = None) -> None:
        super().__init__(env)
        space = env.observation_space
        self.observation_layout = ObservationLayout(space, max_rows=max_rows, max_edges=max_edges)
        self.observation_space = self.observation_layout.flat_space

    def observation(self, observation: Any) -> Any:
        return self.observation_layout(observation)


class FlatObservations(PadObservation):
    """The one that sb3x adds by itself."""

    own_observation: Any = None
    """The latest, as the env gave it, for a user's rule."""

    def __init__(self, env: gym.Env) -> None:
        stated = filter(env.has_wrapper_attr, ("max_rows", "max_edges"))
        super().__init__(env, **{"max_rows": None} | {n: env.get_wrapper_attr(n) for n in stated})

    def observation(self, observation: Any) -> Any:
        self.own_observation = observation
        return super().observation(observation)


def _flat_key(keys: Keys) -> str:
    # A key becomes the name of a torch module, which can hold no dot.
    return "/".join(map(str, keys)).replace(".", "_") or _ROOT


def _readable(space: Any, name: str) -> gym.Space[Any]:
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec.ravel())
    if isinstance(space, spaces.MultiBinary):
        return spaces.MultiBinary(space.n)
    if not isinstance(space, spaces.Box):
        raise InputError(
            f"SB3's policies cannot read {name}, which is {space}. Give it a fixed size, as a Box, "
            "Discrete, MultiDiscrete or MultiBinary."
        )
    # SB3 would take a small board of bytes for a picture, and its CNN would fail on it.
    is_bytes = space.dtype == np.uint8 and len(space.shape) == 3
    if is_bytes and sorted(space.shape)[1] < _SMALLEST_PICTURE:
        return spaces.Box(space.low.ravel(), space.high.ravel(), dtype=np.float32)
    return spaces.Box(space.low, space.high, dtype=space.low.dtype.type)
