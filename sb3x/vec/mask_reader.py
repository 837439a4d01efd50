"""How a learner gets the masks of any VecEnv: sb3x's, SB3's or a user's, under any wrappers."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from sb3_contrib.common.wrappers import ActionMasker as ContribActionMasker
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper

from sb3x.errors import MaskError
from sb3x.types import Masks, Observation
from sb3x.vec.adaptation import action_layout_of
from sb3x.vec.dependence import dependence_of, envs_have_method
from sb3x.vec.foreign import innermost
from sb3x.vec.masks import MaskedVecEnv
from sb3x.wrappers.action_masker import ActionMasker
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.guard import ActionTap, changed_actions_error
from sb3x.wrappers.listener import Listener
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.mask_source import (
    FINAL_MASK_KEY,
    MASK_KEY,
    InfoMask,
    MaskSource,
    observes_masks,
    only_sometimes,
    report_observed_mask,
    usable_mask,
)
from sb3x.wrappers.stack import MASK_METHOD, defines, env_name


class MaskReader:
    """Make one right after a reset. Call `expect` before each step, and `observe` after it.

    :param observations: those of the reset.
    :param through_box: also read the masks of choices inside a flattened Box.
    """

    def __init__(
        self, venv: VecEnv, observations: Observation | None = None, through_box: bool = False
    ) -> None:
        self.venv = venv
        wrappers, self._owner = _down_to(venv, lambda layer: defines(layer, MASK_METHOD))
        self.name = _name(self._owner)
        self._layout = MaskLayout.of(venv.action_space)
        self._sources: list[MaskSource] = []
        self._tap: ActionTap | None = None
        self._is_observed: bool | None = None
        """Whether the masks are in the observations or in the infos. None if in neither."""
        self._fetch = self._find_masks(observations) if self._layout else None
        self._dependence = dependence_of(venv) if self._layout else None
        if self._dependence:  # Such masks are the envs' own, so every wrapper is above them.
            self._guard(*_down_to(venv, lambda _: False))
        elif self._fetch:
            self._guard(wrappers, self._owner)
        elif self._layout:
            report_observed_mask(venv.observation_space, self._layout, self.name)
        elif through_box and (flat := action_layout_of(venv)):
            self._layout = flat.masks  # The decoder applies them, so there is nothing to guard.
            self._dependence = dependence_of(venv)
            is_served = self.is_dependent and isinstance(self._owner, MaskedVecEnv)
            if is_served or venv.env_method("has_action_masks", indices=0)[0]:
                self._fetch = self._find_masks(observations)

    @property
    def has_masks(self) -> bool:
        return self._fetch is not None or self.is_dependent

    @property
    def is_dependent(self) -> bool:
        return self._dependence is not None

    def read(self) -> Any:
        """Checked booleans of shape `[n_envs, options]`, `DependentMasks`, or None."""
        masks, n_envs = None, self.venv.num_envs
        if self._fetch and self._layout:
            masks = self._fetch()
            if isinstance(self._owner, MaskedVecEnv) or isinstance(masks, DependentMasks):
                return masks
            masks = self._layout.stack(masks, n_envs, self.name).copy()
        if self._dependence is None:
            return masks
        return DependentMasks(*self._dependence, n_envs, self.name, masks)

    def final_mask(self, info: dict[str, Any]) -> Masks | None:
        """The flat mask of a timed-out episode's last observation, or None if it is unknown."""
        if isinstance(self._owner, MaskedVecEnv):
            return usable_mask(self._layout, info.get(FINAL_MASK_KEY))
        if self._is_observed is None:
            return None
        last = InfoMask(self.name, self._is_observed)
        last.hear((info.get("terminal_observation", {}), info))
        return usable_mask(self._layout, last.mask)

    def expect(self, actions: np.ndarray) -> None:
        if self._tap:
            self._tap.expected = np.array(actions)
        for index, source in enumerate(self._sources):
            source.expect(actions[index])

    def observe(self, infos: Sequence[dict[str, Any]]) -> None:
        """Take a step's infos, in case masks begin in them that the reset did not have."""
        is_unwatched = self._layout and not (self._fetch or isinstance(self._owner, MaskedVecEnv))
        if is_unwatched and any(info.get(MASK_KEY) is not None for info in infos):
            raise only_sometimes(self.name)

    def _find_masks(self, observations: Observation | None) -> Callable[[], Any] | None:
        """From the VecEnv's own method, else from its envs, else from what its steps return."""
        owner: Any = self._owner
        if isinstance(owner, MaskedVecEnv):
            return owner.action_masks if owner.has_attr(MASK_METHOD) else None
        if defines(owner, MASK_METHOD):
            # A wrapper may just pass on the None of a VecEnv without masks.
            return None if owner.action_masks() is None else owner.action_masks
        if isinstance(owner, DummyVecEnv):
            self._sources = [MaskSource(env) for env in owner.envs]
        if envs_have_method(owner, MASK_METHOD):
            return lambda: owner.env_method(MASK_METHOD)
        infos = _reset_infos(owner)
        is_observed = observes_masks(owner.observation_space, self._layout)
        if not (is_observed or any(info.get(MASK_KEY) is not None for info in infos)):
            return None
        self._is_observed = is_observed
        for index, source in enumerate(self._sources):
            source.observe_reset(_row(observations, index), infos[index])
        followers = self._sources or _InfoMasks.on(owner, self.name, is_observed, observations)
        return lambda: [follower.read() for follower in followers]

    def _guard(self, wrappers: list[VecEnvWrapper], owner: VecEnv) -> None:
        """Refuse the wrappers that would change actions, of those that no `MaskSource` sees."""
        for wrapper in wrappers:
            if wrapper.action_space != wrapper.venv.action_space:
                raise changed_actions_error([wrapper], self.name)
        suspects = [w for w in wrappers if not type(w).__module__.startswith("stable_baselines3.")]
        if suspects:
            refusal = changed_actions_error(suspects, self.name)
            self._tap = ActionTap.install(owner, "step_async", refusal)
        if isinstance(owner, SubprocVecEnv) and not defines(owner, MASK_METHOD):
            kinds = gym.ActionWrapper, ActionMasker, ContribActionMasker
            changes_actions, *has_masker = (any(owner.env_is_wrapped(kind)) for kind in kinds)
            if changes_actions and (self.is_dependent or not any(has_masker)):
                raise MaskError(
                    f"{self.name} has both action masks and an ActionWrapper, and a plain "
                    "SubprocVecEnv hides whether the masks hold. Build it with sb3x.make_vec_env, "
                    "which checks."
                )


