"""A vector env as a single env, for what needs one: wrappers, checks and videos."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv

from sb3x.envs.batched import copy_of_lane
from sb3x.vec.vector import GymVecEnv
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.mask_source import FINAL_MASK_KEY, MASK_KEY

_OF_A_VEC_ENV = ("TimeLimit.truncated", "terminal_observation", "episode", FINAL_MASK_KEY)


class FirstLane(gym.Env):
    """Its first env. Any others take their first legal action, or else the same one."""

    def __init__(self, vector: VectorEnv) -> None:
        self.venv = venv = GymVecEnv(vector)
        self.observation_space, self.action_space = venv.observation_space, venv.action_space
        self.metadata, self.render_mode = dict(vector.metadata), vector.render_mode
        self._masks: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.venv.seed(int(self.np_random.integers(2**30)) if seed is None else seed)
        self.venv.set_options(options)
        return copy_of_lane(self.venv.reset(), 0), self._with_mask(self.venv.reset_infos[0])

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        actions = np.array([action] * self.venv.num_envs)
        if self._masks is not None and (layout := MaskLayout.of(self.action_space)):
            firsts = [part.argmax(1) for part in np.split(self._masks, layout.offsets[1:], axis=1)]
            actions[1:] = np.transpose(firsts).reshape(actions.shape)[1:]
        self.venv.step_async(actions)
        observations, rewards, dones, infos = self.venv.step_wait()
        info = {key: value for key, value in infos[0].items() if key not in _OF_A_VEC_ENV}
        if not dones[0]:
            return (
                copy_of_lane(observations, 0),
                float(rewards[0]),
                False,
                False,
                self._with_mask(info),
            )
        is_timeout = bool(infos[0]["TimeLimit.truncated"])
        info |= {MASK_KEY: infos[0][FINAL_MASK_KEY]} if FINAL_MASK_KEY in infos[0] else {}
        return infos[0]["terminal_observation"], float(rewards[0]), not is_timeout, is_timeout, info

    def render(self) -> Any:
        return self.venv.get_images()[0]

    def close(self) -> None:
        self.venv.close()

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        self._masks = self.venv.action_masks()
        return info if self._masks is None else {**info, MASK_KEY: self._masks[0]}
