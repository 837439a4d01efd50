"""What PPG keeps of a whole policy phase, for its auxiliary phase."""

from collections.abc import Iterator

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer

from sb3x.buffers.steps import Columns, Steps, on_device, policy_inputs, rollout_columns
from sb3x.state.named import Stateful, state_keys


class PhaseBuffer(Stateful):
    """The observations, masks and value targets of `n_rollouts` rollouts, in host memory."""

    _STATE = state_keys(columns="_columns", n_added="_n_added")

    def __init__(self, n_rollouts: int, device: th.device, keeps_actions: bool = False) -> None:
        self._names = ("returns", "actions") if keeps_actions else ("returns",)
        self._n_rollouts = n_rollouts
        self._device = device
        self._columns: Columns = {}
        self._n_added = 0

    def __len__(self) -> int:
        return len(self._columns["returns"])

    @property
    def is_full(self) -> bool:
        return self._n_added == self._n_rollouts

    def return_moments(self) -> tuple[float, float]:
        """The mean and the standard deviation."""
        returns = self._columns["returns"]
        return float(returns.mean()), float(returns.std())

    def add(self, rollout: RolloutBuffer) -> None:
        """Copy a rollout. A full buffer restarts."""
        columns = rollout_columns(rollout)
        new = {name: columns[name] for name in (*policy_inputs(rollout), *self._names)}
        size = rollout.returns.size
        # At first, when an env with masks comes, or when a run resumes with another `n_steps`.
        if new.keys() != self._columns.keys() or len(self) != self._n_rollouts * size:
            self._n_added = 0
            self._columns = {
                name: np.zeros((self._n_rollouts * size, *part.shape[1:]), part.dtype)
                for name, part in new.items()
            }
        slot = self._n_added % self._n_rollouts
        for name, part in new.items():
            self._columns[name][slot * size : (slot + 1) * size] = part
        self._n_added = slot + 1

    def batches(self, order: np.ndarray, batch_size: int) -> Iterator[tuple[th.Tensor, Steps]]:
        """The rows in `order`, a minibatch at a time, each with its steps."""
        for start in range(0, len(order), batch_size):
            rows = order[start : start + batch_size]
            yield on_device(rows, self._device), Steps.of(self._columns, self._device, rows)
