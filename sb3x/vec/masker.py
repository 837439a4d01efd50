"""What `ActionMasker` is around a VecEnv."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from sb3x.errors import MaskError
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.stack import MASK_METHOD


class VecActionMasker(VecEnvWrapper):
    """:param action_mask_fn: a function of the VecEnv that gives a mask for each env, or the name
    of the envs' method that gives its own.
    """

    def __init__(self, env: VecEnv, action_mask_fn: str | Callable[[VecEnv], Any]) -> None:
        super().__init__(env)
        if (layout := MaskLayout.of(env.action_space)) is None:
            raise MaskError(f"The VecEnv has actions that cannot be masked: {env.action_space}.")
        self._layout = layout
        is_name = isinstance(action_mask_fn, str)
        self._read: Any = methodcaller("env_method", action_mask_fn) if is_name else action_mask_fn

    def action_masks(self) -> np.ndarray:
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
