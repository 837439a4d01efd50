"""How the masks of a discrete action space are laid out, and whether one is valid."""

import math
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from sb3x.errors import MaskError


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

    def flatten(self, mask: Any, owner: str) -> np.ndarray:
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
                raise self._wrong_shape(found, owner)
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

    def stack(self, masks: Any, n_envs: int, owner: str) -> np.ndarray:
        """A mask for each env as checked booleans of shape `[n_envs, width]`."""
        is_batch = isinstance(masks, np.ndarray) and masks.shape == (n_envs, self.width)
        if not (is_batch and masks.dtype == bool):
            if len(masks) != n_envs:
                raise MaskError(f"{owner} gave {len(masks)} action masks for {n_envs} envs.")
            masks = np.array([self.flatten(mask, owner) for mask in masks])
        self.require_legal_action(masks, owner)
        return masks

    def require_legal_action(self, masks: np.ndarray, owner: str) -> None:
        """Raise unless each choice in each row of `masks` has a legal option."""
        is_open = np.logical_or.reduceat(masks, self.offsets, axis=1)
        if np.count_nonzero(is_open) == is_open.size:  # Quicker than `all`, on so few.
            return
        row, choice = np.argwhere(~is_open)[0]
        copy = f" (env {row} of {len(masks)})" if len(masks) > 1 else ""
        part = f" for choice {choice}" if len(self.sizes) > 1 else ""
        raise MaskError(
            f"{owner}{copy} gave an action mask that is all False{part}, so no action is legal. "
            "Keep one action legal, or end the episode."
        )

    def count_illegal(self, actions: Any, masks: np.ndarray) -> int:
        """How many of the envs' actions break their mask or lie outside the space."""
        options = np.asarray(actions, dtype=np.int64).reshape(len(masks), -1) - self.start
        rows = np.arange(0, masks.size, self.width)[:, None]
        legal = masks.take(options + self.offsets + rows, mode="clip")
        legal &= (options >= 0) & (options < self.sizes)
        if np.count_nonzero(legal) == legal.size:
            return 0
        return len(masks) - int(np.count_nonzero(legal.all(axis=1)))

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

    def _wrong_shape(self, found: str, owner: str) -> MaskError:
        nested = ", or one row for each choice" if len(self.sizes) > 1 else ""
        if len(self.sizes) > 1 and not self.is_even:
            nested += ", which may be padded with False"
        if isinstance(self.space, spaces.MultiBinary):
            nested += ", or one value for each bit"
        return MaskError(
            f"{owner} gave an action mask of the wrong shape: got {found}, but {self.space} "
            f"needs shape ({self.width},){nested}."
        )
