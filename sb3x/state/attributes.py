"""The attributes that a user's subclass sets, which so resume with no code for it."""

import dis
import inspect
from collections import deque
from typing import Any

import joblib
import numpy as np
import torch as th

from sb3x.fast.gate import is_stock_module

_PLAIN = int | float | str | bytes | np.number | np.bool_ | np.random.Generator | None


def own_attributes(thing: Any) -> list[str]:
    """The names that the methods of its classes assign to, but for the stock classes."""
    classes = [base for base in type(thing).__mro__[:-1] if not is_stock_module(base.__module__)]
    methods = [each for base in classes for each in vars(base).values() if inspect.isfunction(each)]
    steps = (step for method in methods for step in dis.get_instructions(inspect.unwrap(method)))
    return sorted({step.argval for step in steps if step.opname == "STORE_ATTR"})


class ChangedAttributes:
    """Those of plain data that are not as they were at first. So a setting is never put back."""

    def __init__(self, owner: Any) -> None:
        self._owner, self._names = owner, own_attributes(owner)
        self._at_first = {name: joblib.hash(value) for name, value in self._data().items()}

    def state_dict(self) -> dict[str, Any]:
        data = self._data().items()
        return {name: each for name, each in data if joblib.hash(each) != self._at_first.get(name)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self._owner).update(state)

    def _data(self) -> dict[str, Any]:
        own = vars(self._owner)
        return {name: own[name] for name in self._names if name in own and _is_plain(own[name])}


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if type(value) in (list, tuple, set, frozenset, deque):
        return all(map(_is_plain, value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biufcSU"
    return not value.requires_grad if type(value) is th.Tensor else isinstance(value, _PLAIN)
