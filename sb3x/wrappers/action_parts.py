"""How one part of an action is written as numbers from -1 to 1."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.errors import InputError
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.nesting import Keys, part_name, pick

# Beyond this, a bound is a way of writing infinity.
LARGEST_BOUND = 1e12
# More bins than this would be narrower than the steps between float32 numbers.
MOST_INTEGERS = 2**24


class Part(ABC):
    """A leaf of an action space, and its `slice` of the flat action."""

    def __init__(self, keys: Keys, space: Any, offset: int, width: int) -> None:
        self.keys = keys
        self.name = part_name("action", keys)
        self.space = space
        self.slice = slice(offset, offset + width)

    @abstractmethod
    def decode(self, entries: np.ndarray, mask: np.ndarray | None) -> Any:
        """`mask` is this part's own."""

    @abstractmethod
    def encode(self, action: Any) -> np.ndarray:
        """The entries for this part of a whole action."""

    def _value_in(self, action: Any, low: Any, high: Any) -> np.ndarray:
        value = np.asarray(pick(action, "action", self.keys))
        if value.dtype.kind in "biuf" and value.size == math.prod(self.space.shape):
            value = value.reshape(self.space.shape)
            if self.space.dtype.kind == "f":
                value = value.astype(self.space.dtype)
            elif value.dtype.kind == "f":
                value = np.rint(value)
            if np.all((low <= value) & (value <= high)):
                return value.astype(self.space.dtype)
        raise InputError(f"{self.name} is {value}, which is not in {self.space}.")


class Floats(Part):
    def __init__(self, keys: Keys, space: spaces.Box, offset: int) -> None:
        super().__init__(keys, space, offset, space.low.size)
        low, high = space.low.astype(float).ravel(), space.high.astype(float).ravel()
        if np.any(np.maximum(-low, high) > LARGEST_BOUND):
            raise InputError(
                f"{self.name} is {space}, and cannot be scaled from -1..1: its bounds must lie "
                f"within ±{LARGEST_BOUND:g}. Give it the range that is worth exploring."
            )
        self._low, self._high, self._span = low, high, high - low

    def decode(self, entries: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        values = (self._low + _share(entries) * self._span).clip(self._low, self._high)
        return values.astype(self.space.dtype).reshape(self.space.shape)

    def encode(self, action: Any) -> np.ndarray:
        values = self._value_in(action, self.space.low, self.space.high).ravel()
        return 2 * (values - self._low) / np.where(self._span > 0, self._span, 1) - 1


class Integers(Part):
    """Each integer has a bin of the same width."""

    def __init__(self, keys: Keys, space: spaces.Box, offset: int) -> None:
        super().__init__(keys, space, offset, space.low.size)
        counts = space.high.astype(object) - space.low.astype(object) + 1  # These cannot overflow.
        if not space.is_bounded() or np.any(counts > MOST_INTEGERS):
            raise InputError(
                f"{self.name} is {space}, and cannot be scaled from -1..1: it must have bounds, "
                f"with at most {MOST_INTEGERS:,} integers between them."
            )
        self._counts = np.ravel(counts).astype(float)
        self._low = space.low.ravel().astype(np.uint64 if space.dtype.kind == "u" else np.int64)

    @property
    def counts(self) -> np.ndarray:
        return self._counts

    def decode(self, entries: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        bins = np.minimum(_share(entries) * self._counts, self._counts - 1).astype(self._low.dtype)
        return (self._low + bins).astype(self.space.dtype).reshape(self.space.shape)

    def encode(self, action: Any) -> np.ndarray:
        values = self._value_in(action, self.space.low, self.space.high).ravel()
        return (2 * (values.astype(self._low.dtype) - self._low) + 1) / self._counts - 1


class Choices(Part):
    """An entry for each option. In each choice, the largest legal one wins."""

    def __init__(self, keys: Keys, layout: MaskLayout, offset: int) -> None:
        self.layout = layout
        self._is_binary = isinstance(layout.space, spaces.MultiBinary)
        # A bit needs only one entry: that for "on", against a fixed 0 for "off".
        width = len(layout.sizes) if self._is_binary else layout.width
        super().__init__(keys, layout.space, offset, width)

    def scores(self, entries: np.ndarray) -> np.ndarray:
        """One for each option, along the last axis."""
        if not self._is_binary:
            return entries
        return np.stack([np.zeros_like(entries), entries], -1).reshape(*entries.shape[:-1], -1)

    def decode(self, entries: np.ndarray, mask: np.ndarray | None) -> Any:
        entries = self.scores(entries)
        if mask is not None:
            entries = np.where(mask, np.nan_to_num(entries, neginf=-1e300), -np.inf)
        return self.value_of([row.argmax() for row in np.split(entries, self.layout.offsets[1:])])

    def encode(self, action: Any) -> np.ndarray:
        entries = np.full(self.layout.width, -1.0)
        entries[self.layout.offsets + self.options_in(action)] = 1
        return entries[1::2] if self._is_binary else entries

    def value_of(self, options: Any) -> Any:
        """The member of the space that has these options, counted from 0."""
        values = (self.layout.start + options).astype(self.space.dtype).reshape(self.space.shape)
        return values[()] if isinstance(self.space, spaces.Discrete) else values

    def options_in(self, action: Any) -> np.ndarray:
        high = (self.layout.start + self.layout.sizes - 1).reshape(self.space.shape)
        low = high - self.layout.sizes.reshape(self.space.shape) + 1
        return self._value_in(action, low, high).ravel().astype(np.int64) - self.layout.start


def part_for(keys: Keys, space: Any, offset: int) -> Part:
    if layout := MaskLayout.of(space):
        return Choices(keys, layout, offset)
    if isinstance(space, spaces.Box):
        return (Floats if space.low.dtype.kind == "f" else Integers)(keys, space, offset)
    raise InputError(
        f"{part_name('action', keys)} is {space}, which cannot be flattened. Build actions from "
        "Box, Discrete, MultiDiscrete and MultiBinary, in Tuples and Dicts."
    )


def _share(entries: np.ndarray) -> np.ndarray:
    return (entries.clip(-1, 1) + 1) / 2
