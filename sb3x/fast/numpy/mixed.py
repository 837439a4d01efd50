"""The twin of `StructuredDistribution`, for a flat Box whose parts do not depend on each other.

As in `distributions.py`, the batch is the last axis. Slopes are `[by centre, by log_std]`.
"""

import math
from collections.abc import Callable

import numpy as np
import torch as th

from sb3x.fast.numpy.distributions import NumpyChoiceGrid, NumpyChoices
from sb3x.losses.soft import LOG_ROOT_TWO_PI
from sb3x.networks.distributions import ILLEGAL_LOGIT, LEAST_UNIFORM
from sb3x.networks.structured import STD_UNIT, Columns
from sb3x.networks.truncated_normal import FARTHEST, LEAST_MASS, MOST_QUANTILE
from sb3x.wrappers.action_structure import NONE


class NumpyColumns:
    """The twin of `Columns`."""

    def __init__(self, columns: Columns) -> None:
        sizes = columns.structure.sizes
        self.grid = NumpyChoiceGrid(sizes) if sizes else None
        self.options, self.numbers = columns.options.numpy(), columns.numbers.numpy()
        self.sources = columns.sources.numpy()
        self.levels, self.owners = columns.levels.numpy()[:, None], columns.owners.numpy()[:, None]
        self.edges = None if columns.edges is None else columns.edges.numpy()[..., None]


