"""Makes what `--env` names: an id, `module:Id-v0`, `module:callable` or `file.py:callable`."""

import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3x.envs.ids import creator_of, current_id, find_spec
from sb3x.errors import InputError, unknown
from sb3x.vec.factory import make_vec_env
from sb3x.vec.observations import parts_of

_PLAIN_OBSERVATIONS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_GYM_MAKE_ARGUMENTS = ("max_episode_steps", "disable_env_checker")


class EnvSource:
    def __init__(self, reference: str) -> None:
        self.reference = reference
        with blamed_on(reference):
            self._target = target = _find_target(reference)
            creator = creator_of(find_spec(target)) if isinstance(target, str) else target
            self._parameters = inspect.signature(creator).parameters
        self._extra_names = _GYM_MAKE_ARGUMENTS if isinstance(target, str) else ()

    def accepts(self, name: str) -> bool:
        takes_any = any(p.kind is p.VAR_KEYWORD for p in self._parameters.values())
        return takes_any or name in self._parameters or name in self._extra_names

    def make(self, env_kwargs: Mapping[str, Any], n_envs: int, seed: int) -> VecEnv:
        for name in env_kwargs:
            if not self.accepts(name):
                raise unknown(f"{self.reference} argument", name, self._parameters)
        with blamed_on(self.reference):
            venv = make_vec_env(self._target, n_envs, seed, env_kwargs=dict(env_kwargs))
        space = venv.observation_space
        if not all(isinstance(part, _PLAIN_OBSERVATIONS) for part in parts_of(space)):
            venv.close()
            raise InputError(
                f"SB3's policies cannot read the observations of {self.reference}: {space}. "
                "Wrap the env in gymnasium.wrappers.FlattenObservation."
            )
        return venv


def pinned(reference: str) -> str:
    """The same env, named so that it is found from any working directory where that can be."""
    path, _, name = reference.rpartition(":")
    return f"{Path(path).expanduser().resolve()}:{name}" if path.endswith(".py") else reference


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
        frames = traceback.extract_tb(error.__traceback__)
        frame = next(frame for frame in reversed(frames) if not frame.filename.startswith("<"))
        is_about_code = not isinstance(error, ModuleNotFoundError | SyntaxError)
        place = f" ({frame.filename}, line {frame.lineno})" if is_about_code else ""
        message = f"Cannot start {reference}: {type(error).__name__}: {error}{place}"
        raise InputError(message) from error


def _find_target(reference: str) -> str | Callable[..., gym.Env]:
    where, _, name = reference.rpartition(":")
    if not where:
        return find_spec(name).id
    module = _import_file(Path(where).expanduser()) if where.endswith(".py") else _import(where)
    if callable(target := getattr(module, name, None)):
        return target
    if not name.isidentifier():
        return find_spec(name).id
    if env_id := current_id(name):
        return env_id
    own_callables = [
        key for key, value in vars(module).items() if callable(value) and key[0] != "_"
    ]
    raise unknown(f"callable in {where}", name, own_callables)


def _import(module: str) -> ModuleType:
    _search_also(Path.cwd())  # As `python -m` does, and an installed command does not.
    return import_module(module)


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"The env file {path} does not exist.")
    path = path.resolve()
    _search_also(path.parent)  # For the modules beside it.
    # A prefix, so that a file called `random.py` does not displace the real module.
    name = f"_sb3x_env_{path.stem}"
    if getattr(sys.modules.get(name), "__file__", None) != str(path):
        spec: Any = importlib.util.spec_from_file_location(name, path)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_also(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
