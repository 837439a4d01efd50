"""Gymnasium's envs as envpool rewrote them in C++, which `envpool:Id-v0` asks for."""

import inspect
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, closing
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from sb3x.envs.ids import creator_of
from sb3x.errors import InputError
from sb3x.extras import install_advice
from sb3x.wrappers.arguments import refuse_options


class PooledEnv(gym.Env[Any, Any]):
    """A pool of one. It has the spaces of gymnasium's env, so that a model fits both."""

    metadata = {"render_modes": [], "has_engine": True}  # noqa: RUF012

    def __init__(self, spec: EnvSpec, env_kwargs: Mapping[str, Any]) -> None:
        self.spec, self.settings = spec, _settings(spec, env_kwargs)
        with closing(gym.make(spec, **env_kwargs)) as twin:
            self.observation_space, self.action_space = twin.observation_space, twin.action_space
            time_limit = twin.spec and twin.spec.max_episode_steps
        self.settings["max_episode_steps"] = time_limit or 2**31 - 1
        with _quietly():
            theirs = _envpool(spec).make_spec(spec.id, **self.settings).gymnasium_observation_space
        if theirs.shape != self.observation_space.shape:
            raise InputError(
                f"envpool's {spec.id} observes {theirs}, and gymnasium's {self.observation_space}. "
                "Leave out the `envpool:`."
            )
        self._pool: Pool | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        refuse_options("PooledEnv", options)
        super().reset(seed=seed)
        if self._pool is None or seed is not None:
            self._pool = Pool(self, n_envs=1, seed=seed)
        return self._pool.reset()[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._pool is None:
            raise gym.error.ResetNeeded("No episode is running. Call reset() before step().")
        observations, rewards, terminated, truncated = self._pool.step(np.asarray([action]))
        return observations[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}

    def close(self) -> None:
        self._pool = None  # Its threads end with the last reference to it.


class Pool:
    """Copies of `env`, of which the one at index i has the seed `seed + i`.

    Envpool takes a seed only when a pool is made, so a new seed needs a new pool.
    """

    def __init__(self, env: PooledEnv, n_envs: int, seed: int | None, n_threads: int = 1) -> None:
        assert env.spec is not None
        first = int(np.random.default_rng().integers(2**31)) if seed is None else seed
        seeds = [(first + index) % 2**31 for index in range(n_envs)]
        self._envs = _envpool(env.spec).make_gymnasium(
            env.spec.id, num_envs=n_envs, num_threads=n_threads, seed=seeds, **env.settings
        )
        with _quietly():
            _ = self._envs.observation_space  # Or the first reset would build it, aloud.
        self._dtype = env.observation_space.dtype
        space = env.action_space
        self._actions_shape = (n_envs, *(space.shape or ()))
        self._choices = set(range(space.n)) if isinstance(space, spaces.Discrete) else None

    def reset(self, indices: np.ndarray | None = None) -> np.ndarray:
        return self._envs.reset(indices)[0].astype(self._dtype, copy=False)

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        # Gymnasium's envs refuse these. Envpool would hand them to its C++ code.
        if actions.shape != self._actions_shape:
            raise InputError(f"Got actions of shape {actions.shape}, not {self._actions_shape}.")
        if self._choices and not self._choices.issuperset(actions.tolist()):
            raise InputError(f"Got the actions {actions}, but the env has {self._choices}.")
        observations, rewards, terminated, truncated, _ = self._envs.step(actions)
        return observations.astype(self._dtype, copy=False), rewards, terminated, truncated

    def __reduce__(self) -> Any:
        # A checkpoint gives this as the reason why the envs' state cannot be saved.
        raise TypeError("envpool does not give it out")


def _quietly() -> AbstractContextManager[Any]:
    """Gymnasium warns about the precision of envpool's own spaces, which sb3x does not use."""
    return warnings.catch_warnings(action="ignore", category=UserWarning)


def _envpool(spec: EnvSpec) -> Any:
    with install_advice("envpool", f"envpool:{spec.id}"):
        return import_module("envpool")


def _settings(spec: EnvSpec, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for a pool, of which each must mean to envpool what it does to gymnasium."""
    envpool = _envpool(spec)
    if spec.id not in envpool.list_all_envs():
        raise InputError(f"envpool has no {spec.id}. Leave out the `envpool:`.")
    theirs = set(envpool.make_spec(spec.id).config._fields)
    ours = {"max_episode_steps", *inspect.signature(creator_of(spec)).parameters}
    shared = (theirs & ours) - {"xml_file"}  # Envpool would look for it among its own files.
    if others := [name for name in env_kwargs if name not in shared]:
        raise InputError(
            f"envpool:{spec.id} cannot take {', '.join(others)}. It takes "
            f"{', '.join(sorted(shared))}. For any other, leave out the `envpool:`."
        )
    # Without it, the contact forces that Humanoid-v4 observes would all be 0.
    contacts = {"post_constraint": True} if "post_constraint" in theirs else {}
    return {**contacts, **env_kwargs}