class NumpyMixed:
    def __init__(
        self,
        columns: NumpyColumns,
        outputs: np.ndarray,
        log_std: np.ndarray,
        masks: np.ndarray | None,
    ) -> None:
        self._columns, numbers = columns, columns.numbers
        logits = _padded(outputs)[columns.options]
        self._choices = columns.grid and NumpyChoices(columns.grid, logits, masks)
        log_stds = log_std[numbers, None] + np.float32(math.log(STD_UNIT))
        self._numbers = _TruncatedNormal(outputs[numbers], log_stds, columns)
        self._counts: np.ndarray | bool = True

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        values, columns = [], self._columns
        if self._choices and columns.grid:
            log_probs = self._choices.log_probs
            uniform = np.maximum(rng.random(log_probs.shape, np.float32), LEAST_UNIFORM)
            scores = log_probs - np.log(-np.log(uniform))
            values.append(columns.grid.flatten(1 / (1 + (scores.max(axis=0) - scores))))
        joined = _padded(np.concatenate([*values, self._numbers.sample(rng)]))
        return joined[columns.sources[0]] - joined[columns.sources[1]]

    def log_prob(self, actions: np.ndarray) -> np.ndarray:
        """Call it before `entropy` and `backward`, which follow these actions' choices."""
        columns, of_choices = self._columns, 0.0
        if self._choices and columns.grid:
            entries = columns.grid.arrange(_padded(actions)[columns.options])
            is_legal = self._choices.log_probs > ILLEGAL_LOGIT / 2
            self._options = np.where(is_legal, entries, ILLEGAL_LOGIT).argmax(axis=0)
            self._counts = (columns.owners == NONE) | (columns.owners == self._options[0])
            of_choices = self._choices.log_prob(self._options)  # type: ignore[assignment]
        of_numbers, self._log_prob_slopes = self._numbers.log_prob(actions[columns.numbers])
        return (of_numbers * self._counts).sum(axis=0) + of_choices

    def entropy(self) -> np.ndarray:
        of_numbers, self._entropy_slopes = self._numbers.entropy()
        of_choices = self._choices.entropy() if self._choices else 0.0
        return (of_numbers * self._counts).sum(axis=0) + of_choices

    def backward(
        self, actions: np.ndarray, by_log_prob: np.ndarray, by_entropy: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The gradients at the outputs and at `log_std`."""
        columns = self._columns
        by_output = _padded(np.zeros_like(actions))
        by_log_std = np.zeros(len(actions), np.float32)
        if self._choices:
            by_logit = self._choices.backward(self._options, by_log_prob, by_entropy)
            by_output[columns.options] = by_logit
        slopes = self._log_prob_slopes * by_log_prob + self._entropy_slopes * by_entropy
        by_centre, by_own_log_std = self._numbers.unclamped(slopes * self._counts)
        by_output[columns.numbers], by_log_std[columns.numbers] = by_centre, by_own_log_std.sum(1)
        return by_output[:-1], by_log_std


class _TruncatedNormal:
    """Its methods give values and their slopes, with a centre counted in deviations."""

    def __init__(self, centres: np.ndarray, log_std: np.ndarray, columns: NumpyColumns) -> None:
        self._levels, self._edges = columns.levels, columns.edges
        self._log_std, self._std = log_std, np.exp(log_std)
        reach = 1 + FARTHEST * self._std
        self._centres = np.minimum(np.maximum(centres, -reach), reach)
        self._beyond = np.sign(centres - self._centres)
        self._ends = self._standard(np.array([-1, 1], np.float32)[:, None, None])
        self._total, self._total_slopes = _mass(*self._ends)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        centres, std = self._centres, self._std
        below = 0.5 * _in_torch(th.erfc, (1 + np.abs(centres)) / (std * math.sqrt(2)))
        quantiles = below + self._total * rng.random(centres.shape, np.float32)
        steps = std * _in_torch(th.special.ndtri, quantiles.clip(LEAST_MASS, MOST_QUANTILE))
        return (centres + np.where(centres < 0, -steps, steps)).clip(-1, 1)

    def log_prob(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = self._standard(values := values.clip(-1, 1))
        unscaled, slopes = -0.5 * z * z - self._log_std - LOG_ROOT_TWO_PI, np.array([z, z * z - 1])
        if self._edges is not None:
            count = np.maximum(self._levels, 1)
            bins = np.minimum(np.floor((values + 1) / 2 * count), count - 1)
            mass, of_bin = _mass(*self._standard(2 * np.array([bins, bins + 1]) / count - 1))
            unscaled = np.where(self._levels > 0, np.log(mass), unscaled)
            slopes = np.where(self._levels > 0, of_bin, slopes)
        return unscaled - np.log(self._total), slopes - self._total_slopes

    def entropy(self) -> tuple[np.ndarray, np.ndarray]:
        ends, (first, second) = self._ends, self._total_slopes
        values = 0.5 + LOG_ROOT_TWO_PI + self._log_std + np.log(self._total) + second / 2
        bends = (1 - ends * ends) * _density(ends) / self._total
        of_second = np.array([bends[1] - bends[0], ends[1] * bends[1] - ends[0] * bends[0]])
        slopes = np.array([first, 1 + second]) + (of_second - second * self._total_slopes) / 2
        if self._edges is None:
            return values, slopes
        edges = self._standard(self._edges)
        masses, of_bins = _mass(edges[:-1], edges[1:])
        terms = -(probs := masses / self._total) * np.log(probs)
        of_terms = (terms * (of_bins - self._total_slopes[:, None])).sum(axis=1)
        is_integer = self._levels > 0
        return np.where(is_integer, terms.sum(0), values), np.where(is_integer, of_terms, slopes)

    def unclamped(self, slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At the centres as they were given. One that was held in moves with the deviation."""
        by_centre = slopes[0] * (self._beyond == 0) / self._std
        return by_centre, slopes[1] + slopes[0] * self._beyond * FARTHEST

    def _standard(self, values: np.ndarray) -> np.ndarray:
        return (values - self._centres) / self._std


def _mass(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With the slopes of its logarithm."""
    ends = np.array([low, high])
    tails = _in_torch(th.erfc, np.where(low + high < 0, -ends, ends) * math.sqrt(0.5))
    mass = np.maximum(0.5 * np.abs(tails[0] - tails[1]), LEAST_MASS)
    at_low, at_high = _density(ends) * (mass > LEAST_MASS) / mass
    return mass, np.array([at_low - at_high, low * at_low - high * at_high])


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)


def _in_torch(function: Callable[[th.Tensor], th.Tensor], values: np.ndarray) -> np.ndarray:
    return function(th.from_numpy(values)).numpy()


def _padded(rows: np.ndarray) -> np.ndarray:
    """With a last row of zeros."""
    return np.concatenate([rows, np.zeros_like(rows[:1])])
