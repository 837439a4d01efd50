"""Checks of single settings. Each gives the value as the engine takes it."""

from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from sb3x.errors import InputError, listed, nearest


def asset(name: object, owner: str, assets: tuple[str, ...]) -> str:
    if str(name) in assets:
        return str(name)
    if not isinstance(name, str):
        hint = "Put it in quotes: YAML reads ON as true, and 0700 as 700."
    elif match := nearest(name, assets):
        hint = f"Did you mean {match!r}?"
    else:
        hint = f"They have {listed(assets)}."
    raise InputError(f"{owner} names {name!r}, which the prices do not have. {hint}")


def share(name: str, value: Any) -> float:
    if not (is_number(value) and 0 < value <= 1):
        raise InputError(f"{name} is a share of wealth, above 0 and at most 1, not {value!r}.")
    return float(value)


def at_least_zero(name: str, value: Any) -> float:
    if not (is_number(value) and 0 <= value < np.inf):
        raise InputError(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)


def row_count(name: str, value: Any) -> int:
    if not is_count(value):
        raise InputError(f"{name} must be a whole number of rows, at least 1, not {value!r}.")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


def is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str) and len(value) > 0


def is_count(value: Any) -> bool:
    return is_number(value) and value >= 1 and value % 1 == 0


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
