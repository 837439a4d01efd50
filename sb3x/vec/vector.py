"""A gymnasium vector env as a VecEnv, in each of its autoreset modes."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices

from sb3x.envs.batched import copy_of_lane
from sb3x.envs.task import TASK_METHOD
from sb3x.errors import InputError
from sb3x.types import AUTORESET_KEY, Observation
from sb3x.vec.episodes import MonitoredVecEnv
from sb3x.vec.lazy_infos import Info, LazyInfos, info_of
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.mask_source import (
    FINAL_MASK_KEY,
    MASK_KEY,
    observes_masks,
    only_sometimes,
    usable_mask,
)
from sb3x.wrappers.stack import MASK_METHOD, NEXT_MASK_METHOD
from sb3x.wrappers.zero_based import action_start

_OF_SINGLE_ENVS = SyncVectorEnv, AsyncVectorEnv


class GymVecEnv(MonitoredVecEnv):
    """Behaves as a `DummyVecEnv` of the vector env's envs, each in a `Monitor`.

    An env that resets only at its next step cannot be hurried. It shows its last observation once
    more, and that step comes as a timeout under `AUTORESET_KEY`, which belongs to no episode.
    """

    def __init__(self, vector: VectorEnv) -> None:
        self.vector, single = vector, _Spaces(vector)
        if flatten_spaces(single) is not single or action_start(single.action_space) is not None:
            raise InputError(
                f"SB3 cannot take a vector env's {single.observation_space} and "
                f"{single.action_space} as they are. Give sb3x.make_vec_env the single env, whose "
                "spaces it flattens."
            )
        super().__init__(single, [single] * vector.num_envs)
        base = vector.unwrapped
        self.env_name = base.spec.id if base.spec else type(base).__name__
        self._mode = AutoresetMode(_declared_mode(vector))
        if self._mode is AutoresetMode.NEXT_STEP and type(vector) in _OF_SINGLE_ENVS:
            self._mode = AutoresetMode.DISABLED  # These reset any of their envs when asked.
        if self._has_method(NEXT_MASK_METHOD):
            raise InputError(f"{NEXT_MASK_METHOD}() needs single envs. Use sb3x.make_vec_env.")
        self._has_mask_method = self._has_method(MASK_METHOD)
        self._is_observed = observes_masks(self.observation_space, self._layout)
        self._is_idle = np.zeros(self.num_envs, bool)
        self._observations: Any = None
        self._info_masks: Any = None

    def reset(self) -> Observation:
        observations, info = self.vector.reset(
            seed=self._seeds[0], options=self._options[0] or None
        )
        self._reset_seeds()
        self._reset_options()
        self._abandon_episodes(slice(None))
        self._is_idle[:], self._offered_masks, self._info_masks = False, None, None
        self.reset_infos = [info_of(info, env) for env in range(self.num_envs)]
        return self._take(observations, info, np.ones(self.num_envs, bool))

    def step_async(self, actions: np.ndarray) -> None:
        self._audit(actions)
        self._actions = np.asarray(actions, self.action_space.dtype)

    def step_wait(self) -> Any:
        before, was_idle = self._observations, self._is_idle
        observations, rewards, terminated, truncated, info = self.vector.step(self._actions)
        terminated, truncated = np.asarray(terminated, bool), np.asarray(truncated, bool)
        rewards = np.where(was_idle, 0.0, rewards)
        dones, infos = terminated | truncated, LazyInfos(info, self.num_envs)
        observations = self._take(observations, info, ~dones)
        self._returns += rewards
        self._lengths += ~was_idle
        for env in dones.nonzero()[0].tolist():
            self._end(env, infos, is_timeout=not terminated[env])
        for env in was_idle.nonzero()[0].tolist():
            self.reset_infos[env], infos[env] = info_of(info, env), self._idle_info(before, env)
        if self._mode is AutoresetMode.NEXT_STEP:
            self._is_idle = dones
        elif self._mode is AutoresetMode.SAME_STEP:
            self._take(observations, info, dones)
        elif dones.any():
            observations = self._reset_some(observations, dones)
        return observations, rewards.astype(np.float32), dones | was_idle, infos

    def _end(self, env: int, infos: LazyInfos, is_timeout: bool) -> None:
        info, last = infos[env], copy_of_lane(self._observations, env)
        if self._mode is AutoresetMode.SAME_STEP:
            if "final_obs" not in info:
                raise InputError(f"{self.env_name} resets in the same step, but has no final_obs.")
            last, own = info.pop("final_obs"), info.pop("final_info", {})
            statistics = {"episode": info.pop("episode")} if "episode" in info else {}
            self.reset_infos[env], info = info, {**own, **statistics}
        # An env's own statistics come from below any wrapper that scales its rewards.
        episode = info.get("episode") or {}
        episode = self._end_episode(env) | {k: np.asarray(v).item() for k, v in episode.items()}
        infos[env] = info | {"TimeLimit.truncated": is_timeout, "episode": episode}
        infos[env]["terminal_observation"] = last
        if is_timeout and (mask := self._final_mask(env, last, info)) is not None:
            infos[env][FINAL_MASK_KEY] = mask

    def _final_mask(self, env: int, last: Any, info: Info) -> Any:
        if self._has_mask_method:
            is_gone = self._mode is AutoresetMode.SAME_STEP
            return None if is_gone else usable_mask(self._layout, self._method_masks()[env])
        observed = np.greater(last[MASK_KEY], 0) if self._is_observed else None
        return usable_mask(self._layout, info.get(MASK_KEY, observed))

    def _idle_info(self, observations: Observation, env: int) -> Info:
        info = {AUTORESET_KEY: True, "TimeLimit.truncated": True}
        masks = {FINAL_MASK_KEY: np.ones(self._layout.width, bool)} if self._layout else {}
        return {**info, **masks, "terminal_observation": copy_of_lane(observations, env)}

    def _reset_some(self, observations: Any, dones: np.ndarray) -> Observation:
        fresh, info = self.vector.reset(options={"reset_mask": dones.copy()})
        for env in dones.nonzero()[0].tolist():
            self.reset_infos[env] = info_of(info, env)
        for key in observations if isinstance(observations, dict) else [...]:
            observations[key][dones] = np.asarray(fresh[key])[dones]
        return self._take(observations, info, dones)

    def _take(self, observations: Any, info: Info, envs: np.ndarray) -> Observation:
        """Keep a copy of the observations, and any masks that `info` has for these envs."""
        self._observations = _copied(observations, self.observation_space)
        masks, is_first = info.get(MASK_KEY), self._info_masks is None
        if self._layout and not self._has_mask_method and (masks is not None or not is_first):
            has_masks = info.get(f"_{MASK_KEY}", np.array(masks is not None))
            if (envs & ~has_masks).any():
                raise only_sometimes(self.env_name)
            if is_first:
                self._info_masks = np.array(masks)
            elif envs.any():
                self._info_masks[envs] = np.asarray(masks)[envs]
        return _copied(self._observations, self.observation_space)

    def _has_masks(self) -> bool:
        if self._observations is None and not (self._has_mask_method or self._is_observed):
            observations, info = self.vector.reset()  # Masks in `info` show only now.
            self._take(observations, info, np.ones(self.num_envs, bool))
        return self._has_mask_method or self._is_observed or self._info_masks is not None

    def _read_masks(self) -> Any:
        if not (self._layout and self._has_masks()):
            return None
        masks = self._method_masks() if self._has_mask_method else self._info_masks
        if masks is None:
            masks = self._observations[MASK_KEY] > 0
        is_flat = isinstance(masks, np.ndarray) and masks.shape[1:] == (self._layout.width,)
        if is_flat and ((masks == 0) | (masks == 1)).all():
            return (masks == 1) | self._is_idle[:, None]
        anything = np.ones(self._layout.width, bool)
        return [anything if idle else mask for mask, idle in zip(masks, self._is_idle, strict=True)]

    def _method_masks(self) -> Any:
        owner = self._owner_of(MASK_METHOD)
        return self._call(MASK_METHOD) if owner is None else getattr(owner, MASK_METHOD)()

    def _owner_of(self, name: str) -> Any:
        """The outermost layer with that attribute. Vector wrappers forward none."""
        layer: Any = self.vector
        while layer is not None and not hasattr(layer, name):
            layer = getattr(layer, "env", None)
        return layer

    def _has_method(self, name: str) -> bool:
        is_of_singles = isinstance(self.vector.unwrapped, _OF_SINGLE_ENVS)
        return self._owner_of(name) is not None or (
            is_of_singles and all(self._call("has_wrapper_attr", name))
        )

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        base: Any = self.vector.unwrapped
        return base.call(name, *args, **kwargs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        envs = list(self._get_indices(indices))
        if attr_name == "render_mode" or self._monitor_attr(0, attr_name) is not None:
            return super().get_attr(attr_name, indices)
        if (owner := self._owner_of(attr_name)) is not None:
            return [getattr(owner, attr_name)] * len(envs)
        if not self._has_method(attr_name):
            raise AttributeError(f"{self.env_name} has no attribute {attr_name!r}")
        values = self._call("get_wrapper_attr", attr_name)
        return [values[env] for env in envs]

    def _call_envs(self, name: str, args: Any, kwargs: Any, indices: VecEnvIndices) -> list[Any]:
        envs = list(self._get_indices(indices))
        if self._monitor_attr(0, name) is not None:
            return [method() for method in self.get_attr(name, indices)]
        if name == "set_wrapper_attr" and not isinstance(self.vector.unwrapped, _OF_SINGLE_ENVS):
            setattr(self._owner_of(args[0]) or self.vector.unwrapped, *args)
            return []
        if (owner := self._owner_of(name)) is not None:
            return [getattr(owner, name)(*args, **kwargs)] * len(envs)
        if len(envs) < self.num_envs and name != TASK_METHOD:
            raise InputError(f"A vector env calls {name}() on all of its envs or on none.")
        return list(self._call(name, *args, **kwargs))

    def get_images(self) -> Sequence[np.ndarray | None]:
        frames: Any = self.vector.render()
        return frames

    def close(self) -> None:
        self.vector.close()


class _Spaces(gym.Env):
    def __init__(self, vector: VectorEnv) -> None:
        self.observation_space = vector.single_observation_space
        self.action_space = deepcopy(vector.single_action_space)
        self.metadata, self.render_mode = dict(vector.metadata), vector.render_mode


def _declared_mode(vector: VectorEnv) -> Any:
    """The attribute comes first, since envs of one class can share their `metadata`."""
    in_metadata = vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return getattr(vector.unwrapped, "autoreset_mode", in_metadata)


def _copied(observations: Any, space: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _copied(observations[key], part) for key, part in space.items()}
    return np.array(observations, space.dtype)
