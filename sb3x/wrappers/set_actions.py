"""Reads an action space as outputs that point at the rows of sets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError, unknown
from sb3x.wrappers.set_layout import SetLayout


@dataclass(frozen=True)
class Target:
    """A stretch of the policy's outputs: `per_row` for each row of a set, and then `extra`."""

    rows: str | None
    """The set's name. With None there are only the extra outputs."""
    per_row: int = 0
    extra: int = 0

    def size(self, sizes: Mapping[str, int]) -> int:
        return self.extra + (0 if self.rows is None else self.per_row * sizes[self.rows])


@dataclass(frozen=True)
class ActionTargets:
    """It holds for any number of rows."""

    targets: tuple[Target, ...]
    choices_per_row: tuple[int, ...] = ()
    """How many options each of a row's own choices has. Without any, a target is one choice."""

    @classmethod
    def of(
        cls, space: Any, sizes: Mapping[str, int], points_at: Any = None, per_row: int | None = None
    ) -> "ActionTargets":
        """`sizes` are the sets' numbers of rows. The last two arguments are `SetPolicy`'s."""
        if isinstance(space, spaces.Discrete):
            return cls((_target(int(space.n), sizes, points_at, per_row),))
        if isinstance(space, spaces.Box):
            size = int(np.prod(space.shape))
            if len(space.shape) > 1:
                per_row = per_row or size // space.shape[0]
            return cls((_target(size, sizes, points_at, per_row, may_repeat=True),))
        if not isinstance(space, spaces.MultiDiscrete | spaces.MultiBinary):
            raise InputError(f"SetPolicy cannot act in {space}. Build the env with make_vec_env.")
        counts = _option_counts(space)
        is_each_named = isinstance(points_at, list | tuple)
        repeats = {
            name: counts[: len(counts) // rows]
            for name, rows in sizes.items()
            if counts == counts[: len(counts) // rows] * rows and (rows > 1 or len(counts) == 1)
        }
        if (
            points_at is not False
            and not is_each_named
            and points_at in (None, *repeats)
            and repeats
        ):
            name = points_at or _only({name: len(each) for name, each in repeats.items()})
            return cls((Target(name, sum(repeats[name])),), repeats[name])
        if isinstance(space, spaces.MultiBinary):
            return cls((Target(None, extra=sum(counts)),))
        names = points_at if is_each_named else [points_at] * len(counts)
        if len(names) != len(counts):
            raise InputError(f"points_at needs a set, or false, for each of {len(counts)} choices.")
        pairs = zip(counts, names, strict=True)
        return cls(tuple(_target(count, sizes, name, per_row) for count, name in pairs))

    @property
    def points(self) -> bool:
        return any(target.rows is not None for target in self.targets)

    def space_for(self, space: Any, sizes: Mapping[str, int]) -> spaces.Space[Any]:
        """`space`, for sets of these sizes."""
        first = self.targets[0]
        if not self.points:
            return space
        if isinstance(space, spaces.Discrete):
            return spaces.Discrete(first.size(sizes), start=space.start)
        if isinstance(space, spaces.Box):
            low, high = (_stretched(bound, first, sizes) for bound in (space.low, space.high))
            return spaces.Box(low, high, dtype=space.dtype)
        if not self.choices_per_row:
            counts = [target.size(sizes) for target in self.targets]
            return spaces.MultiDiscrete(counts, start=space.start)
        counts = list(self.choices_per_row) * sizes[str(first.rows)]
        if isinstance(space, spaces.MultiBinary):
            return spaces.MultiBinary(len(counts))
        return spaces.MultiDiscrete(counts, start=np.resize(space.start, len(counts)))

    def among_present(self, markers: Mapping[str, Any], masks: np.ndarray) -> np.ndarray:
        """`masks`, less the options that pick an absent row, wherever that leaves any.

        `markers` has an array of `[batch, row]` for each set.
        """
        if self.choices_per_row:
            return masks
        sizes = {name: marker.shape[1] for name, marker in markers.items()}
        ends = np.cumsum([target.size(sizes) for target in self.targets])
        choices = np.split(masks.copy(), ends[:-1], axis=1)
        for target, legal in zip(self.targets, choices, strict=True):
            if target.rows is not None:
                there = markers[target.rows].repeat(target.per_row, axis=1)
                left = legal & np.pad(there, ((0, 0), (0, target.extra)), constant_values=True)
                np.copyto(legal, left, where=left.any(axis=1, keepdims=True))
        return np.concatenate(choices, axis=1)

    def describe(self, space: Any) -> str:
        if not self.points:
            return "the action points at no row"
        names = [each.rows or "the table" for each in self.targets if each.rows is not None]
        if self.choices_per_row or isinstance(space, spaces.Box):
            return f"the action has a part for each row of {names[0]}"
        extra = sum(each.extra for each in self.targets if each.rows is not None)
        text = f"the action picks a row of {' and of '.join(names)}"
        return text + (f", or one of {extra} more options" if extra else "")


def _option_counts(space: Any) -> tuple[int, ...]:
    if isinstance(space, spaces.MultiBinary):
        return (2,) * int(np.prod(space.shape))
    return tuple(space.nvec.ravel().tolist())


def _target(
    size: int, sizes: Mapping[str, int], name: Any, per_row: int | None, may_repeat: bool = False
) -> Target:
    """With `may_repeat`, a whole multiple of a set's rows needs no `per_row` to say so."""
    if name is False:
        return Target(None, extra=size)
    if name is not None and name not in list(sizes):
        raise unknown("set for points_at", name, sizes)
    candidates = {}
    for each, rows in sizes.items():
        outputs = per_row or (size // rows if may_repeat and size % rows == 0 else 1)
        if name in (None, each) and outputs * rows <= size:
            candidates[each] = Target(each, outputs, size - outputs * rows)
    if not candidates and (name is not None or per_row):
        raise InputError(f"The action has {size} options or numbers, too few for the rows {sizes}.")
    if not candidates:
        return Target(None, extra=size)
    best = _only({each: (target.extra, target.per_row) for each, target in candidates.items()})
    if per_row is None and candidates[best].extra >= max(sizes[best], 3):
        raise InputError(
            f"The action has {size} options or numbers for {sizes[best]} rows. In policy_kwargs, "
            "say how many each has, as per_row=1, or that none has any, as points_at=false."
        )
    return candidates[best]


def _only(misfits: Mapping[str, Any]) -> str:
    """The set that fits best."""
    best = [name for name, misfit in misfits.items() if misfit == min(misfits.values())]
    if len(best) > 1:
        raise InputError(
            f"The action may point at {' or '.join(best)}, which have as many rows. Say which in "
            f"policy_kwargs, as points_at={best[0]}. If they are the same items, join them with "
            f"sets={{items: [{', '.join(best)}]}}."
        )
    return best[0]


def _stretched(bound: np.ndarray, target: Target, sizes: Mapping[str, int]) -> np.ndarray:
    """Every row gets the bounds of the first."""
    flat = bound.ravel()
    rows = np.tile(flat[: target.per_row], sizes[str(target.rows)])
    return np.concatenate([rows, flat[len(flat) - target.extra :]]).reshape(-1, *bound.shape[1:])


def read_as_sets(
    observations: spaces.Space[Any], actions: spaces.Space[Any]
) -> tuple[SetLayout, ActionTargets] | None:
    """As `SetPolicy` would with no arguments. None if it could not."""
    try:
        layout = SetLayout.of(observations)
        return layout, ActionTargets.of(actions, layout.sizes(observations))
    except InputError:
        return None


def describe_as_sets(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> str | None:
    """In words, and only if the actions do seem to point at rows."""
    if (found := read_as_sets(observations, actions)) is None:
        return None
    layout, targets = found
    sizes = layout.sizes(observations)
    # A stack of a few frames, or a board, may fit by chance.
    likely = (each.rows for each in targets.targets if each.extra <= 2)
    if not any(name is not None and sizes[name] > 4 for name in likely):
        return None
    return f"{layout.describe(observations)}; {targets.describe(actions)}"
