"""The user's callbacks and log writers, which a config names."""

import inspect
import pickle
from contextlib import suppress
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import KVWriter, make_output_format

from sb3x import objects
from sb3x.config.run_config import Call, RunConfig, name_and_kwargs
from sb3x.errors import InputError, unknown
from sb3x.run.folder import RunFolder
from sb3x.user_code import REFERENCE, blamed_on, find_callable

_SB3_WRITERS = ("stdout", "json")


class UserCallbacks(CallbackList):
    """Its state is the attributes that training has changed in them, where those pickle."""

    def __init__(self, config: RunConfig, folder: RunFolder) -> None:
        super().__init__([_make(call, BaseCallback, config, folder) for call in config.callbacks])
        self._at_first = [_attributes(callback) for callback in self.callbacks]

    def state_dict(self) -> dict[str, Any]:
        return {
            f"{index} {type(callback).__name__}": dict(
                _attributes(callback).items() - first.items()
            )
            for index, (callback, first) in enumerate(
                zip(self.callbacks, self._at_first, strict=True)
            )
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for index, callback in enumerate(self.callbacks):
            if callback.n_calls:  # It is the very one that ran before.
                self._at_first[index] = {}
                continue
            for name, pickled in state.get(f"{index} {type(callback).__name__}", {}).items():
                with suppress(AttributeError, ImportError):  # Its class has gone.
                    setattr(callback, name, pickle.loads(pickled))


def log_writers(config: RunConfig, folder: RunFolder, steps: int) -> list[KVWriter]:
    """`steps` are those before this stretch of the run, which gets files of its own."""
    writers = []
    for call in config.log_writers:
        if REFERENCE.fullmatch(name := name_and_kwargs(call)[0]):
            writers.append(_make(call, KVWriter, config, folder))
        else:
            writers.append(make_output_format(name, str(folder.path), f"-{steps}" if steps else ""))
    return writers


def require_found(config: RunConfig) -> None:
    """Before a run claims its folder."""
    for name, _ in map(name_and_kwargs, [*config.callbacks, *config.log_writers]):
        if REFERENCE.fullmatch(name):
            with blamed_on(name):
                find_callable(name)
        elif name not in _SB3_WRITERS:
            raise unknown("log writer", name, [*_SB3_WRITERS, "file.py:Class"])


def _make(call: Call, kind: type, config: RunConfig, folder: RunFolder) -> Any:
    """A class or a function gets the run's `folder` and `config`, if it has such arguments."""
    name, kwargs = name_and_kwargs(call)
    with blamed_on(name):
        made = find_callable(name)
        if callable(made) and not isinstance(made, kind):
            parameters = inspect.signature(made).parameters
            offered = {"folder": folder.path, "config": config.model_dump()}
            kwargs = {key: offered[key] for key in offered if key in parameters} | kwargs
            if (
                kind is BaseCallback
                and inspect.isfunction(made)
                and len(parameters) == 2 + len(kwargs)
            ):
                return ConvertCallback(made)  # SB3's older form, of locals and globals.
            made = made(**objects.loaded(kwargs))
    if not isinstance(made, kind):
        raise InputError(f"{name} is no {kind.__name__} of SB3's, and does not make one.")
    return made


def _attributes(callback: BaseCallback) -> dict[str, bytes]:
    pickled = {}
    for name, value in vars(callback).items():
        is_data = type(value).__module__.partition(".")[0] in ("builtins", "collections", "numpy")
        if is_data and not callable(value) and name not in objects.RUN_ATTRIBUTES:
            with suppress(Exception):
                pickled[name] = pickle.dumps(value)
    return pickled
