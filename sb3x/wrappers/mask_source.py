"""Finds where one env's masks come from."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from sb3x.errors import MaskError, notify
from sb3x.wrappers.guard import ActionGuard
from sb3x.wrappers.layout import MaskLayout
from sb3x.wrappers.nested_masks import mask_layout
from sb3x.wrappers.stack import MASK_METHOD, defines, env_name, layers

MASK_KEY = "action_mask"
FINAL_MASK_KEY = "terminal_action_mask"


class MaskRelay:
    """A wrapper whose `action_masks()` passes on those of the env below, which may have none."""

    mask_source: "MaskSource"
    saw_masks = False
    """Whether the env below has offered masks in any way, even ones of no use."""


def mask_method_owner(env: gym.Env) -> gym.Env | None:
    """The outermost layer with `action_masks` of its own, and choices for them to be about."""
    stray = None
    for layer in layers(env):
        if isinstance(layer, MaskRelay) and not MaskLayout.of(layer.action_space):
            if stray is not None:
                raise _above_the_decoder(f"{type(stray).__name__}.{MASK_METHOD}", env)
            # Masks below it hold whatever lies above, but are not about any new choices there.
            return None if mask_layout(env.action_space) else layer
        if defines(layer, MASK_METHOD):
            if mask_layout(layer.action_space):
                return layer
            stray = layer
    return None


def report_observed_mask(observation_space: Any, owner: str) -> None:
    """For an env that gives no masks."""
    if isinstance(observation_space, gym.spaces.Dict) and MASK_KEY in observation_space.spaces:
        notify(
            f"{owner} has {MASK_KEY!r} in its observations, where it does not act as a "
            "mask. Return it from action_masks() or in info as well."
        )


def usable_mask(layout: MaskLayout | None, mask: Any) -> np.ndarray | None:
    """A flat copy of a mask from an episode's end, where an env owes no valid one."""
    try:
        return None if layout is None or mask is None else layout.stack([mask], 1, "")[0]
    except MaskError:
        return None


def _above_the_decoder(source: str, env: gym.Env) -> MaskError:
    return MaskError(
        f"The mask in {source} lies above the FlattenAction of {env_name(env)}, so it would not "
        "hold. Put FlattenAction on top of the wrapper that gives it."
    )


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
        self._owner = owner = mask_method_owner(env)
        self._relay = owner if isinstance(owner, MaskRelay) else None
        self._layout = mask_layout(env.action_space)
        self.is_known = owner is not None or self._layout is None
        """False until an info shows whether it carries masks."""
        # A relay guards what lies below it, and has either no mask to break or nothing above it.
        self._guard = None if owner is None or self._relay else ActionGuard(env, owner)
        self._info: InfoMask | None = None

    def observe(self, info: Mapping[str, Any]) -> None:
        """Take the info of a reset, or of a step that did not end the episode."""
        if self._info is not None:
            self._info.update(info)
        elif not self.is_known:
            self.is_known = True
            self._info = InfoMask(info, env_name(self._env))
            if self._info.mask is not None:
                self._guard = ActionGuard(self._env, self._env.unwrapped)
        elif self._relay and info.get(MASK_KEY) is not None and not self._relay.saw_masks:
            raise _above_the_decoder(f"info[{MASK_KEY!r}]", self._env)

    def expect(self, action: Any) -> None:
        """Announce the action that the env is about to get."""
        if self._guard:
            self._guard.expect(action)

    def has_masks(self) -> bool:
        if self._relay:
            return self._relay.mask_source.has_masks()
        if not self.is_known:
            self.observe(self._env.reset()[1])
        return self._guard is not None

    def read(self) -> Any:
        """The current mask, in the env's own form."""
        if self._info is not None:
            return self._info.mask
        masks = getattr(self._owner, MASK_METHOD)
        return masks() if callable(masks) else masks

    def read_final(self, info: Mapping[str, Any]) -> np.ndarray | None:
        """The flat mask after a step that ended the episode, if the env gives a valid one."""
        if self._relay:
            return self._relay.mask_source.read_final(info)
        if self._guard is None:
            return None
        try:
            mask = self.read() if self._info is None else info.get(MASK_KEY)
        except Exception:  # The env need not expect the question once its episode is over.
            return None
        return usable_mask(self._layout, mask)

    def origin(self) -> str:
        """Where the masks come from, in words. Ask only if there are masks."""
        if self._relay:
            return self._relay.mask_source.origin()
        method = f"{type(self._owner).__name__}.{MASK_METHOD}()"
        return method if self._info is None else f"info[{MASK_KEY!r}]"
