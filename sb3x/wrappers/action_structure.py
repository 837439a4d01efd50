"""An action as an ordered list of parts, each of which gets a distribution of its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from gymnasium import spaces

from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.action_parts import Choices, Integers
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.parameterised import owners_of_parts

NONE = -1
# A longer range of integers is drawn as a float is, since its entropy is a sum over them all.
MOST_LEVELS = 64


@dataclass(frozen=True)
class ActionStructure:
    """The choices in order, and then the numbers. It is plain data, which a zip keeps.

    A column is one of the policy's outputs. In a flat Box it is also that entry of the action.
    """

    sizes: tuple[int, ...]
    """How many options each choice has."""
    option_columns: tuple[int, ...]
    """`NONE` for the "off" of a bit, whose logit is 0."""
    is_box: bool = False
    number_columns: tuple[int, ...] = ()
    levels: tuple[int, ...] = ()
    """How many integers each number stands for, or 0 for a float."""
    owners: tuple[int, ...] = ()
    """The option of the first choice under which each number counts, or `NONE` for any."""

    @classmethod
    def of_choices(cls, layout: MaskLayout, has_one_logit_per_bit: bool) -> Self:
        columns = _bits(range(len(layout.sizes))) if has_one_logit_per_bit else range(layout.width)
        return cls(tuple(layout.sizes.tolist()), tuple(columns))

    @classmethod
    def of_box(cls, layout: BoxLayout) -> Self:
        options: list[int] = []
        numbers: list[tuple[int, int, int]] = []
        owners = owners_of_parts(layout)
        for part in layout.parts:
            columns = range(part.slice.start, part.slice.stop)
            if isinstance(part, Choices):
                options += _bits(columns) if isinstance(part.space, spaces.MultiBinary) else columns
                continue
            counts = part.counts if isinstance(part, Integers) else np.zeros(len(columns))
            levels = [int(count) if count <= MOST_LEVELS else 0 for count in counts]
            owner = owners.get(part.name, NONE)
            numbers += [(*pair, owner) for pair in zip(columns, levels, strict=True)]
        sizes = () if layout.masks is None else tuple(layout.masks.sizes.tolist())
        return cls(sizes, tuple(options), True, *zip(*numbers, strict=True))

    @property
    def width(self) -> int:
        """The number of columns."""
        return 1 + max(self.option_columns + self.number_columns)

    @property
    def is_mixed(self) -> bool:
        """Whether it is a Box of which some part is no float."""
        return self.is_box and bool(self.sizes or any(self.levels))


def _bits(columns: range) -> list[int]:
    return [each for column in columns for each in (NONE, column)]
