"""VecEnvs that serve checked masks for the whole batch, and audit the actions against them."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3x.errors import USE_MASKS, MaskError, notify
from sb3x.types import Masks
from sb3x.vec.adaptation import action_layout_of
from sb3x.wrappers.dependent_masks import AnyMasks, Chosen, DependentMasks, cannot_obey
from sb3x.wrappers.mask_layout import MaskLayout, RawMask
from sb3x.wrappers.stack import MASK_METHOD, NEXT_MASK_METHOD


class MaskedVecEnv(VecEnv):
    """Serves masks from any source, to sb3x's algorithms and to sb3-contrib's alike."""

    dependent_choices: MaskLayout | None = None
    """The envs' own choices, if they depend on each other."""

    def _setup_masks(self, env_name: str) -> None:
        self.env_name = env_name
        self.illegal_actions = 0
        """How many actions broke their mask, over all envs."""
        self.action_layout = action_layout_of(self)
        """The envs' own action space and how it is flattened, or None if it is not."""
        self._audited = MaskLayout.of(self.action_space)
        # Under a flat Box there are masks to read, but none to break: the decoder applies them.
        self._layout = self._audited or (self.action_layout.masks if self.action_layout else None)
        self._offered_masks: AnyMasks | None = None

    def _read_masks(self) -> np.ndarray | Sequence[RawMask] | None:
        """A mask for each env, or None if the envs have none."""
        return None

    def _has_masks(self) -> bool:
        """It may be asked before the first reset."""
        return self._read_masks() is not None

    def _ask_envs(self, chosen: Sequence[Chosen], envs: Sequence[int]) -> Sequence[RawMask]:
        """For a subclass that sets `dependent_choices`."""
        raise NotImplementedError

    @abstractmethod
    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        """`env_method`, for any method but `action_masks`."""

    def action_masks(self) -> AnyMasks | None:
        """Booleans of shape `[n_envs, options]`, or None if the envs have no masks.

        Where choices depend on each other it is an object for `predict`, which asks the envs.
        """
        self._offered_masks = flat = self._flat_masks()
        if (layout := self.dependent_choices) is None:
            return None if flat is None else flat.copy()
        self._offered_masks = DependentMasks(
            layout, self._ask_envs, self.num_envs, self.env_name, flat
        )
        return self._offered_masks

    def action_masks_after(
        self, chosen: Sequence[Chosen], indices: VecEnvIndices = None
    ) -> Sequence[RawMask]:
        """What each env's own method gives for its own tuple in `chosen`."""
        if self.dependent_choices is None:
            raise MaskError(f"{self.env_name} has no {NEXT_MASK_METHOD}().")
        return self._ask_envs(chosen, list(self._get_indices(indices)))

    def _flat_masks(self) -> Masks | None:
        if self._layout is None or (masks := self._read_masks()) is None:
            return None
        return self._layout.stack(masks, self.num_envs, self.env_name)

    def has_attr(self, attr_name: str) -> bool:
        if attr_name == MASK_METHOD and (self._layout or self.action_layout):
            return self.dependent_choices is not None or self._has_masks()
        return super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set the attribute on the layer that has it, and not always on the top one."""
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == MASK_METHOD and (masks := self.action_masks()) is not None:
            if isinstance(masks, DependentMasks):
                raise cannot_obey("An algorithm that takes one mask a step", self.env_name)
            return [masks[index] for index in self._get_indices(indices)]
        self._offered_masks = None
        return self._call_envs(method_name, args, kwargs, indices)

    def _audit(self, actions: np.ndarray) -> None:
        """Check the actions of a coming step against the masks."""
        if self._audited is None:
            return
        masks = self.action_masks() if self._offered_masks is None else self._offered_masks
        self._offered_masks = None
        if isinstance(masks, DependentMasks):
            masks = masks.along(np.reshape(actions, (self.num_envs, -1)) - self._audited.start)
        if masks is not None:
            self._count_illegal(self._audited.count_illegal(actions, masks))

    def _count_illegal(self, count: int) -> None:
        is_first = count and not self.illegal_actions
        self.illegal_actions += count
        if is_first:
            notify(
                f"{self.env_name} got an illegal action: whatever drives it ignores its action "
                f"masks. {USE_MASKS}"
            )


class VecActionMasker(VecEnvWrapper):
    """What `ActionMasker` is around a VecEnv."""

    def __init__(self, env: VecEnv, action_mask_fn: str | Callable[[VecEnv], Any]) -> None:
        super().__init__(env)
        if (layout := MaskLayout.of(env.action_space)) is None:
            raise MaskError(f"The VecEnv has actions that cannot be masked: {env.action_space}.")
        self._layout = layout
        is_name = isinstance(action_mask_fn, str)
        self._read: Any = methodcaller("env_method", action_mask_fn) if is_name else action_mask_fn

    def action_masks(self) -> Masks:
        return self._layout.stack(self._read(self.venv), self.num_envs, "ActionMasker's function")

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        return self.venv.step_wait()

    def has_attr(self, attr_name: str) -> bool:
        return attr_name == MASK_METHOD or self.venv.has_attr(attr_name)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """sb3-contrib asks for masks this way."""
        if method_name == MASK_METHOD:
            return list(self.action_masks()[list(self._get_indices(indices))])
        return self.venv.env_method(method_name, *args, indices=indices, **kwargs)
