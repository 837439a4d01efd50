"""Refuses settings that cannot fit in memory, before anything is allocated.

Each figure is the least that is needed, so no run that would have worked is refused.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import prod
from typing import Any

import psutil
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.vec.observations import parts_of

_FLOAT = 4
# A weight, its gradient, and what an optimizer keeps of it.
_BYTES_A_WEIGHT = 3 * _FLOAT
_WIDTHS = ("net_arch", "head_arch")


def require_room(hyperparams: Mapping[str, Any], space: spaces.Space[Any], n_envs: int) -> None:
    room = psutil.virtual_memory().total + psutil.swap_memory().total
    for name, value, size in _needs(hyperparams, space, n_envs):
        if size > room:
            raise InputError(
                f"{name}={value} needs {size / 1e9:,.0f} GB of memory or more, and this machine "
                f"has {room / 1e9:,.0f}. Lower it."
            )


def _needs(
    hyperparams: Mapping[str, Any], space: spaces.Space[Any], n_envs: int
) -> Iterator[tuple[str, Any, float]]:
    parts: list[Any] = list(parts_of(space))
    observation = sum(prod(part.shape) * part.dtype.itemsize for part in parts)
    # Replay keeps one new frame of a stack for each step. Each part is an array of its own.
    frame = max(prod(part.shape[len(part.shape) > 1 :]) * part.dtype.itemsize for part in parts)
    sizes = {"buffer_size": frame, "batch_size": 2 * observation + 4 * _FLOAT}
    if "buffer_size" not in hyperparams:  # There, a batch is at most the rollout.
        sizes = {"n_steps": n_envs * (observation + 4 * _FLOAT)}
    for name, size in sizes.items():
        if isinstance(value := hyperparams.get(name), int):
            yield name, value, value * size
    options = hyperparams.get("policy_kwargs") or {}
    for name in _WIDTHS:
        towers = options.get(name) or []
        for widths in towers.values() if isinstance(towers, Mapping) else [towers]:
            weights = sum(map(prod, pairwise([1, *widths, 1])))
            yield name, towers, weights * _BYTES_A_WEIGHT
