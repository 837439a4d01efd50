"""Makes what `--env` names: an id, `module:Id-v0`, or a reference to a callable."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import VecEnv

from sb3x import objects
from sb3x.config.run_config import Call, name_and_kwargs
from sb3x.envs.ids import creator_of, current_id, find_spec, is_pooled, is_vectorized
from sb3x.envs.task import TASK_METHOD, Task
from sb3x.envs.team.parallel_api import current_module
from sb3x.errors import InputError, notify, unknown
from sb3x.user_code import blamed_on, find_callable, import_code
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.factory import Recipe

_GYM_MAKE_ARGUMENTS = ("max_episode_steps", "disable_env_checker")


class EnvSource:
    def __init__(self, reference: str, wrappers: Sequence[Call] = ()) -> None:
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
        return Recipe(
            self._target, objects.loaded(env_kwargs), seed, self._wrap, asks_for_frames=False
        )

    def arguments_for(self, task: Task, split: str) -> dict[str, Any]:
        """Those that put the env on a split. It is empty if the env has none, or hides them."""
        wanted = task.splits.get(split, {})
        if not (wanted and self.accepts(next(iter(wanted)))):
            return {}
        return {name: value for name, value in wanted.items() if self.accepts(name)}

    def make_for_training(self, env_kwargs: Mapping[str, Any], n_envs: int, seed: int) -> VecEnv:
        """Only this heeds `envpool:` and `vector:`. Scores and films come from the single env."""
        recipe = replace(
            self.recipe(env_kwargs, seed),
            uses_envpool=is_pooled(self.reference),
            uses_vector_entry_point=is_vectorized(self.reference),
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


def task_of(venv: VecEnv) -> Task:
    """What the env says of its splits, data and baseline. Most say nothing."""
    task = venv.env_method(TASK_METHOD, indices=0)[0] if venv.has_attr(TASK_METHOD) else Task()
    if not isinstance(task, Task):
        raise InputError(f"The env's {TASK_METHOD}() must give an sb3x.envs.Task, not {task!r}.")
    return task


def wrap(env: gym.Env, wrappers: Sequence[Call]) -> gym.Env:
    """Apply a run config's `wrappers`."""
    for name, kwargs in map(name_and_kwargs, wrappers):
        with blamed_on(f"the wrapper {name}"):
            env = find_callable(name)(env, **objects.loaded(kwargs))
        if not isinstance(env, gym.Env):
            raise InputError(f"The wrapper {name} gave {env!r}, which is not a gymnasium env.")
    return env


def _find_target(reference: str) -> EnvSpec | Callable[..., gym.Env]:
    if objects.REFERENCE.fullmatch(reference):
        return objects.load(reference)
    where, _, name = reference.rpartition(":")
    if not where or is_pooled(reference) or is_vectorized(reference):
        return find_spec(reference if where else name)
    where = current_module(where)
    if callable(target := getattr(import_code(where), name, None)):
        return target
    if not name.isidentifier():
        return find_spec(name)
    env_id = current_id(name)
    return find_spec(env_id) if env_id else find_callable(f"{where}:{name}")
