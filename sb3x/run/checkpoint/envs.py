"""The state of a run's envs in mid-episode.

An env may be anyone's code, so this is a pickle, of each layer's attributes. It goes back into
layers that were made afresh, and only if their `Origin` is as it was.
"""

import io
import pickle
from typing import Any

import cloudpickle
from gymnasium.utils import EzPickle
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnvWrapper, VecNormalize

from sb3x.errors import InputError
from sb3x.run.checkpoint.origin import Origin
from sb3x.run.env_source import task_of
from sb3x.vec.turns import seats_of
from sb3x.wrappers.stack import layers


class EnvsLostError(Exception):
    """The message says why their state cannot be put back."""


def env_state(model: BaseAlgorithm, origin: Origin) -> dict[str, Any]:
    """If the envs cannot be saved, this holds the reason."""
    parts, kept = _parts(model)
    file = io.BytesIO()
    pickler = _Pickler(file, [*parts, *kept])
    try:
        pickler.dump([_state_of(part) for part in parts])
    except Exception as error:
        return {"lost_because": f"their state cannot be saved ({str(error).rstrip('.')})"}
    kinds = pickler.kinds | {type(part) for part in parts}
    modules = {base.__module__ for kind in kinds for base in kind.__mro__}
    made_from = {"code": origin.code(modules), "classes_from": sorted(modules), "data": origin.data}
    return {**made_from, "pickle": file.getvalue()}


def restore_envs(model: BaseAlgorithm, state: dict[str, Any], origin: Origin) -> None:
    if "lost_because" in state:
        raise EnvsLostError(state["lost_because"])
    parts, kept = _parts(model)
    try:
        if change := origin.change_since(state):
            raise ImportError(change)
        stored = _Unpickler(io.BytesIO(state["pickle"]), [*parts, *kept]).load()
        pairs = list(zip(parts, stored, strict=True))
    except Exception as error:
        raise EnvsLostError(f"their saved state no longer fits ({error})") from error
    for part, attributes in pairs:
        if hasattr(type(part), "__setstate__"):
            part.__setstate__(attributes)
        else:
            vars(part).update(attributes)
    try:
        for seat in seats_of(parts[0]):
            seat.game.replay()
    except InputError as error:
        raise EnvsLostError(str(error)) from error


def _parts(model: BaseAlgorithm) -> tuple[list[Any], list[Any]]:
    """The layers to save, and what they may refer to without saving it."""
    venv: Any = model.env
    data = task_of(venv).data
    parts: list[Any] = []
    kept: list[Any] = [model, *([] if data is None else [data])]
    while isinstance(venv, VecEnvWrapper):
        (kept if isinstance(venv, VecNormalize) else parts).append(venv)
        kept.append(venv.class_attributes)
        venv = venv.venv
    envs = [layer for env in getattr(venv, "envs", ()) for layer in layers(env)]
    kept += [fixture for seat in seats_of(venv) for fixture in seat.fixtures()]
    return [*parts, venv, *envs], kept


def _state_of(part: Any) -> Any:
    _refuse_remade(part)
    state = part.__getstate__()
    if not (isinstance(state, dict) or hasattr(type(part), "__setstate__")):
        raise TypeError(f"{type(part).__name__} has __slots__")
    return state


def _refuse_remade(value: Any) -> None:
    if isinstance(value, EzPickle):
        raise TypeError(f"a pickle of {type(value).__name__} holds only its arguments")


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, standing: list[Any]) -> None:
        super().__init__(file)
        self._numbers = {id(value): number for number, value in enumerate(standing)}
        self.kinds: set[type] = set()

    def persistent_id(self, value: Any) -> int | None:
        if (number := self._numbers.get(id(value))) is None and type(value) not in self.kinds:
            _refuse_remade(value)
            self.kinds.add(type(value))
        return number


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, standing: list[Any]) -> None:
        super().__init__(file)
        self._standing = standing

    def persistent_load(self, number: int) -> Any:
        return self._standing[number]
