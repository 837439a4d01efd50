"""Checks of the arguments that envs and wrappers have in common."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from sb3x.errors import InputError, unknown


def is_int(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def positive_int(name: str, value: Any) -> int:
    if not is_int(value) or value < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def true_or_false(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def set_render_mode(env: gym.Env, mode: str | None) -> None:
    if mode not in (None, *env.metadata["render_modes"]):
        raise unknown("render_mode", mode, env.metadata["render_modes"])
    env.render_mode = mode


def refuse_options(owner: str, options: Mapping[str, Any] | None) -> None:
    if options:
        raise InputError(f"{owner}.reset takes no options, but got {options}.")
