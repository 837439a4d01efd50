"""Envs stepped one after another in this process."""

from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
)
from stable_baselines3.common.vec_env.util import dict_to_obs

from sb3x.errors import InputError
from sb3x.vec.masks import MaskedVecEnv
from sb3x.wrappers.dependent_masks import Chosen, ask_in_turn
from sb3x.wrappers.mask_layout import RawMask
from sb3x.wrappers.mask_source import FINAL_MASK_KEY, MaskSource, methods_of
from sb3x.wrappers.stack import env_name

_IMMUTABLE = (int, float, str, np.generic, type(None))


class LocalVecEnv(MaskedVecEnv, DummyVecEnv):
    """`DummyVecEnv` with masks, less copying, and a `terminal_observation` that stays put."""

    def __init__(self, env_fns: list[Callable[[], gym.Env]]) -> None:
        super().__init__(env_fns)
        self._setup_masks(env_name(self.envs[0]))
        self._sources = [MaskSource(env) for env in self.envs]
        found = (source.dependence.layout for source in self._sources if source.dependence)
        self.dependent_choices = next(found, None)

    def reset(self) -> VecEnvObs:
        observations = super().reset()
        self._offered_masks = None
        for source, info in zip(self._sources, self.reset_infos, strict=True):
            source.observe(info)
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        if len(actions) != self.num_envs:
            raise InputError(f"Got {len(actions)} actions for {self.num_envs} envs.")
        self._audit(actions)
        self.actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        self._step_envs(range(self.num_envs))
        rewards, dones, infos = self.buf_rews, self.buf_dones, self.buf_infos
        return self._obs_from_buf(), rewards.copy(), dones.copy(), infos.copy()

    def _step_envs(self, indices: Iterable[int]) -> None:
        """Writes only to the entries of these envs."""
        for index in indices:
            if self._step_env(index):
                self._reset_env(index)

    def _step_env(self, index: int) -> bool:
        """Returns whether its episode has ended."""
        source, action = self._sources[index], self.actions[index]
        source.expect(action)
        observation, reward, terminated, truncated, info = self.envs[index].step(action)
        self.buf_rews[index] = reward
        self.buf_dones[index] = done = terminated or truncated
        self.buf_infos[index] = outcome = _snapshot(info) if info else {}
        outcome["TimeLimit.truncated"] = truncated and not terminated
        if truncated and not terminated and (mask := source.read_final(info)) is not None:
            outcome[FINAL_MASK_KEY] = mask  # For a target that bootstraps from here.
        if done:
            # The env may write its next observation into the same buffer.
            outcome["terminal_observation"] = deepcopy(observation)
        else:
            source.observe(info)
            self._save_obs(index, observation)
        return done

    def _reset_env(self, index: int) -> None:
        observation, self.reset_infos[index] = self.envs[index].reset()
        self._sources[index].observe(self.reset_infos[index])
        self._save_obs(index, observation)

    def _obs_from_buf(self) -> VecEnvObs:
        copies = {key: buffer.copy() for key, buffer in self.buf_obs.items()}
        return dict_to_obs(self.observation_space, copies)

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        return DummyVecEnv.env_method(self, name, *args, indices=indices, **kwargs)

    def _has_masks(self) -> bool:
        return self._sources[0].has_masks()

    def _read_masks(self) -> list[RawMask] | None:
        return [source.read() for source in self._sources] if self._has_masks() else None

    def _ask_envs(self, chosen: Sequence[Chosen], envs: Sequence[int]) -> list[RawMask]:
        return ask_in_turn(methods_of(self._sources), chosen, envs)


def _snapshot(info: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value if isinstance(value, _IMMUTABLE) else deepcopy(value)
        for key, value in info.items()
    }
