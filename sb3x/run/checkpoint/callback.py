"""Decides when a run writes a checkpoint."""

import time
from collections.abc import Callable

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.errors import notify
from sb3x.run.callbacks import Periodic
from sb3x.run.checkpoint.learner import before_each_rollout
from sb3x.run.signals import StopRequest

_SECONDS_APART = 60.0
_MOST_SHARE_OF_TIME = 0.05


class Checkpoints(Periodic):
    """Saves every so many steps, or else by the clock, and before it grants a request to stop.

    List it first: it also calls `restore`, before the others see the model.
    """

    def __init__(
        self,
        every: int | None,
        start: int,
        save: Callable[[], None],
        restore: Callable[[], None],
        stop: StopRequest,
    ) -> None:
        super().__init__(every or 1, start)
        self._is_by_clock = every is None
        self._save, self._restore, self._stop = save, restore, stop
        self._due_at = time.monotonic() + _SECONDS_APART

    def _on_training_start(self) -> None:
        self._restore()
        if not isinstance(self.model, MaskedAlgorithm):
            before_each_rollout(self.model, self._between_updates)

    def _on_rollout_start(self) -> None:
        if isinstance(self.model, MaskedAlgorithm):
            self._between_updates()

    def _on_training_end(self) -> None:
        """The run writes the last checkpoint itself, after its last evaluation."""

    def _between_updates(self) -> None:
        must_stop = self._stop.is_made  # Read once, since a signal may come at any line.
        if must_stop and self.model.num_timesteps > self._acted_at:
            self._save()
        elif self._is_due():
            self._acted_at = self.model.num_timesteps
            self._act()
        if must_stop:
            self._stop.grant()

    def _is_due(self) -> bool:
        return (not self._is_by_clock or time.monotonic() >= self._due_at) and super()._is_due()

    def _act(self) -> None:
        began = time.monotonic()
        if self._is_by_clock:
            attempt(self._save)
        else:
            self._save()
        cost = time.monotonic() - began
        self._due_at = began + cost + max(_SECONDS_APART, cost / _MOST_SHARE_OF_TIME)


def attempt(save: Callable[[], None]) -> None:
    """For a checkpoint that nobody asked for, which must not be what ends the run."""
    try:
        save()
    except OSError as error:
        notify(f"A checkpoint could not be written ({error.strerror}). Earlier ones are kept.")
