"""Finds an env's masks: in an `action_masks()` method, in `info`, or in the observation."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np

from sb3x.errors import MaskError, notify
from sb3x.types import Masks, Observation
from sb3x.wrappers.dependent_masks import AnyMasks, DependentMasks, NextMask
from sb3x.wrappers.guard import ActionGuard
from sb3x.wrappers.listener import Listener
from sb3x.wrappers.mask_layout import MaskLayout, RawMask, mask_layout
from sb3x.wrappers.nesting import assemble, leaves
from sb3x.wrappers.stack import (
    MASK_METHOD,
    NEXT_MASK_METHOD,
    defines,
    env_name,
    is_bookkeeper,
    is_builtin,
    layers,
)

MASK_KEY = "action_mask"
FINAL_MASK_KEY = "terminal_action_mask"


class MaskSource:
    """The masks of one env. It also guards the actions on their way down to where they apply."""

    dependence: "Dependence | None" = None
    """If its choices depend on each other. `has_masks` and `read` are about flat masks alone."""
    _dependence_guard: ActionGuard | None = None

    def __init__(self, env: gym.Env) -> None:
        self._env = env
        owner = _method_owner(env, NEXT_MASK_METHOD)
        if isinstance(owner, MaskRelay):
            self.dependence = owner.mask_source.dependence
        elif owner is not None:
            self.dependence, self._dependence_guard = Dependence(owner), ActionGuard(env, owner)
        self._owner = owner = _method_owner(env, MASK_METHOD)
        self._relay = owner if isinstance(owner, MaskRelay) else None
        self._layout = mask_layout(env.action_space)
        self.is_known = owner is not None or self._layout is None
        """False until an info shows whether it carries masks."""
        # A relay guards what lies below it, and has either no mask to break or nothing above it.
        self._guard = None if owner is None or self._relay else ActionGuard(env, owner)
        self._info: InfoMask | None = None
        if not self.is_known and _observes_masks(_outermost_own(env)):
            self._follow(is_observed=True)

    def observe(self, info: Mapping[str, Any]) -> None:
        """Take the info of a reset, or of a step that did not end the episode."""
        has_mask = info.get(MASK_KEY) is not None
        if has_mask and not (self.is_known or self._info):
            self._follow(is_observed=False)
        self.is_known = True
        if self._guard and self._info:
            self._info.hear(({}, info))
        elif has_mask and self._owner is None and self._layout:
            raise only_sometimes(env_name(self._env))
        elif has_mask and self._relay and not self._relay.saw_masks:
            raise _above_the_decoder(f"info[{MASK_KEY!r}]", self._env)

    def observe_reset(self, observation: Observation, info: Mapping[str, Any]) -> None:
        """Catch up with a reset from before this was made, unless a later step has been heard."""
        if not self._info and info.get(MASK_KEY) is not None:
            self._follow(is_observed=False)
        if self._info and self._info.mask is None:
            self._info.hear((observation, info))

    def expect(self, action: Any) -> None:
        """Announce the action that the env is about to get."""
        if self._guard:
            self._guard.expect(action)
        if self._dependence_guard:
            self._dependence_guard.expect(action)

    def has_masks(self) -> bool:
        if self._relay:
            return self._relay.mask_source.has_masks()
        if not self.is_known:
            self.observe(self._env.reset()[1])
        return self._guard is not None

    def read(self) -> RawMask:
        """The current mask, in the env's own form."""
        if self._info is not None:
            return self._info.read()
        masks = getattr(self._owner, MASK_METHOD)
        return masks() if callable(masks) else masks

    def read_all(self, layout: MaskLayout, name: str) -> AnyMasks | None:
        """The current masks of every kind, checked, as a batch of one."""
        flat = layout.stack([self.read()], 1, name) if self.has_masks() else None
        if self.dependence is None:
            return flat
        return DependentMasks.of(self.dependence.layout, [self.dependence.method], name, flat)

    def read_final(self, info: Mapping[str, Any]) -> Masks | None:
        """The flat mask after a step that ended the episode, if the env gives a valid one."""
        if self._relay:
            return self._relay.mask_source.read_final(info)
        if self._guard is None:
            return None
        try:
            mask = info.get(MASK_KEY) if self._info and not self._info.is_observed else self.read()
        except Exception:  # The env need not expect the question once its episode is over.
            return None
        return usable_mask(self._layout, mask)

    def origin(self) -> str:
        """Where the masks come from, in words."""
        origins = [self._flat_origin()] if self.has_masks() else []
        if self.dependence:
            origins.append(f"{type(self.dependence.owner).__name__}.{NEXT_MASK_METHOD}()")
        return " and ".join(origins) or "none"

    def _flat_origin(self) -> str:
        if self._relay:
            return self._relay.mask_source._flat_origin()
        if self._info is None:
            return f"{type(self._owner).__name__}.{MASK_METHOD}()"
        return f"{'observation' if self._info.is_observed else 'info'}[{MASK_KEY!r}]"

    def _follow(self, is_observed: bool) -> None:
        self._info = InfoMask.on(_outermost_own(self._env), env_name(self._env), is_observed)
        # Any layer may have written an info, so all are guarded. A space shows who added a key.
        givers = (layer for layer in layers(self._env)[::-1] if _observes_masks(layer))
        self._guard = ActionGuard(self._env, next(givers) if is_observed else layers(self._env)[-1])


