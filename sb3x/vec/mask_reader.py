"""Reads the masks of any VecEnv: sb3x's, SB3's or the user's own, under any VecEnv wrappers."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from sb3_contrib.common.wrappers import ActionMasker as ContribActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from sb3x.errors import MaskError
from sb3x.vec.adaptation import action_layout_of
from sb3x.vec.base import MaskedVecEnv
from sb3x.vec.foreign import follow_masks, innermost
from sb3x.wrappers.action_masker import ActionMasker
from sb3x.wrappers.guard import ActionGuard, ActionTap, changed_actions_error
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.mask_source import (
    FINAL_MASK_KEY,
    MASK_KEY,
    InfoMask,
    mask_giver,
    mask_method_owner,
    observes_masks,
    only_sometimes,
    report_observed_mask,
    usable_mask,
)
from sb3x.wrappers.stack import MASK_METHOD, defines, env_name


class MaskReader:
    """Make one right after a reset. Call `expect` before each step, and `observe` after it."""

    def __init__(self, venv: VecEnv, observations: Any = None, through_box: bool = False) -> None:
        """`observations` are the reset's. `through_box` also reads masks inside a flattened Box."""
        self.venv = venv
        wrappers, owner = _down_to_mask_owner(venv)
        self.name = _name(owner)
        self._owner = owner
        self._layout = MaskLayout.of(venv.action_space)
        self._infos: list[InfoMask] = []
        self._guards: list[ActionGuard] = []
        self._tap: ActionTap | None = None
        self._fetch = self._find_masks(observations) if self._layout else None
        if self._fetch:
            self._guard_vec_wrappers(wrappers)
            if not defines(owner, MASK_METHOD):
                self._guard_env_wrappers()
        elif self._layout:
            report_observed_mask(venv.observation_space, self.name)
        elif through_box and (flat := action_layout_of(venv)):
            self._layout = flat.masks  # The decoder applies them, so there is nothing to guard.
            if venv.env_method("has_action_masks", indices=0)[0]:
                self._fetch = self._find_masks(observations)

    @property
    def has_masks(self) -> bool:
        return self._fetch is not None

    def read(self) -> np.ndarray | None:
        """Checked booleans of shape `[n_envs, options]`, or None if there are no masks."""
        if self._fetch is None or self._layout is None:
            return None
        if isinstance(self._owner, MaskedVecEnv):
            return self._fetch()
        return self._layout.stack(self._fetch(), self.venv.num_envs, self.name).copy()

    def final_mask(self, info: dict[str, Any]) -> np.ndarray | None:
        """The flat mask of a timed-out episode's last observation, or None if it is unknown."""
        if isinstance(self._owner, MaskedVecEnv):
            return usable_mask(self._layout, info.get(FINAL_MASK_KEY))
        if not self._infos:
            return None
        last = InfoMask(self.name, self._infos[0].is_observed)
        last.hear((info.get("terminal_observation", {}), info))
        return usable_mask(self._layout, last.mask)

    def expect(self, actions: np.ndarray) -> None:
        if self._tap:
            self._tap.expected = np.array(actions)
        for index, guard in enumerate(self._guards):
            guard.expect(actions[index])

    def observe(self, infos: Sequence[dict[str, Any]]) -> None:
        """Take a step's infos, in case masks begin in them that the reset did not have."""
        is_unwatched = self._layout and not (self._fetch or isinstance(self._owner, MaskedVecEnv))
        if is_unwatched and any(info.get(MASK_KEY) is not None for info in infos):
            raise only_sometimes(self.name)

    def _find_masks(self, observations: Any) -> Callable[[], Any] | None:
        owner: Any = self._owner
        if isinstance(owner, MaskedVecEnv):
            return owner.action_masks if owner.has_attr(MASK_METHOD) else None
        if defines(owner, MASK_METHOD):
            # A wrapper may just pass on the None of a VecEnv without masks.
            return None if owner.action_masks() is None else owner.action_masks
        if _envs_have_mask_method(owner):
            return lambda: owner.env_method(MASK_METHOD)
        is_observed = observes_masks(owner.observation_space, self._layout)
        self._infos = follow_masks(owner, self.name, observations, is_observed)
        return (lambda: [follower.mask for follower in self._infos]) if self._infos else None

    def _guard_vec_wrappers(self, wrappers: list[VecEnvWrapper]) -> None:
        for wrapper in wrappers:
            if wrapper.action_space != wrapper.venv.action_space:
                raise changed_actions_error([wrapper], self.name)
        suspects = [w for w in wrappers if not type(w).__module__.startswith("stable_baselines3.")]
        if suspects:
            refusal = changed_actions_error(suspects, self.name)
            self._tap = ActionTap.install(self._owner, "step_async", refusal)

    def _guard_env_wrappers(self) -> None:
        owner = self._owner
        if isinstance(owner, DummyVecEnv):
            is_observed = any(follower.is_observed for follower in self._infos)
            self._guards = [
                ActionGuard(env, mask_method_owner(env) or mask_giver(env, is_observed))
                for env in owner.envs
            ]
        elif isinstance(owner, SubprocVecEnv):
            _refuse_unseen_action_wrappers(owner, self.name)


def _down_to_mask_owner(venv: VecEnv) -> tuple[list[VecEnvWrapper], VecEnv]:
    """The outermost layer with `action_masks` of its own, or else the base, and those above it."""
    above, base = [], innermost(venv)
    while isinstance(venv, VecEnvWrapper) and venv is not base and not defines(venv, MASK_METHOD):
        above.append(venv)
        venv = venv.venv
    return above, venv


def _envs_have_mask_method(venv: VecEnv) -> bool:
    if isinstance(venv, DummyVecEnv | SubprocVecEnv):
        return venv.has_attr(MASK_METHOD)
    try:  # Other VecEnvs often leave `get_attr` unwritten, or answer None to everything.
        values = venv.get_attr(MASK_METHOD)
    except (AttributeError, NotImplementedError):
        return False
    return bool(values) and callable(values[0])


def _refuse_unseen_action_wrappers(venv: SubprocVecEnv, name: str) -> None:
    def has(wrapper_class: type[gym.Wrapper]) -> bool:
        return any(venv.env_is_wrapped(wrapper_class))

    if has(gym.ActionWrapper) and not (has(ActionMasker) or has(ContribActionMasker)):
        raise MaskError(
            f"{name} has both action masks and an ActionWrapper, and a plain SubprocVecEnv hides "
            "whether the masks hold. Build it with sb3x.make_vec_env, which checks."
        )


def _name(venv: VecEnv) -> str:
    if isinstance(venv, MaskedVecEnv):
        return venv.env_name
    if isinstance(venv, DummyVecEnv):
        return env_name(venv.envs[0])
    if isinstance(venv, SubprocVecEnv):
        return venv.env_method("__str__", indices=0)[0]
    return type(venv).__name__
