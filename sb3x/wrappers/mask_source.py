"""Finds where one env's masks come from."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from sb3x.errors import MaskError
from sb3x.wrappers.guard import ActionGuard
from sb3x.wrappers.layout import MaskLayout
from sb3x.wrappers.stack import MASK_METHOD, defines, env_name, layers

MASK_KEY = "action_mask"


def mask_method_owner(env: gym.Env) -> gym.Env | None:
    """The outermost layer with discrete actions and `action_masks` of its own."""
    owners = (layer for layer in layers(env) if defines(layer, MASK_METHOD))
    return next((layer for layer in owners if MaskLayout.of(layer.action_space)), None)


class InfoMask:
    """Follows `info["action_mask"]`, which must come with every observation or with none."""

    def __init__(self, reset_info: Mapping[str, Any], owner: str) -> None:
        self._owner = owner
        self.mask = reset_info.get(MASK_KEY)

    def update(self, info: Mapping[str, Any]) -> None:
        mask = info.get(MASK_KEY)
        if (mask is None) != (self.mask is None):
            raise MaskError(
                f"{self._owner} gives info[{MASK_KEY!r}] with some observations only. Return it "
                "from reset() and from every step() that does not end the episode."
            )
        self.mask = mask


class MaskSource:
    """The masks of one env: from `action_masks()`, or else from `info`."""

    def __init__(self, env: gym.Env) -> None:
        self._env = env
        self._owner = mask_method_owner(env)
        self._awaits_info = self._owner is None and MaskLayout.of(env.action_space) is not None
        self._guard = None if self._owner is None else ActionGuard(env, self._owner)
        self._info: InfoMask | None = None

    def observe(self, info: Mapping[str, Any]) -> None:
        """Take the info of a reset, or of a step that did not end the episode."""
        if self._info is not None:
            self._info.update(info)
        elif self._awaits_info:
            self._awaits_info = False
            self._info = InfoMask(info, env_name(self._env))
            if self._info.mask is not None:
                self._guard = ActionGuard(self._env, self._env.unwrapped)

    def expect(self, action: Any) -> None:
        """Announce the action that the env is about to get."""
        if self._guard:
            self._guard.expect(action)

    def has_masks(self) -> bool:
        if self._awaits_info:
            # Only a reset shows whether `info` carries masks.
            self.observe(self._env.reset()[1])
        return self._guard is not None

    def read(self) -> Any:
        """The current mask, in the env's own form."""
        if self._info is not None:
            return self._info.mask
        masks = getattr(self._owner, MASK_METHOD)
        return masks() if callable(masks) else masks
