"""Checks of an env's arguments."""

from numbers import Integral
from typing import Any

from sb3x.errors import InputError


def count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)
