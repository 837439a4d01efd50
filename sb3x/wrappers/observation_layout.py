"""Tuples, nested Dicts and text in observations, as the one-level Dict that SB3 reads."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.nesting import Keys, as_space, is_nested, leaves, part_name, pick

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
    """Translates observations of `space`, one or a batch, to `flat_space`."""

    def __init__(self, space: Any) -> None:
        self.space = as_space(space, _ROOT)
        found = leaves(self.space)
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
        flat = {}
        for name, (keys, own, readable) in self._parts.items():
            value = np.asarray(pick(observation, _ROOT, keys))
            if isinstance(own, spaces.Discrete | spaces.MultiDiscrete):
                value = value - own.start
            if own.shape != readable.shape:
                value = value.reshape(value.shape[: -len(own.shape)] + readable.shape)
            flat[name] = value.astype(readable.dtype, copy=False)[()]
        return flat if isinstance(self.flat_space, spaces.Dict) else flat[_ROOT]


class FlatObservations(gym.ObservationWrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.observation_layout = ObservationLayout(env.observation_space)
        self.observation_space = self.observation_layout.flat_space

    def observation(self, observation: Any) -> Any:
        return self.observation_layout(observation)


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
