"""Refuses wrappers that change actions between the agent and the env that gives the mask."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from sb3x.errors import MaskError
from sb3x.wrappers.stack import changes_actions, env_name, is_bookkeeper, layers
from sb3x.wrappers.zero_based import ZeroBasedAction


def changed_actions_error(wrappers: Sequence[object], owner: str) -> MaskError:
    names = " or ".join(type(wrapper).__name__ for wrapper in wrappers)
    return MaskError(
        f"{names} changes actions above the action mask of {owner}, so the mask would not hold. "
        "Give that wrapper an action_masks() method that translates the mask."
    )


class ActionTap:
    """Stands in for a step method, and raises if it is not handed the expected action.

    This catches a wrapper that changes actions in its own `step`, which its type does not show.
    """

    def __init__(self, step: Callable[[Any], Any], refusal: str) -> None:
        self._step = step
        self._refusal = refusal
        self.expected: np.ndarray | None = None

    @classmethod
    def install(cls, target: Any, method: str, refusal: MaskError) -> "ActionTap":
        step = getattr(target, method)
        tap = step if isinstance(step, ActionTap) else cls(step, str(refusal))
        setattr(target, method, tap)
        return tap

    def __call__(self, action: Any) -> Any:
        expected, self.expected = self.expected, None
        if expected is not None and not np.array_equal(expected.ravel(), _numbers(action)):
            raise MaskError(self._refusal)
        return self._step(action)


class ActionGuard:
    """Holds the wrappers of `env` to passing actions unchanged down to `mask_owner`."""

    def __init__(self, env: gym.Env, mask_owner: gym.Env) -> None:
        stack = layers(env)
        above = stack[: stack.index(mask_owner)]
        self._shifts = [layer for layer in above if isinstance(layer, ZeroBasedAction)]
        suspects = [
            layer for layer in above if not is_bookkeeper(layer) and layer not in self._shifts
        ]
        refuse_declared_changes(suspects, env_name(env))
        self._tap = None
        if suspects:
            refusal = changed_actions_error(suspects, env_name(env))
            self._tap = ActionTap.install(mask_owner, "step", refusal)

    def expect(self, action: Any) -> None:
        """Announce the action that the outermost wrapper is about to get."""
        if self._tap:
            for shift in self._shifts:
                action = shift.action(action)
            self._tap.expected = _numbers(action).copy()


def _numbers(action: Any) -> np.ndarray:
    if isinstance(action, dict):  # In any order of keys, since a wrapper may rebuild it.
        action = [action[key] for key in sorted(action, key=str)]
    if isinstance(action, tuple | list) and action:
        return np.concatenate([_numbers(part) for part in action])
    return np.ravel(action)


def refuse_declared_changes(wrappers: Sequence[gym.Env], owner: str) -> None:
    for wrapper in wrappers:
        if changes_actions(wrapper):
            raise changed_actions_error([wrapper], owner)
