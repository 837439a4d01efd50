"""`make_vec_env`: SB3's factory, with masks that hold."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from sb3_contrib.common.wrappers import ActionMasker as ContribActionMasker
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv
from stable_baselines3.common.vec_env.patch_gym import _patch_env

from sb3x.envs.batched import runs_batched
from sb3x.envs.ids import creator_of, find_spec
from sb3x.errors import InputError, notify
from sb3x.vec.batched import BatchedVecEnv
from sb3x.vec.local import LocalVecEnv
from sb3x.vec.parallel import WorkerVecEnv
from sb3x.wrappers.action_masker import ActionMasker, BoundMaskFunction
from sb3x.wrappers.stack import layers
from sb3x.wrappers.zero_based import ZeroBasedAction, action_start

_STAND_INS: dict[Any, Callable[..., Any]] = {
    DummyVecEnv: LocalVecEnv,
    SubprocVecEnv: WorkerVecEnv,
}


def make_vec_env(
    env_id: str | Callable[..., gym.Env],
    n_envs: int = 1,
    seed: int | None = None,
    start_index: int = 0,
    monitor_dir: str | os.PathLike[str] | None = None,
    wrapper_class: Callable[..., gym.Env] | None = None,
    env_kwargs: dict[str, Any] | None = None,
    vec_env_cls: Callable[..., VecEnv] | None = None,
    vec_env_kwargs: dict[str, Any] | None = None,
    monitor_kwargs: dict[str, Any] | None = None,
    wrapper_kwargs: dict[str, Any] | None = None,
) -> VecEnv:
    """Make a monitored VecEnv. The arguments are those of SB3's `make_vec_env`.

    Masks are found in `action_masks()`, `info["action_mask"]` or either `ActionMasker`.
    sb3x's own envs run as one batch, unless a wrapper, a monitor option or `vec_env_cls`
    asks for separate ones.
    """
    if n_envs < 1:
        raise InputError(f"n_envs must be at least 1, not {n_envs}.")
    if wrapper_kwargs and wrapper_class is None:
        raise InputError("wrapper_kwargs were given without a wrapper_class.")
    if wrapper_class is ContribActionMasker:
        wrapper_class = ActionMasker
    source = find_spec(env_id) if isinstance(env_id, str) else env_id
    recipe = _Recipe(
        source,
        env_kwargs or {},
        seed,
        monitor_dir,
        monitor_kwargs or {},
        partial(wrapper_class, **wrapper_kwargs or {}) if wrapper_class else None,
    )
    venv: VecEnv
    if vec_env_cls is None and not vec_env_kwargs and recipe.runs_batched():
        env: Any = recipe.make_bare().unwrapped
        venv = BatchedVecEnv(env, n_envs)
        if seed is not None:
            venv.action_space.seed(seed + start_index)
    else:
        env_fns = [partial(recipe.make, start_index + index) for index in range(n_envs)]
        vec_env_cls = vec_env_cls or DummyVecEnv
        venv = _STAND_INS.get(vec_env_cls, vec_env_cls)(env_fns, **vec_env_kwargs or {})
        if (start := removed_action_start(venv)) is not None:
            notify(f"The env's actions start at {start}; the VecEnv numbers them from 0.")
    venv.seed(seed)
    return venv


def removed_action_start(venv: VecEnv) -> Any:
    """What `make_vec_env` adds to each action on its way to the env, or None if nothing."""
    is_shifted = venv.env_is_wrapped(ZeroBasedAction, 0)[0]
    return venv.get_attr("action_start", 0)[0] if is_shifted else None


def vectorize(env: gym.Env) -> LocalVecEnv:
    """A VecEnv of the one env, whose spaces stay as they are."""
    return LocalVecEnv([lambda: _rebind_mask_functions(env)])


@dataclass
class _Recipe:
    """How to make each env. It holds the spec, since a worker lacks the parent's registry."""

    source: EnvSpec | Callable[..., gym.Env]
    env_kwargs: dict[str, Any]
    seed: int | None
    monitor_dir: str | os.PathLike[str] | None
    monitor_kwargs: dict[str, Any]
    wrap: Callable[[gym.Env], gym.Env] | None

    def runs_batched(self) -> bool:
        if self.wrap or self.monitor_dir is not None or self.monitor_kwargs:
            return False
        if not isinstance(self.source, EnvSpec):
            return runs_batched(self.source)
        time_limit = self.source.max_episode_steps or self.env_kwargs.get("max_episode_steps")
        is_wrapped = time_limit or self.source.additional_wrappers
        return not is_wrapped and runs_batched(creator_of(self.source))

    def make_bare(self) -> gym.Env:
        if not isinstance(self.source, EnvSpec):
            return _patch_env(self.source(**self.env_kwargs))
        # Like SB3, ask for frames so that videos can be recorded, if the env may have them.
        metadata = getattr(creator_of(self.source), "metadata", None)
        if not isinstance(metadata, dict) or "rgb_array" in metadata.get("render_modes", ()):
            try:
                return gym.make(self.source, **{"render_mode": "rgb_array", **self.env_kwargs})
            except TypeError:
                pass
        return gym.make(self.source, **self.env_kwargs)

    def make(self, rank: int) -> gym.Env:
        env = self.make_bare()
        if self.seed is not None:
            env.action_space.seed(self.seed + rank)
        log_file = None if self.monitor_dir is None else str(Path(self.monitor_dir, str(rank)))
        env = Monitor(env, filename=log_file, **self.monitor_kwargs)
        if self.wrap:
            env = self.wrap(env)
        if action_start(env.action_space) is not None:
            env = ZeroBasedAction(env)
            env.action_space.seed(None if self.seed is None else self.seed + rank)
        return _rebind_mask_functions(env)


def _rebind_mask_functions(env: gym.Env) -> gym.Env:
    """Mend sb3-contrib's `ActionMasker`, which hands its function whatever lies just below."""
    for layer in layers(env):
        if isinstance(layer, ContribActionMasker):
            function = layer._action_mask_fn
            if not isinstance(function, BoundMaskFunction):
                layer._action_mask_fn = BoundMaskFunction(layer.env, function)
    return env
