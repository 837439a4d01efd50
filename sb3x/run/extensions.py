"""The user's callbacks and log writers, which a config names."""

import inspect
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import KVWriter, make_output_format

from sb3x import objects
from sb3x.config.run_config import Call, RunConfig, name_and_kwargs
from sb3x.errors import InputError, unknown
from sb3x.run.folder import RunFolder
from sb3x.user_code import REFERENCE, blamed_on, find_callable

_SB3_WRITERS = ("stdout", "json", "log")
_ALWAYS_ON = ("csv", "tensorboard")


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
        elif name not in _ALWAYS_ON:
            writers.append(make_output_format(name, str(folder.path), f"-{steps}" if steps else ""))
    return writers


def require_found(config: RunConfig) -> None:
    """Before a run claims its folder."""
    for calls, kind in ((config.callbacks, BaseCallback), (config.log_writers, KVWriter)):
        for call in calls:
            if REFERENCE.fullmatch(name := name_and_kwargs(call)[0]):
                _maker(call, kind, config, Path())
            elif name not in (*_SB3_WRITERS, *_ALWAYS_ON):
                raise unknown("log writer", name, [*_SB3_WRITERS, "file.py:Class"])


def _make(call: Call, kind: type, config: RunConfig, folder: RunFolder) -> Any:
    with blamed_on(name := name_and_kwargs(call)[0]):
        made = _maker(call, kind, config, folder.path)()
    if not isinstance(made, kind):
        raise InputError(f"{name} gave {made!r}, which is no {kind.__name__} of SB3's.")
    return made


def _maker(call: Call, kind: type, config: RunConfig, folder: Path) -> Callable[[], Any]:
    """A class or a function gets the run's `folder` and `config`, if it has such arguments."""
    name, kwargs = name_and_kwargs(call)
    with blamed_on(name):
        found = find_callable(name)
        if isinstance(found, kind):
            return lambda: found
        if not callable(found) or (isinstance(found, type) and not issubclass(found, kind)):
            raise InputError(f"{name} is no {kind.__name__} of SB3's, and does not make one.")
        signature = inspect.signature(found)
        offered = {"folder": folder, "config": config.model_dump()}
        kwargs = {key: offered[key] for key in offered if key in signature.parameters} | kwargs
        is_old_form = inspect.isfunction(found) and len(signature.parameters) == 2 and not kwargs
        if kind is BaseCallback and is_old_form:  # SB3's function of locals and globals.
            return partial(ConvertCallback, found)
        signature.bind(**kwargs)
        return partial(found, **objects.loaded(kwargs))


def _attributes(callback: BaseCallback) -> dict[str, bytes]:
    pickled = {}
    for name, value in vars(callback).items():
        is_data = type(value).__module__.partition(".")[0] in ("builtins", "collections", "numpy")
        if is_data and not callable(value) and name not in objects.RUN_ATTRIBUTES:
            with suppress(Exception):
                pickled[name] = pickle.dumps(value)
    return pickled