class _InfoMasks:
    """An `InfoMask` for each env of a VecEnv whose envs are out of reach."""

    def __init__(self, venv: VecEnv, name: str, is_observed: bool) -> None:
        self._venv = venv
        self.masks = [InfoMask(name, is_observed) for _ in range(venv.num_envs)]
        Listener.install(venv, "reset", self.hear_reset)
        Listener.install(venv, "step_wait", self._hear_step)

    @classmethod
    def on(
        cls, venv: VecEnv, name: str, is_observed: bool, observations: Observation | None
    ) -> list[InfoMask]:
        follower = Listener.find(venv, "reset", cls) or cls(venv, name, is_observed)
        if follower.masks[0].mask is None:
            follower.hear_reset(observations)
        return follower.masks

    def hear_reset(self, observations: Observation | None) -> None:
        self._take(observations, _reset_infos(self._venv))

    def _hear_step(self, result: tuple[Any, ...]) -> None:
        observations, _, dones, infos = result
        # At an episode's end the observation is the next one's. SB3 keeps its info apart, while
        # SuperSuit leaves `reset_infos` as they were, and merges the new one into the step's.
        rows = zip(dones, infos, _reset_infos(self._venv), self._known, strict=True)
        current = [new if ended and new is not old else info for ended, info, new, old in rows]
        self._take(observations, current)

    def _take(self, observations: Observation | None, infos: Sequence[dict[str, Any]]) -> None:
        self._known = _reset_infos(self._venv)
        for index, (mask, info) in enumerate(zip(self.masks, infos, strict=True)):
            mask.hear((_row(observations, index), info))


def _reset_infos(venv: VecEnv) -> list[dict[str, Any]]:
    return list(getattr(venv, "reset_infos", ())) or [{} for _ in range(venv.num_envs)]


def _row(observations: Observation | None, index: int) -> dict[str, np.ndarray]:
    if isinstance(observations, dict) and MASK_KEY in observations:
        return {MASK_KEY: observations[MASK_KEY][index]}
    return {}


def _down_to(
    venv: VecEnv, is_owner: Callable[[VecEnv], bool]
) -> tuple[list[VecEnvWrapper], VecEnv]:
    """The outermost such layer, or else the base, and those above it."""
    above, base = [], innermost(venv)
    while isinstance(venv, VecEnvWrapper) and venv is not base and not is_owner(venv):
        above.append(venv)
        venv = venv.venv
    return above, venv


def _name(venv: VecEnv) -> str:
    if isinstance(venv, MaskedVecEnv):
        return venv.env_name
    if isinstance(venv, DummyVecEnv):
        return env_name(venv.envs[0])
    if isinstance(venv, SubprocVecEnv):
        return venv.env_method("__str__", indices=0)[0]
    return type(venv).__name__
