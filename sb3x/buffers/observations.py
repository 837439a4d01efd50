"""How a replay buffer keeps the observations before and after each step."""

import math
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_obs_shape

from sb3x.errors import InputError
from sb3x.state.named import Stateful, state_keys

BEFORE, AFTER = 0, 1

# Anything with smaller or more slices than this is cheaper to store whole.
_LEAST_FRAME_BYTES = 256
_MOST_FRAMES = 64
_GROWTH = 0.02


class ObservationStore(Protocol):
    def put(self, slots: slice, before: Any, after: Any) -> None:
        """Store one step of every env, over the oldest step once the store is full."""

    def get(self, side: int, slots: np.ndarray) -> Any:
        """A new batch of the observations `BEFORE` or `AFTER` the steps in `slots`."""

    def view(self, side: int) -> Any:
        """All of them, by slot and without a copy."""


class PackedFrames:
    """Reads like SB3's array of observations, `[step, env, ...]`, and unpacks what is indexed."""

    def __init__(self, store: "_FrameStore", ids: np.ndarray) -> None:
        self._store, self._ids = store, ids
        self.shape, self.dtype = (*ids.shape, *store._frames.shape[1:]), store._frames.dtype
        self.ndim = len(self.shape)

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> np.ndarray:
        ids = np.broadcast_to(self._ids[(..., *[None] * (self.ndim - 3))], self.shape)
        frames = self._store._frames
        size = frames[0].size
        places = np.broadcast_to(np.arange(size).reshape(frames.shape[1:]), self.shape)
        values = np.asarray(frames.reshape(-1, size)[ids[index], places[index]])
        values.flags.writeable = False  # Or a write to this copy would be lost in silence.
        return values

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self._store._frames[self._ids]

    def __setitem__(self, index: Any, values: Any) -> None:
        raise InputError(
            "These observations are stacks of frames, each stored once, so they cannot be written "
            "to. Use add(), or pass a subclass of SB3's ReplayBuffer as replay_buffer_class."
        )


def store_for(space: spaces.Space[Any], n_slots: int, n_envs: int) -> ObservationStore:
    if isinstance(space, spaces.Dict):
        return _DictStore({key: store_for(part, n_slots, n_envs) for key, part in space.items()})
    shape: Any = get_obs_shape(space)
    dtype = np.dtype(space.dtype)
    if math.prod(shape[1:]) * dtype.itemsize >= _LEAST_FRAME_BYTES and shape[0] <= _MOST_FRAMES:
        return _FrameStore(shape, dtype, n_slots, n_envs)
    return _WholeStore(shape, dtype, n_slots)


class _DictStore(Stateful):
    _STATE = state_keys(parts="_parts")

    def __init__(self, parts: dict[str, ObservationStore]) -> None:
        self._parts = parts

    def put(self, slots: slice, before: Any, after: Any) -> None:
        for key, part in self._parts.items():
            part.put(slots, before[key], after[key])

    def get(self, side: int, slots: np.ndarray) -> dict[str, np.ndarray]:
        return {key: part.get(side, slots) for key, part in self._parts.items()}

    def view(self, side: int) -> dict[str, Any]:
        return {key: part.view(side) for key, part in self._parts.items()}


class _WholeStore(Stateful):
    _STATE = state_keys(sides="_sides")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, n_slots: int) -> None:
        self._sides = [np.zeros((n_slots, *shape), dtype) for _ in (BEFORE, AFTER)]
        self._batch_shape = (-1, *shape)

    def put(self, slots: slice, before: np.ndarray, after: np.ndarray) -> None:
        self._sides[BEFORE][slots] = before.reshape(self._batch_shape)
        self._sides[AFTER][slots] = after.reshape(self._batch_shape)

    def get(self, side: int, slots: np.ndarray) -> np.ndarray:
        return self._sides[side].take(slots, axis=0)

    def view(self, side: int) -> np.ndarray:
        return self._sides[side]


class _FrameStore(Stateful):
    """Keeps each slice along the first axis once, for as long as consecutive steps repeat it.

    Repeats are found by content. So this needs to know nothing of who stacked the frames, with
    what padding or how many channels, and it gives back exactly what it was given.
    """

    _STATE = state_keys(
        frames="_frames", last_used="_last_used", n_issued="_n_issued", free="_free"
    )
    _STATE |= state_keys(ids="_ids", recent="_recent", time="_time")

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, n_slots: int, n_envs: int) -> None:
        # One new frame a step, to begin with. Pages that are never written cost no memory.
        self._frames = np.zeros((n_slots, *shape[1:]), dtype)
        self._last_used = np.zeros(n_slots, np.int64)
        self._n_issued = 0
        self._free: list[int] = []
        self._ids = np.zeros((n_slots, 2, shape[0]), np.int32)
        self._recent: list[dict[bytes, int]] = [{} for _ in range(n_envs)]
        self._n_rows = n_slots // n_envs
        self._time = 0

    def put(self, slots: slice, before: np.ndarray, after: np.ndarray) -> None:
        ids = [self._intern(env, pair) for env, pair in enumerate(zip(before, after, strict=True))]
        self._last_used[ids] = self._time
        if self._time >= self._n_rows:
            dropped = np.unique(self._ids[slots])
            self._free += dropped[self._last_used[dropped] == self._time - self._n_rows].tolist()
        self._ids[slots] = np.reshape(ids, self._ids[slots].shape)
        self._time += 1

    def get(self, side: int, slots: np.ndarray) -> np.ndarray:
        return self._frames.take(self._ids[slots, side], axis=0)

    def view(self, side: int) -> PackedFrames:
        return PackedFrames(
            self, self._ids.reshape(self._n_rows, -1, *self._ids.shape[1:])[:, :, side]
        )

    def _intern(self, env: int, observations: tuple[np.ndarray, ...]) -> list[int]:
        recent, current, ids = self._recent[env], {}, []
        for observation in observations:
            for frame in observation:
                content = frame.tobytes()
                if content not in current:
                    current[content] = recent[content] if content in recent else self._keep(frame)
                ids.append(current[content])
        self._recent[env] = current
        return ids

    def _keep(self, frame: np.ndarray) -> int:
        if self._free:
            index = self._free.pop()
        else:
            index = self._n_issued
            self._n_issued += 1
            if index == len(self._frames):
                self._grow(index + math.ceil(index * _GROWTH))
        self._frames[index] = frame
        return index

    def _grow(self, size: int) -> None:
        # In place, where a new array would need twice the memory. No view of it is ever kept.
        self._frames = np.require(self._frames, requirements="O")
        self._frames.resize((size, *self._frames.shape[1:]), refcheck=False)
        self._last_used = np.resize(self._last_used, size)
