"""Checks a team's actions, and flattens its masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.team.spaces import action_slots
from sb3x.errors import InputError
from sb3x.types import Masks


class TeamActions:
    """`action_spaces` has one for each agent. `batch_shape` leads the shape of every action."""

    def __init__(
        self, action_spaces: Sequence[spaces.Space[Any]], batch_shape: tuple[int, ...] = ()
    ) -> None:
        self.slots = action_slots(action_spaces)
        self.are_discrete = isinstance(action_spaces[0], spaces.Discrete)
        self._counts = self.slots.sum(axis=1, dtype=np.uint64)
        self._shape = batch_shape + (self._counts if self.are_discrete else self.slots).shape

    def checked(self, actions: Any) -> np.ndarray:
        """The actions as an array, which is of int64 if they are discrete."""
        given = np.asarray(actions)
        if given.shape != self._shape:
            raise InputError(f"The team takes actions of shape {self._shape}, not {given.shape}.")
        if given.dtype.kind == "f" and np.isnan(given).any():
            raise InputError(f"The team's actions hold NaN: {given}.")
        if not self.are_discrete:
            return given
        whole = given.astype(np.int64, copy=False)
        # Seen as unsigned, a negative action is too large as well.
        is_outside = whole.view(np.uint64) >= self._counts
        if np.count_nonzero(is_outside) or (whole is not given and (whole != given).any()):
            raise InputError(
                f"The team's actions must be whole numbers from 0 to below {self._counts}, "
                f"not {given}."
            )
        return whole

    def flat_masks(self, action_mask: np.ndarray) -> Masks | None:
        """An observation's masks as booleans over the true counts. Continuous actions have none."""
        return action_mask[..., self.slots] > 0 if self.are_discrete else None
