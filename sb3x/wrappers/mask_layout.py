"""How the masks of an action space are laid out, and whether one is valid."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from sb3x.errors import MaskError
from sb3x.types import Masks
from sb3x.wrappers.nesting import Keys, children, is_nested, leaves, part_name
from sb3x.wrappers.stack import NEXT_MASK_METHOD

RawMask = np.ndarray | Sequence[Any] | Mapping[Any, Any]
"""One env's mask as a user gives it: flat, a row for each choice, or nested as the space is."""


class MaskLayout:
    """A discrete action as a row of choices. A flat mask lists their options, choice by choice.

    `Discrete(n)` is one choice of n options, and `MultiBinary(n)` is n choices of two.
    """

    def __init__(self, space: Space[Any], sizes: Any, start: Any = 0) -> None:
        self.space = space
        self.sizes = np.asarray(sizes, dtype=np.int64).ravel()
        self.start = np.asarray(start, dtype=np.int64).ravel()
        self.offsets = np.cumsum(self.sizes) - self.sizes
        self.width = int(self.sizes.sum())
        self.is_even = bool((self.sizes == self.sizes[0]).all())

    @property
    def starts(self) -> np.ndarray:
        """`start`, with a number for each choice."""
        return self.start + np.zeros_like(self.sizes)

    @classmethod
    def of(cls, space: Space[Any]) -> Self | None:
        """The layout of `space`, or None if it cannot be masked."""
        if isinstance(space, spaces.Discrete):
            return cls(space, space.n, space.start)
        if isinstance(space, spaces.MultiDiscrete):
            return cls(space, space.nvec, space.start)
        if isinstance(space, spaces.MultiBinary):
            return cls(space, [2] * math.prod(space.shape))
        return None

    def flatten(self, mask: RawMask | None, owner: str) -> Masks:
        """One env's mask, flat or nested, as a row of booleans. `owner` is named in errors."""
        try:
            values = np.asarray(mask)
        except ValueError:  # Rows of unequal length.
            values = self._join(mask, owner)
        else:
            if values.dtype == object and values.ndim == 1:
                values = self._join(values, owner)
        if values.shape != (self.width,):
            if self._is_padded(values):
                values = values[np.arange(values.shape[1]) < self.sizes[:, None]]
            elif self._is_by_bit(values.shape):  # A bit may always be off.
                values = np.stack([np.ones_like(values), values], axis=-1)
            elif not self._fits(values.shape):
                found = "None" if mask is None else f"shape {values.shape}"
                raise self._wrong_shape(found, owner, self.advice_on(values.shape))
            values = values.reshape(self.width)
        if values.dtype == bool:
            return values
        legal = values == 1
        # Catches lists of legal indices, and additive masks in which 0 means legal.
        if not (legal | (values == 0)).all():
            raise MaskError(
                f"{owner} gave an action mask with values other than True/False or 1/0: {values}."
            )
        return legal

    def stack(self, masks: np.ndarray | Sequence[RawMask], n_envs: int, owner: str) -> Masks:
        """A mask for each env as `[n_envs, width]`. Each choice must have a legal option."""
        shape = n_envs, self.width
        if not (isinstance(masks, np.ndarray) and masks.shape == shape and masks.dtype == bool):
            if len(masks) != n_envs:
                raise MaskError(f"{owner} gave {len(masks)} action masks for {n_envs} envs.")
            masks = np.array([self.flatten(mask, owner) for mask in masks])
        is_open = np.logical_or.reduceat(masks, self.offsets, axis=1)
        if np.count_nonzero(is_open) == is_open.size:  # Quicker than `all`, on so few.
            return masks
        row, choice = np.argwhere(~is_open)[0]
        copy = f" (env {row} of {len(masks)})" if len(masks) > 1 else ""
        part = f" for choice {choice}" if len(self.sizes) > 1 else ""
        raise MaskError(
            f"{owner}{copy} gave an action mask that is all False{part}, so no action is legal. "
            "Keep one action legal, or end the episode."
        )

    def count_illegal(self, actions: np.ndarray, masks: Masks) -> int:
        """How many of the envs' actions break their mask or lie outside the space."""
        options = np.asarray(actions, dtype=np.int64).reshape(len(masks), -1) - self.start
        rows = np.arange(0, masks.size, self.width)[:, None]
        legal = masks.take(options + self.offsets + rows, mode="clip")
        legal &= (options >= 0) & (options < self.sizes)
        if np.count_nonzero(legal) == legal.size:
            return 0
        return len(masks) - int(np.count_nonzero(legal.all(axis=1)))

    def advice_on(self, shape: tuple[int, ...]) -> str:
        """For a mask that does not fit: a sentence, if it has an entry for each combination."""
        if len(self.sizes) == 1 or math.prod(shape) != math.prod(self.sizes.tolist()):
            return ""
        return (
            " That looks like a table of all the combinations. For choices that depend on each "
            f"other, define {NEXT_MASK_METHOD}(chosen), which gives the mask of the next choice."
        )

    def _is_padded(self, values: np.ndarray) -> bool:
        """Whether it has a row for each choice, filled up with False to the widest."""
        if self.is_even or values.shape != (len(self.sizes), self.sizes.max()):
            return False
        return not values[np.arange(values.shape[1]) >= self.sizes[:, None]].any()

    def _is_by_bit(self, shape: tuple[int, ...]) -> bool:
        is_bits = isinstance(self.space, spaces.MultiBinary)
        return is_bits and shape in (self.space.shape, self.sizes.shape)

    def _fits(self, shape: tuple[int, ...]) -> bool:
        if not shape or math.prod(shape) != self.width:
            return False
        # The size alone would let a transposed mask through.
        has_row_per_choice = self.is_even and shape[-1] == self.sizes[0]
        return len(self.sizes) == 1 or has_row_per_choice or shape[-1] == self.width

    def _join(self, rows: Any, owner: str) -> np.ndarray:
        lengths = [np.size(row) for row in rows]
        if lengths != self.sizes.tolist():
            raise self._wrong_shape(f"rows of lengths {lengths}", owner)
        return np.concatenate([np.ravel(row) for row in rows])

    def _wrong_shape(self, found: str, owner: str, advice: str = "") -> MaskError:
        nested = ", or one row for each choice" if len(self.sizes) > 1 else ""
        if len(self.sizes) > 1 and not self.is_even:
            nested += ", which may be padded with False"
        if isinstance(self.space, spaces.MultiBinary):
            nested += ", or one value for each bit"
        return MaskError(
            f"{owner} gave an action mask of the wrong shape: got {found}, but {self.space} "
            f"needs shape ({self.width},){nested}.{advice}"
        )


