"""sb3-contrib's recurrent rollout buffers, with masks, and minibatches that hold no padding."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch as th
from sb3_contrib.common.recurrent.buffers import RecurrentDictRolloutBuffer, RecurrentRolloutBuffer
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.buffers import RolloutBuffer

from sb3x.buffers.steps import Steps, on_device, rollout_columns
from sb3x.types import Masks


class Sequences(NamedTuple):
    """Where each row of a minibatch lies in a `[time, sequence]` grid. No sequence has a reset."""

    times: th.Tensor
    columns: th.Tensor
    n_times: int
    first_states: RNNStates


class _Sequenced(RolloutBuffer):
    """Read it through `sequences`, or through the stock `get`, which ignores masks."""

    action_masks: Any
    hidden_states_pi: np.ndarray
    cell_states_pi: np.ndarray
    hidden_states_vf: np.ndarray
    cell_states_vf: np.ndarray

    def reset(self) -> None:
        super().reset()
        self.action_masks = None

    def add(self, *args: Any, action_masks: Masks | None = None, **kwargs: Any) -> None:
        if action_masks is not None:
            if self.action_masks is None:
                self.action_masks = np.ones((self.buffer_size, *action_masks.shape), bool)
            self.action_masks[self.pos] = action_masks
        super().add(*args, **kwargs)

    def sequences(self, batch_size: int | None) -> Iterator[Steps]:
        """The stock minibatches: consecutive steps, env after env, from a random place on."""
        size = self.buffer_size * self.n_envs
        steps = Steps.of(rollout_columns(self), self.device)
        order = np.roll(np.arange(size), -np.random.randint(size))
        for start in range(0, size, batch_size or size):
            envs, times = np.divmod(order[start:][:batch_size], self.buffer_size)
            batch = steps.take(on_device(times * self.n_envs + envs, self.device))
            yield batch._replace(sequences=self._split(times, envs))

    def _split(self, times: np.ndarray, envs: np.ndarray) -> Sequences:
        is_reset = self.episode_starts[times, envs] > 0
        is_first = is_reset | (times == 0)
        is_first[0] = True
        firsts, columns = np.flatnonzero(is_first), is_first.cumsum() - 1
        ages = np.arange(len(times)) - firsts[columns]

        def first(states: np.ndarray) -> th.Tensor:
            kept = states[times[firsts], :, envs[firsts]] * ~is_reset[firsts, None, None]
            return on_device(kept, self.device).transpose(0, 1).contiguous()

        states = RNNStates(
            (first(self.hidden_states_pi), first(self.cell_states_pi)),
            (first(self.hidden_states_vf), first(self.cell_states_vf)),
        )
        places = on_device(np.stack([ages, columns]), self.device)
        return Sequences(places[0], places[1], int(ages.max()) + 1, states)


class SequenceBuffer(_Sequenced, RecurrentRolloutBuffer):
    pass


class DictSequenceBuffer(_Sequenced, RecurrentDictRolloutBuffer):
    pass
