"""Action distributions with hand-derived gradients, to go with `NumpyMlp`.

Net outputs are `[output, batch]` and actions `[action dimension, batch]`. Noise comes from
torch, so that its seed governs sampling here too.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch as th

from sb3x.networks.distributions import ILLEGAL_LOGIT, LEAST_UNIFORM


class NumpyChoiceGrid:
    """Arranges flat logits as `[choice, option, batch]`, padding the shorter choices."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.options = np.arange(max(sizes))[:, None]
        self._is_real = self.options[:, 0] < np.array(sizes)[:, None]
        self._is_padded = min(sizes) < max(sizes)

    def arrange(self, flat: np.ndarray) -> np.ndarray:
        if not self._is_padded:
            return flat.reshape(*self._is_real.shape, -1)
        grid = np.full((*self._is_real.shape, flat.shape[1]), ILLEGAL_LOGIT, flat.dtype)
        grid[self._is_real] = flat
        return grid

    def flatten(self, grid: np.ndarray) -> np.ndarray:
        return grid[self._is_real] if self._is_padded else grid.reshape(-1, grid.shape[2])


class NumpyChoices:
    """The twin of `MaskedChoices`."""

    def __init__(self, grid: NumpyChoiceGrid, logits: np.ndarray, masks: np.ndarray | None) -> None:
        if masks is not None:
            logits = logits + (np.float32(1.0) - masks.T) * ILLEGAL_LOGIT
        self._grid = grid
        logits = grid.arrange(logits)
        logits = logits - np.maximum.reduce(logits, axis=1, keepdims=True)
        weights = np.exp(logits)
        totals = np.add.reduce(weights, axis=1, keepdims=True)
        self._probs = weights / totals
        self._log_probs = logits - np.log(totals)

    def sample(self) -> np.ndarray:
        uniform = np.maximum(th.rand(self._probs.shape).numpy(), LEAST_UNIFORM)
        return (self._probs / np.log(uniform)).argmin(axis=1)  # The Gumbel-max trick.

    def log_prob(self, actions: np.ndarray) -> np.ndarray:
        return _sum_over_options(self._log_probs * self._one_hot(actions))

    def entropy(self) -> np.ndarray:
        return -_sum_over_options(self._probs * self._log_probs)

    def backward(
        self, actions: np.ndarray, by_log_prob: np.ndarray, by_entropy: float
    ) -> np.ndarray:
        """The gradient at the logits, from those at `log_prob(actions)` and `entropy()`."""
        gradient = (self._one_hot(actions) - self._probs) * by_log_prob
        if by_entropy:
            p_log_p = self._probs * self._log_probs
            gradient += (self._probs * p_log_p.sum(axis=1, keepdims=True) - p_log_p) * by_entropy
        return self._grid.flatten(gradient)

    def _one_hot(self, actions: np.ndarray) -> np.ndarray:
        return actions[:, None] == self._grid.options


class NumpyGaussian:
    """Independent normal actions, whose spread does not depend on the state."""

    def __init__(self, mean: np.ndarray, log_std: np.ndarray) -> None:
        self._mean = mean
        self._std = np.exp(log_std)[:, None]
        self._log_normalizer = log_std.sum() + len(log_std) * 0.5 * math.log(2 * math.pi)

    def sample(self) -> np.ndarray:
        return self._mean + self._std * th.randn(self._mean.shape[::-1]).numpy().T

    def log_prob(self, actions: np.ndarray) -> np.ndarray:
        return -0.5 * (self._z(actions) ** 2).sum(axis=0) - self._log_normalizer

    def entropy(self) -> np.ndarray:
        n_dimensions, batch_size = self._mean.shape
        return np.full(batch_size, self._log_normalizer + 0.5 * n_dimensions, np.float32)

    def backward(
        self, actions: np.ndarray, by_log_prob: np.ndarray, by_entropy: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients at the mean and at `log_std`."""
        z = self._z(actions)
        by_log_std = (z * z - 1.0).dot(by_log_prob) + by_entropy * len(by_log_prob)
        return z / self._std * by_log_prob, by_log_std

    def _z(self, actions: np.ndarray) -> np.ndarray:
        return (actions - self._mean) / self._std


def _sum_over_options(grid: np.ndarray) -> np.ndarray:
    return np.add.reduce(grid.reshape(-1, grid.shape[2]))