class Dependence:
    """The layer of an env that says how its choices depend on each other."""

    def __init__(self, owner: gym.Env) -> None:
        layout = mask_layout(owner.action_space)
        assert layout is not None
        self.owner, self.layout = owner, layout

    @property
    def method(self) -> NextMask:
        return getattr(self.owner, NEXT_MASK_METHOD)


class MaskRelay:
    """A wrapper whose `action_masks()` passes on those of the env below, which may have none."""

    mask_source: MaskSource
    saw_masks = False
    """Whether the env below has offered masks in any way, even ones of no use."""


class InfoMask:
    """Keeps the mask that came with the latest observation: in `info`, or else in that itself."""

    is_observed = False

    def __init__(self, owner: str, is_observed: bool) -> None:
        self._owner, self.is_observed = owner, is_observed
        self.mask: RawMask | None = None

    @classmethod
    def on(cls, env: gym.Env, owner: str, is_observed: bool) -> Self:
        """The env's own, which hears every step, as when an evaluation borrows the env."""
        if (follower := Listener.find(env, "reset", cls)) is None:
            follower = cls(owner, is_observed)
            for method in ("reset", "step"):
                Listener.install(env, method, follower.hear)
        return follower

    def hear(self, result: tuple[Any, ...]) -> None:
        """Take what `reset` or `step` returned."""
        observation, *_, info = result
        if (mask := info.get(MASK_KEY)) is not None or not self.is_observed:
            self.mask = mask
        elif MASK_KEY in observation:
            self.mask = _as_mask(observation[MASK_KEY])

    def read(self) -> RawMask:
        if self.mask is None:
            raise only_sometimes(self._owner)
        return self.mask


def methods_of(sources: Sequence[MaskSource]) -> list[NextMask]:
    """The `action_masks_after` of each env, which all must have."""
    methods = [source.dependence.method for source in sources if source.dependence]
    if len(methods) != len(sources):
        raise MaskError(f"Only some envs of a VecEnv have {NEXT_MASK_METHOD}().")
    return methods


def observes_masks(observation_space: Any, layout: MaskLayout | None) -> bool:
    """Whether the observations have a mask for those choices under `action_mask`."""
    if layout is None or MASK_KEY not in getattr(observation_space, "keys", tuple)():
        return False
    part = observation_space[MASK_KEY]
    zeros = (np.zeros(leaf.shape or (), bool) for _, leaf in leaves(part))
    try:
        layout.flatten(assemble(part, zeros), "")
    except MaskError:
        return False
    return True


def usable_mask(layout: MaskLayout | None, mask: RawMask | None) -> Masks | None:
    """A flat copy of a mask from an episode's end, where an env owes no valid one."""
    try:
        return None if layout is None or mask is None else layout.stack([mask], 1, "")[0]
    except MaskError:
        return None


def report_observed_mask(
    observation_space: gym.Space[Any], layout: MaskLayout | None, owner: str
) -> None:
    """For an env that gives no masks."""
    if isinstance(observation_space, gym.spaces.Dict) and MASK_KEY in observation_space.spaces:
        advice = layout.advice_on(observation_space[MASK_KEY].shape or ()) if layout else ""
        notify(
            f"{owner} has {MASK_KEY!r} in its observations, but not in a shape that fits its "
            f"actions, so it does not act as a mask.{advice}"
        )


def only_sometimes(owner: str) -> MaskError:
    return MaskError(
        f"{owner} gives info[{MASK_KEY!r}] with some observations only. Return it "
        "from reset() and from every step() that does not end the episode."
    )


def _method_owner(env: gym.Env, method: str) -> gym.Env | None:
    """The outermost layer that relays masks or has that method, and choices for it to be about."""
    stray = None
    for layer in layers(env):
        if isinstance(layer, MaskRelay) and not MaskLayout.of(layer.action_space):
            if stray is not None:
                raise _above_the_decoder(f"{type(stray).__name__}.{method}", env)
            # Masks below it hold whatever lies above, but are not about any new choices there.
            return None if mask_layout(env.action_space) else layer
        if isinstance(layer, MaskRelay) or defines(layer, method):
            if mask_layout(layer.action_space):
                return layer
            stray = layer
    return None


def _outermost_own(env: gym.Env) -> gym.Env:
    """The layer that the user holds, under what gymnasium, SB3 and sb3x put on by themselves."""
    while isinstance(env, gym.Wrapper) and (is_bookkeeper(env) or is_builtin(type(env))):
        env = env.env
    return env


def _observes_masks(env: gym.Env) -> bool:
    return observes_masks(env.observation_space, mask_layout(env.action_space))


def _as_mask(observed: Any) -> RawMask:
    """Above 0 is legal, which still holds once observations are normalised."""
    if isinstance(observed, Mapping):
        return {key: _as_mask(part) for key, part in observed.items()}
    return (
        tuple(map(_as_mask, observed)) if isinstance(observed, tuple) else np.greater(observed, 0)
    )


def _above_the_decoder(source: str, env: gym.Env) -> MaskError:
    return MaskError(
        f"The mask in {source} lies above the FlattenAction of {env_name(env)}, so it would not "
        "hold. Put FlattenAction on top of the wrapper that gives it."
    )