def mask_layout(space: Any) -> MaskLayout | None:
    """The layout of the choices in any action space, or None if it has none."""
    if not is_nested(space):
        return MaskLayout.of(space)
    parts = [layout for _, leaf in leaves(space) if (layout := MaskLayout.of(leaf))]
    if not parts:
        return None
    sizes, starts = zip(*((part.sizes, part.starts) for part in parts), strict=True)
    return NestedMaskLayout(space, np.concatenate(sizes), np.concatenate(starts))


class NestedMaskLayout(MaskLayout):
    """Also reads a mask in the space's own structure, where None or no key leaves a part free."""

    def flatten(self, mask: RawMask | None, owner: str) -> Masks:
        if mask is None:
            raise self._wrong_shape("None", owner)
        return _flatten(self.space, mask, owner, ())


def _flatten(space: Any, mask: Any, owner: str, keys: Keys) -> Masks:
    name = part_name("action", keys)
    if is_nested(space) and _mirrors(space, mask):
        parts, given = dict(children(space)), dict(children(mask))
        if strays := [key for key in given if key not in parts]:
            raise MaskError(f"{owner} gave a mask for {strays[0]!r}, which {name} does not have.")
        rows = [_flatten(part, given.get(key), owner, (*keys, key)) for key, part in parts.items()]
        return np.concatenate([np.zeros(0, dtype=bool), *rows])
    layout = mask_layout(space)
    if mask is None:
        return np.ones(layout.width if layout else 0, dtype=bool)
    if layout is None:
        raise MaskError(f"{owner} gave a mask for {name}, which is not a choice. Give None for it.")
    return MaskLayout.flatten(layout, mask, f"{owner}, for {name}," if keys else owner)


def _mirrors(space: Any, mask: Any) -> bool:
    """Whether `mask` has an entry for each part, as against for each option or each choice."""
    if isinstance(space, Mapping | spaces.Dict):
        return isinstance(mask, Mapping)
    if not isinstance(mask, tuple | list) or len(mask) != len(space):
        return False
    if any(entry is None for _, entry in leaves(mask)):
        return True
    return all(map(mask_layout, space)) and not any(map(np.isscalar, mask))
