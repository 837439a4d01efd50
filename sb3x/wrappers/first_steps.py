"""The cheap tests of `sb3x check`, made on an env's first steps in a run."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from sb3x.errors import EnvFault, notify
from sb3x.wrappers.listener import Listener
from sb3x.wrappers.nesting import as_space, leaves, part_name, pick
from sb3x.wrappers.stack import env_name

_STEPS = 100
_NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class FirstSteps:
    """What would end in a traceback is an error. What would train all the same gets a notice."""

    def __init__(self, env: gym.Env) -> None:
        self._name, self._left = env_name(env), _STEPS
        parts = leaves(as_space(env.observation_space, "observation"))
        self._parts = [(keys, space) for keys, space in parts if isinstance(space, _NUMERIC)]
        self._noted: set[str] = set()
        Listener.install(env, "reset", self._hear_reset)
        Listener.install(env, "step", self._hear_step)

    def _hear_reset(self, result: Any) -> None:
        if self._left:
            if not (isinstance(result, tuple) and len(result) == 2):
                raise self._fault("reset() must return (observation, info)")
            self._inspect(result[0])

    def _hear_step(self, result: Any) -> None:
        if not self._left:
            return
        self._left -= 1
        if not (isinstance(result, tuple | list) and len(result) == 5):
            raise self._fault(
                "step() must return (observation, reward, terminated, truncated, info)"
            )
        observation, reward, *flags, _ = result
        if np.ndim(reward) or not hasattr(reward, "__float__"):
            raise self._fault(f"the reward is {reward!r}, and must be one number")
        if any(np.size(flag) != 1 for flag in flags):
            raise self._fault(f"terminated and truncated are {flags}, and must each be one bool")
        self._inspect(observation)

    def _inspect(self, observation: Any) -> None:
        for keys, space in self._parts:
            name, value = part_name("observation", keys), pick(observation, "observation", keys)
            values = np.asarray(value)
            found = f"{name} is not in {space}: {sketch(value)}"
            if values.dtype.kind not in "biuf" or not _fits(values.shape, space.shape or ()):
                raise self._fault(found)
            if not np.isfinite(values).all():
                continue  # Training names those, at any step.
            low, high = _bounds(space)
            if np.any(values < low) or np.any(values > high):
                if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
                    raise self._fault(found)
                self._note(f"range of {name}", f"{found}.")
            if space.dtype.kind != "f" and values.dtype.kind == "f" and np.any(values % 1):
                self._note(f"type of {name}", f"{found}. Its fractions are cut off.")

    def _note(self, kind: str, message: str) -> None:
        if kind not in self._noted:
            self._noted.add(kind)
            notify(f"In {self._name}, {message}")

    def _fault(self, cause: str) -> EnvFault:
        return EnvFault(f"In {self._name}, {cause}. `sb3x check` looks for other faults.")


def sketch(value: Any) -> str:
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or not array.size:
        return f"it is {value!r}"
    return f"it is {array.dtype} of shape {array.shape}, from {array.min():g} to {array.max():g}"


def _fits(shape: tuple[int, ...], wanted: tuple[int, ...]) -> bool:
    """Whether a VecEnv's buffer takes it, and keeps each value once."""
    return np.trim_zeros([size - 1 for size in shape], "f") == np.trim_zeros(
        [size - 1 for size in wanted], "f"
    )


def _bounds(space: Any) -> tuple[Any, Any]:
    if isinstance(space, spaces.Box):
        slack = 1e-6 if space.dtype.kind == "f" else 0  # For a float64 at a float32's bound.
        low, high = space.low.astype(float), space.high.astype(float)
        return (low - slack * np.abs(low), high + slack * np.abs(high)) if slack else (low, high)
    if isinstance(space, spaces.MultiBinary):
        return 0, 1
    return space.start, space.start + getattr(space, "nvec", getattr(space, "n", None)) - 1
