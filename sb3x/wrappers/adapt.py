"""Decides which wrappers an env needs before SB3 can train on it."""

from typing import Any

import gymnasium as gym
from gymnasium import spaces

from sb3x.wrappers.flatten_action import FlattenAction, FlattenChoices
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.nesting import is_nested, leaves
from sb3x.wrappers.observation_layout import FlatObservations, sb3_reads


def flatten_spaces(env: gym.Env, keep_box: bool = False) -> gym.Env:
    """The env itself if SB3 takes its spaces, or else under the wrappers that see to that."""
    if not sb3_reads(env.observation_space):
        env = FlatObservations(env)
    is_kept = keep_box and isinstance(env.action_space, spaces.Box)
    if not is_kept and (wrapper_class := _action_wrapper(env.action_space)):
        env = flat = wrapper_class(env)
        flat.is_automatic = True
    return env


def _action_wrapper(space: Any) -> type[FlattenAction] | type[FlattenChoices] | None:
    if isinstance(space, spaces.Box):
        return None if space.low.dtype.kind == "f" else FlattenAction  # SB3 would feed it floats.
    if isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
        return None if len(space.shape) == 1 else FlattenChoices
    if not is_nested(space):
        return None
    choices = [MaskLayout.of(leaf) for _, leaf in leaves(space)]
    return FlattenChoices if choices and all(choices) else FlattenAction
