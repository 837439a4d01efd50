"""What sb3x's VecEnvs share: checked masks for the whole batch, and a count of illegal actions."""

from abc import abstractmethod
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3x.errors import USE_MASKS, notify
from sb3x.vec.adaptation import action_layout_of
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.stack import MASK_METHOD


class MaskedVecEnv(VecEnv):
    """Serves masks from any source, to sb3x's algorithms and to sb3-contrib's alike."""

    def _setup_masks(self, env_name: str) -> None:
        self.env_name = env_name
        self.illegal_actions = 0
        """How many actions broke their mask, over all envs."""
        self.action_layout = action_layout_of(self)
        """The envs' own action space and how it is flattened, or None if it is not."""
        self._audited = MaskLayout.of(self.action_space)
        # Under a flat Box there are masks to read, but none to break: the decoder applies them.
        self._layout = self._audited or (self.action_layout.masks if self.action_layout else None)
        self._offered_masks: np.ndarray | None = None

    @abstractmethod
    def _read_masks(self) -> Any:
        """A mask for each env, in any form, or None if the envs have none."""

    @abstractmethod
    def _has_masks(self) -> bool:
        """Like `_read_masks() is not None`, but it may be asked before the first reset."""

    @abstractmethod
    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        """`env_method`, for any method but `action_masks`."""

    def action_masks(self) -> np.ndarray | None:
        """Booleans of shape `[n_envs, options]`, or None if the envs have no masks."""
        if self._layout is None or (masks := self._read_masks()) is None:
            return None
        self._offered_masks = self._layout.stack(masks, self.num_envs, self.env_name)
        return self._offered_masks.copy()

    def has_attr(self, attr_name: str) -> bool:
        if attr_name == MASK_METHOD and (self._layout or self.action_layout):
            return self._has_masks()
        return super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set the attribute on the layer that has it, and not always on the top one."""
        self.env_method("set_wrapper_attr", attr_name, value, indices=indices)

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        if method_name == MASK_METHOD and (masks := self.action_masks()) is not None:
            return [masks[index] for index in self._get_indices(indices)]
        self._offered_masks = None
        return self._call_envs(method_name, method_args, method_kwargs, indices)

    def _audit(self, actions: np.ndarray) -> None:
        """Check the actions of a coming step against the masks."""
        if self._audited is None:
            return
        masks = self.action_masks() if self._offered_masks is None else self._offered_masks
        self._offered_masks = None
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
