"""Makes what `--env` names: an id, `module:Id-v0`, `module:callable` or `file.py:callable`."""

import inspect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.run_config import Wrapper, name_and_kwargs
from sb3x.envs.ids import creator_of, current_id, find_spec, is_pooled
from sb3x.envs.team.parallel_api import current_module
from sb3x.errors import InputError, notify, unknown
from sb3x.user_code import find_callable, import_code
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.factory import Recipe

_GYM_MAKE_ARGUMENTS = ("max_episode_steps", "disable_env_checker")


class EnvSource:
    def __init__(self, reference: str, wrappers: Sequence[Wrapper] = ()) -> None:
        self.reference = reference
        self._wrap = partial(wrap, wrappers=wrappers) if wrappers else None
        self._has_announced = False
        with blamed_on(reference):
            self._target = target = _find_target(reference)
            creator = creator_of(target) if isinstance(target, EnvSpec) else target
            self._parameters = inspect.signature(creator).parameters
        self._extra_names = _GYM_MAKE_ARGUMENTS if isinstance(target, EnvSpec) else ()

    def accepts(self, name: str) -> bool:
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self._parameters.values())
        return takes_any or name in self._parameters or name in self._extra_names

    def recipe(self, env_kwargs: Mapping[str, Any], seed: int) -> Recipe:
        for name in env_kwargs:
            if not self.accepts(name):
                raise unknown(f"{self.reference} argument", name, self._parameters)
        return Recipe(self._target, dict(env_kwargs), seed, self._wrap, asks_for_frames=False)

    def make_for_training(self, env_kwargs: Mapping[str, Any], n_envs: int, seed: int) -> VecEnv:
        """Only this heeds `envpool:`. Scores and films come from gymnasium's own env."""
        recipe = replace(
            self.recipe(env_kwargs, seed),
            uses_envpool=is_pooled(self.reference),
            checks_first_steps=True,
        )
        return self._vectorized(recipe, n_envs)

    def make(self, env_kwargs: Mapping[str, Any], n_envs: int, seed: int) -> VecEnv:
        return self._vectorized(self.recipe(env_kwargs, seed), n_envs)

    def _vectorized(self, recipe: Recipe, n_envs: int) -> VecEnv:
        with blamed_on(self.reference):
            venv = recipe.make_vec_env(n_envs)
        if not self._has_announced and (changes := Adaptation.of(venv).describe()):
            self._has_announced = True
            notify(changes)
        return venv


def wrap(env: gym.Env, wrappers: Sequence[Wrapper]) -> gym.Env:
    """Apply a run config's `wrappers`."""
    for name, kwargs in map(name_and_kwargs, wrappers):
        with blamed_on(f"the wrapper {name}"):
            env = find_callable(name)(env, **kwargs)
        if not isinstance(env, gym.Env):
            raise InputError(f"The wrapper {name} gave {env!r}, which is not a gymnasium env.")
    return env


@contextmanager
def blamed_on(reference: str) -> Iterator[None]:
    """Report a failure in the user's env as bad input, with the line that raised it."""
    try:
        yield
    except InputError:
        raise
    except gym.error.DependencyNotInstalled as error:
        raise InputError(f"{reference} needs a package that is missing: {error}") from error
    except Exception as error:
        raise InputError(f"Cannot start {reference}: {describe_error(error)}") from error


def describe_error(error: Exception) -> str:
    """With the line that raised it."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(frame for frame in reversed(frames) if not frame.filename.startswith("<"))
    is_about_code = not isinstance(error, ModuleNotFoundError | SyntaxError)
    place = f" ({frame.filename}, line {frame.lineno})" if is_about_code else ""
    return f"{type(error).__name__}: {error}{place}"


def _find_target(reference: str) -> EnvSpec | Callable[..., gym.Env]:
    where, _, name = reference.rpartition(":")
    if not where or is_pooled(reference):
        return find_spec(reference if where else name)
    where = current_module(where)
    if callable(target := getattr(import_code(where), name, None)):
        return target
    if not name.isidentifier():
        return find_spec(name)
    env_id = current_id(name)
    return find_spec(env_id) if env_id else find_callable(f"{where}:{name}")
