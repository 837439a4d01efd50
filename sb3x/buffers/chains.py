"""A team's experience: each observation once, linked to the one that followed it."""

from collections.abc import Mapping

import numpy as np

from sb3x.errors import InputError
from sb3x.state.named import Stateful, state_keys

Columns = dict[str, np.ndarray]

_NONE = -1
_FIRST_SIZE = 1024


class Chains(Stateful):
    """A ring of slots. Each holds a frame, and the step that was taken from it, if any.

    The oldest slot is overwritten first, so whatever follows a kept frame is kept too. Memory is
    taken as it is needed.
    """

    _STATE = state_keys("capacity", "columns", "latest", "n_written")

    def __init__(self, capacity: int, n_envs: int) -> None:
        # A step may write two frames for each env, while it still needs the one before.
        self.capacity = max(capacity, 2 * n_envs) + n_envs
        self.columns: Columns = {
            "successor": np.zeros(0, np.int64),
            "age": np.zeros(0, np.int64),  # Steps since the episode began.
        }
        self.latest = np.zeros(0, np.int64)
        """The slot of each env's present frame."""
        self.n_written = 0

    def __len__(self) -> int:
        return min(self.n_written, self.capacity)

    def begin(self, frames: Mapping[str, np.ndarray]) -> None:
        """Start an episode in every env."""
        self.latest = self._append(frames, age=0)

    def extend(
        self,
        step: Mapping[str, np.ndarray],
        reached: Mapping[str, np.ndarray],
        dones: np.ndarray,
        present: Mapping[str, np.ndarray],
    ) -> None:
        """Add a step of every env. Where it ended an episode, `present` begins the next."""
        slots = self._append(reached, age=self.columns["age"][self.latest] + 1)
        self._write(self.latest, {**step, "successor": slots})
        if np.count_nonzero(dones):
            slots[dones] = self._append({key: part[dones] for key, part in present.items()}, age=0)
        self.latest = slots

    def clear(self) -> None:
        """Keep only each env's present frame."""
        for column in self.columns.values():
            column[: len(self.latest)] = column[self.latest]
        self.n_written = len(self.latest)
        self.latest = np.arange(self.n_written)

    def follow(self, starts: np.ndarray, max_steps: int) -> np.ndarray:
        """Slots `[sequence, time + 1]`. A sequence that ends early repeats its last."""
        successor, slots = self.columns["successor"], [starts]
        for _ in range(max_steps):
            following = successor[slots[-1]]
            has_ended = following == _NONE
            if has_ended.all():
                break
            slots.append(np.where(has_ended, slots[-1], following))
        return np.stack(slots, axis=1)

    def sample_steps(self, count: int) -> np.ndarray:
        """Slots from which a step was taken, uniformly and with replacement."""
        found = np.zeros(0, np.int64)
        while len(found) < count:
            slots = np.random.randint(len(self), size=2 * count)
            found = np.append(found, slots[self.columns["successor"][slots] != _NONE])
        return found[:count]

    def starts(self) -> np.ndarray:
        """The slots that begin an episode."""
        age, successor = (self.columns[key][: len(self)] for key in ("age", "successor"))
        return np.flatnonzero((age == 0) & (successor != _NONE))

    def _append(self, frames: Mapping[str, np.ndarray], age: int | np.ndarray) -> np.ndarray:
        count = len(next(iter(frames.values())))
        slots = np.arange(self.n_written, self.n_written + count) % self.capacity
        self.n_written += count
        if len(self) > len(self.columns["age"]):
            self._grow(min(max(2 * len(self), _FIRST_SIZE), self.capacity))
        self._write(slots, frames)
        self.columns["age"][slots], self.columns["successor"][slots] = age, _NONE
        return slots

    def _write(self, slots: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        for key, part in values.items():
            if key not in self.columns:
                self.columns[key] = _zeros(len(self.columns["age"]), part)
            self.columns[key][slots] = part

    def _grow(self, size: int) -> None:
        for key, old in self.columns.items():
            self.columns[key] = _zeros(size, old)
            self.columns[key][: len(old)] = old


class StartIndex:
    """Where a ring's sequences start. It reads only what was written since it was last asked."""

    def __init__(self) -> None:
        self._source: tuple[Columns, int] | None = None

    def of(self, chains: Chains, every: int) -> np.ndarray:
        """The slots that begin an episode, or lie a multiple of `every` steps into one."""
        columns = chains.columns
        if not (self._source and self._source[0] is columns and self._source[1] == every):
            self._source, self._is_start = (columns, every), np.zeros(chains.capacity, bool)
            self._n_read, self._open = 0, chains.latest
        written = np.arange(max(self._n_read, chains.n_written - chains.capacity), chains.n_written)
        slots = np.append(self._open, written % chains.capacity)
        has_step = columns["successor"][slots] != _NONE
        self._is_start[slots] = has_step & (columns["age"][slots] % every == 0)
        self._n_read, self._open = chains.n_written, chains.latest
        return np.flatnonzero(self._is_start[: len(chains)])


def _zeros(size: int, like: np.ndarray) -> np.ndarray:
    try:
        return np.zeros((size, *like.shape[1:]), like.dtype)
    except MemoryError as error:
        raise InputError(f"{size:,} steps do not fit in memory. Lower buffer_size.") from error
