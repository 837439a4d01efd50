"""What a battle is like on every simulator: its agents' actions."""

import numpy as np

from sb3x.errors import CARELESS_STEPS, USE_MASKS, notify

# SMAC's actions: wait (for the dead alone), stop, four moves, and one for each target.
N_PLAIN_ACTIONS = 6


class Referee:
    """Replaces illegal actions, on which SMAC and SMAClite would raise."""

    def __init__(self) -> None:
        self._careless_steps = 0

    def legal(self, actions: np.ndarray, masks: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """An illegal action becomes the first legal one: stop for the living, wait for the dead."""
        is_legal = np.take_along_axis(masks, actions[..., None], axis=-1)[..., 0] > 0
        if is_legal.all():
            return actions
        if alive[~is_legal].any():
            self._careless_steps += 1
            if self._careless_steps == CARELESS_STEPS:
                notify(
                    "The battle keeps getting illegal actions, and those units stop. "
                    f"Whatever drives it ignores its action masks. {USE_MASKS}"
                )
        return np.where(is_legal, actions, masks.argmax(axis=-1))
