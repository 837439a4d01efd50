"""Questions about a stack of gymnasium wrappers."""

import inspect
from typing import Any

import gymnasium as gym

MASK_METHOD = "action_masks"
NEXT_MASK_METHOD = "action_masks_after"
PARTS_KEY = "reward_parts"
"""In a step's `info`: what each part of the action earned, of the reward."""

# What gym.make and make_vec_env add by themselves. Matched by name, since Monitor needs torch.
_BOOKKEEPERS = {
    "gymnasium.wrappers.common.OrderEnforcing",
    "gymnasium.wrappers.common.PassiveEnvChecker",
    "gymnasium.wrappers.common.TimeLimit",
    "stable_baselines3.common.monitor.Monitor",
}


def layers(env: gym.Env) -> list[gym.Env]:
    """The env and all that it wraps, outermost first."""
    found = [env]
    while isinstance(env, gym.Wrapper):
        env = env.env
        found.append(env)
    return found


def env_name(env: gym.Env) -> str:
    base = env.unwrapped
    name = type(base).__name__
    spec = getattr(base, "spec", None)  # A PettingZoo env has none.
    return f"{spec.id} ({name})" if spec else name


def defines(layer: Any, name: str) -> bool:
    """Whether `layer` has the attribute itself, and does not just forward it."""
    return inspect.getattr_static(layer, name, None) is not None


def has_flag(env: Any, flag: str) -> bool:
    """Whether the innermost env of an env or a VecEnv sets `flag` in its metadata.

    `has_engine`: a step waits for another process, so threads pay.
    `keeps_score`: its `score` is the return to report, whatever is done to the rewards.
    """
    return bool((getattr(env.unwrapped, "metadata", None) or {}).get(flag))


def is_builtin(kind: type) -> bool:
    return kind.__module__.startswith("sb3x.")


def is_bookkeeper(layer: gym.Env) -> bool:
    return f"{type(layer).__module__}.{type(layer).__name__}" in _BOOKKEEPERS


def changes_actions(layer: gym.Env) -> bool:
    """Whether `layer` declares that its actions differ from those of the env that it wraps."""
    if not isinstance(layer, gym.Wrapper):
        return False
    return isinstance(layer, gym.ActionWrapper) or layer.action_space != layer.env.action_space
