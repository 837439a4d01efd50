"""Action distributions with hand-derived gradients, to go with `NumpyMlp`.

Net outputs are `[output, batch]` and actions `[action dimension, batch]`.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch as th

from sb3x.networks.distributions import ILLEGAL_LOGIT, LEAST_UNIFORM, NAN_POLICY, owned_log_probs


class NumpyChoiceGrid:
    """Arranges flat logits as `[option, choice, batch]`, padding the shorter choices.

    Options come first so that a reduction over them runs along few, long rows.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        counts, options = np.array(sizes), np.arange(max(sizes))[:, None]
        is_real = options < counts
        self.options = options[..., None].astype(np.float32)
        self._padding = None if is_real.all() else ~is_real
        self._rows = (counts.cumsum() - counts + options) * is_real
        self._places = np.arange(is_real.size).reshape(is_real.shape).T[is_real.T]

    def arrange(self, flat: np.ndarray) -> np.ndarray:
        """A new array."""
        grid = flat.take(self._rows, axis=0)
        if self._padding is not None:
            grid[self._padding] = ILLEGAL_LOGIT
        return grid

    def flatten(self, grid: np.ndarray) -> np.ndarray:
        return grid.reshape(-1, grid.shape[2]).take(self._places, axis=0)


class NumpyChoices:
    """The twin of `MaskedChoices`."""

    def __init__(self, grid: NumpyChoiceGrid, logits: np.ndarray, masks: np.ndarray | None) -> None:
        if masks is not None:
            logits = logits + ((np.float32(1.0) - masks) * ILLEGAL_LOGIT).T
        self._grid = grid
        self.log_probs = logits = grid.arrange(logits)
        logits -= np.maximum.reduce(logits)
        self._probs = np.exp(logits)
        totals = np.add.reduce(self._probs)
        self._probs /= totals
        logits -= np.log(totals)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        uniform = np.maximum(rng.random(self._probs.shape, np.float32), LEAST_UNIFORM)
        return (self._probs / np.log(uniform)).argmin(axis=0)  # The Gumbel-max trick.

    def mode(self) -> np.ndarray:
        if np.isnan(self.log_probs).any():
            raise FloatingPointError(NAN_POLICY)
        return self.log_probs.argmax(axis=0)

    def log_prob(self, actions: np.ndarray) -> np.ndarray:
        return _sum_over_options(self.log_probs * self._one_hot(actions))

    def part_log_probs(self, actions: np.ndarray, owners: np.ndarray | None) -> np.ndarray:
        chosen = np.add.reduce(self.log_probs * self._one_hot(actions))
        if owners is None:
            return chosen
        return owned_log_probs(self._probs[:, 0], chosen[0], actions[0], owners)

    def entropy(self) -> np.ndarray:
        return -_sum_over_options(self._probs * self.log_probs)

    def backward(
        self, actions: np.ndarray, by_log_prob: np.ndarray, by_entropy: float
    ) -> np.ndarray:
        """The gradient at the logits, from those at `log_prob(actions)` and `entropy()`."""
        gradient = self._one_hot(actions) - self._probs
        gradient *= by_log_prob
        if by_entropy:
            p_log_p = self._probs * self.log_probs
            gradient += (self._probs * np.add.reduce(p_log_p) - p_log_p) * by_entropy
        return self._grid.flatten(gradient)

    def _one_hot(self, actions: np.ndarray) -> np.ndarray:
        return actions.astype(np.float32, copy=False) == self._grid.options


class NumpyGaussian:
    """Independent normal actions, whose spread does not depend on the state."""

    def __init__(self, mean: np.ndarray, log_std: np.ndarray) -> None:
        self._mean = mean
        self._std = np.exp(log_std)[:, None]
        self._log_normalizer = log_std.sum() + len(log_std) * 0.5 * math.log(2 * math.pi)

    def sample(self, _rng: object = None) -> np.ndarray:
        """By torch's generator, as SB3 draws."""
        return self._mean + self._std * th.randn(self._mean.shape[::-1]).numpy().T

    def log_prob(self, actions: np.ndarray) -> np.ndarray:
        return -0.5 * (self._z(actions) ** 2).sum(axis=0) - self._log_normalizer

    def part_log_probs(self, actions: np.ndarray, _owners: None) -> np.ndarray:
        return -0.5 * self._z(actions) ** 2 - np.log(self._std * math.sqrt(2 * math.pi))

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
