"""Gives an env an `action_masks()` method, from a function."""

import pkgutil
from collections.abc import Callable
from functools import update_wrapper
from operator import methodcaller
from typing import Any, SupportsFloat

import gymnasium as gym

from sb3x.errors import CARELESS_STEPS, USE_MASKS, MaskError, notify
from sb3x.types import Masks
from sb3x.wrappers.guard import refuse_declared_changes
from sb3x.wrappers.mask_layout import RawMask, mask_layout
from sb3x.wrappers.stack import changes_actions, defines, env_name, is_bookkeeper, layers

MaskFunction = Callable[[Any], RawMask]


class ActionMasker(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """sb3-contrib's `ActionMasker`, but it finds the right env under other wrappers.

    :param env: an env or a VecEnv with discrete actions.
    :param action_mask_fn: a method of the env or of one of its wrappers (`MyEnv.legal_moves`),
        that method's name, or a function of the env. It may return a flat or a nested mask.
        Around a VecEnv, it is a function of that, which gives a mask for each env.
    """

    def __init__(self, env: gym.Env, action_mask_fn: str | MaskFunction) -> None:
        gym.utils.RecordConstructorArgs.__init__(
            self, action_mask_fn=action_mask_fn, _disable_deepcopy=True
        )
        super().__init__(env)
        self._name = env_name(env)
        layout = mask_layout(env.action_space)
        if layout is None:
            raise MaskError(f"{self._name} has actions that cannot be masked: {env.action_space}.")
        self._layout = layout
        self._read_mask = BoundMaskFunction(env, action_mask_fn)
        self._was_read = False
        self._steps = 0

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if hasattr(type(args[0] if args else kwargs.get("env")), "step_wait"):
            # By name, since a VecEnv brings torch, which this package does without.
            return pkgutil.resolve_name("sb3x.vec.masks:VecActionMasker")(*args, **kwargs)
        return super().__new__(cls)

    update_wrapper(__new__, __init__, assigned=())  # `help` shows the arguments of `__new__`.

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        self._steps += 1
        if self._steps == CARELESS_STEPS and not self._was_read:
            notify(
                f"Nothing reads the action masks of {self._name}, so they do not hold. {USE_MASKS}"
            )
        return self.env.step(action)

    def action_masks(self) -> Masks:
        """The flat boolean mask: True where an action is legal."""
        self._was_read = True
        return self._layout.flatten(self._read_mask(), self._name)


class BoundMaskFunction:
    """A mask function, tied to the layer of a wrapper stack that it was written for."""

    def __init__(self, env: gym.Env, function: str | MaskFunction) -> None:
        stack = layers(env)
        owner = next((layer for layer in stack if _is_method_of(layer, function)), None)
        if owner is not None:
            refuse_declared_changes(stack[: stack.index(owner)], env_name(env))
            self._candidates = [owner]
            function = methodcaller(function) if isinstance(function, str) else function
        elif callable(function):
            # A mask from below a wrapper that changes actions would be for other actions.
            depth = next((i for i, layer in enumerate(stack) if changes_actions(layer)), len(stack))
            self._candidates = sorted(stack[: depth + 1], key=is_bookkeeper)
        else:
            raise MaskError(f"{env_name(env)} has no method {function!r} to give action masks.")
        self._function = function

    def __call__(self, _wrapped_env: gym.Env | None = None) -> RawMask:
        """Call the function on the first layer that has the attributes that it asks for."""
        errors = []
        for layer in self._candidates:
            try:
                mask = self._function(layer)
            except AttributeError as error:
                errors.append(error)
            else:
                self._candidates = [layer]
                return mask
        raise errors[0]


def _is_method_of(layer: gym.Env, function: str | MaskFunction) -> bool:
    if isinstance(function, str):
        return defines(layer, function) and callable(getattr(layer, function))
    return any(member is function for cls in type(layer).__mro__ for member in vars(cls).values())
