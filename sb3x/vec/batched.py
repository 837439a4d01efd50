"""Envs that share a simulator, stepped in one call."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)

from sb3x.envs.batched import BatchedEnv, all_infos, copy_of_lane, overrides, reset_lanes
from sb3x.vec.episodes import MonitoredVecEnv
from sb3x.wrappers.mask_source import FINAL_MASK_KEY
from sb3x.wrappers.stack import MASK_METHOD, env_name, has_flag


class BatchedVecEnv(MonitoredVecEnv):
    """Behaves as a `DummyVecEnv` of `n_envs` copies of `env`, each in a `Monitor`."""

    def __init__(self, env: BatchedEnv[Any], n_envs: int) -> None:
        self.envs = env.lanes(n_envs)
        self._simulator = self.envs[0].simulator
        self._has_own_masks = overrides(type(env), MASK_METHOD)
        super().__init__(n_envs, env.observation_space, env.action_space)
        self._setup_masks(env_name(env))
        self._is_self_checked = hasattr(self._simulator, "n_illegal") and not self._has_own_masks
        self._needs_audit = getattr(self._simulator, "forbids_actions", True) or self._has_own_masks
        self.metadata = env.metadata
        self._setup_monitors()

    def reset(self) -> VecEnvObs:
        starts = zip(self.envs, self._seeds, self._options, strict=True)
        rngs = [env.begin_episode(seed, options) for env, seed, options in starts]
        self._reset_lanes(list(range(self.num_envs)), rngs)
        self._reset_seeds()
        self._reset_options()
        self._offered_masks = None
        return self._simulator.observe()

    def action_masks(self) -> np.ndarray | None:
        return self._read_masks() if self._is_self_checked else super().action_masks()

    def step_async(self, actions: np.ndarray) -> None:
        if self._needs_audit and not self._is_self_checked:
            self._audit(actions)
        self._actions = np.asarray(actions)

    def step_wait(self) -> VecEnvStepReturn:
        rewards, terminated, truncated = self._simulator.step(self._actions)
        if self._is_self_checked:
            self._count_illegal(self._simulator.n_illegal)
        observations = self._simulator.observe()
        self._returns += rewards
        self._lengths += 1
        infos = all_infos(self._simulator, self.num_envs)
        for info, is_timeout in zip(infos, (truncated & ~terminated).tolist(), strict=True):
            info["TimeLimit.truncated"] = is_timeout
        dones = terminated | truncated
        ended = dones.nonzero()[0].tolist()
        masks = self._read_masks() if ended else None
        if ended and has_flag(self, "keeps_score"):
            self._returns[:] = self._simulator.score
        for lane in ended:
            if masks is not None and infos[lane]["TimeLimit.truncated"]:
                infos[lane][FINAL_MASK_KEY] = masks[lane].copy()
            infos[lane]["terminal_observation"] = copy_of_lane(observations, lane)
            infos[lane]["episode"] = self._end_episode(lane)
        if ended:
            self._reset_lanes(ended, [self.envs[lane].np_random for lane in ended])
            observations = self._simulator.observe()
        return observations, rewards.astype(np.float32), dones, infos

    def _reset_lanes(self, lanes: list[int], rngs: list[np.random.Generator]) -> None:
        self._abandon_episodes(lanes)
        reset_lanes(self._simulator, lanes, rngs)
        for lane in lanes:
            self.reset_infos[lane] = self._simulator.info(lane)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [
            self._attr_of(lane, self.envs[lane], attr_name) for lane in self._get_indices(indices)
        ]

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        if name == "reset":
            self._abandon_episodes(list(self._get_indices(indices)))
        return [method(*args, **kwargs) for method in self.get_attr(name, indices)]

    def _read_masks(self) -> np.ndarray | None:
        if not self._has_own_masks:
            return self._simulator.action_masks()
        masks = np.array([env.action_masks() for env in self.envs], bool)
        return masks.diagonal().T if masks.ndim == 3 else masks  # Each gave those of all lanes.
