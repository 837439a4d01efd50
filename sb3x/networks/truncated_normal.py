"""Normal distributions cut to the range from -1 to 1, for floats and for integers in order."""

import math

import numpy as np
import torch as th

from sb3x.losses.soft import LOG_ROOT_TWO_PI
from sb3x.networks.distributions import uniform_noise

# How many deviations a centre may lie outside the range. Much further, and float32 loses the mass.
FARTHEST = 6.0
LEAST_MASS = 1e-30
MOST_QUANTILE = 1 - 1e-7


class TruncatedNormal:
    """Independent numbers, `[batch, number]`. No draw is clipped, so none piles up at a bound.

    :param levels: for each number, how many integers it stands for, or 0 for a float. An integer
        has the mass of its bin, so its neighbours are nearly as likely as it is.
    :param edges: those of the bins, `[edge, number]`, from `bin_edges`. None if all are floats.
    """

    def __init__(
        self, centres: th.Tensor, log_std: th.Tensor, levels: th.Tensor, edges: th.Tensor | None
    ) -> None:
        self._levels, self._edges, self._log_std = levels, edges, log_std
        self.std = log_std.exp()
        reach = 1 + FARTHEST * self.std
        self.centres = centres.clamp(-reach, reach)
        self._low, self._high = self._standard(-1.0), self._standard(1.0)
        self._total = _mass(self._low, self._high)

    def sample(self, rng: np.random.Generator | None = None) -> th.Tensor:
        """By the inverse CDF, counted from the bound where it is small and so precise."""
        sign = th.where(self.centres < 0, -1.0, 1.0)
        below = 0.5 * th.erfc((1 + self.centres.abs()) / (self.std * math.sqrt(2)))
        quantiles = below + self._total * uniform_noise(below, rng)
        quantiles = quantiles.clamp(LEAST_MASS, MOST_QUANTILE)
        return (self.centres + sign * self.std * th.special.ndtri(quantiles)).clamp(-1, 1)

    def log_prob(self, values: th.Tensor) -> th.Tensor:
        """A float's log-density, and the log-probability of an integer's bin."""
        values = values.clamp(-1, 1)  # As the decoder reads them.
        unscaled = -0.5 * self._standard(values).square() - self._log_std - LOG_ROOT_TWO_PI
        if self._edges is not None:
            count = self._levels.clamp(min=1)
            bins = ((values + 1) / 2 * count).floor().minimum(count - 1)
            low, high = (self._standard(2 * edge / count - 1) for edge in (bins, bins + 1))
            unscaled = th.where(self._levels > 0, _mass(low, high).log(), unscaled)
        return unscaled - self._total.log()

    def entropy(self) -> th.Tensor:
        at_low, at_high = (z * (-0.5 * z.square()).exp() for z in (self._low, self._high))
        tails = (at_low - at_high) / (2 * math.sqrt(2 * math.pi) * self._total)
        of_floats = 0.5 + LOG_ROOT_TWO_PI + self._log_std + self._total.log() + tails
        if self._edges is None:
            return of_floats
        edges = self._standard(self._edges[:, None])
        probs = _mass(edges[:-1], edges[1:]) / self._total
        return th.where(self._levels > 0, -(probs * probs.log()).sum(0), of_floats)

    def _standard(self, values: th.Tensor | float) -> th.Tensor:
        return (values - self.centres) / self.std


def bin_edges(levels: th.Tensor) -> th.Tensor | None:
    """A number with fewer bins than another gets empty ones, at 1."""
    if not levels.any():
        return None
    return (2 * th.arange(int(levels.max()) + 1)[:, None] / levels.clamp(min=1) - 1).clamp(max=1)


def _mass(low: th.Tensor, high: th.Tensor) -> th.Tensor:
    """Of a standard normal. It is worked out in the tail, where `erfc` keeps its digits."""
    scale = th.where(low + high < 0, -math.sqrt(0.5), math.sqrt(0.5))
    return (0.5 * (th.erfc(low * scale) - th.erfc(high * scale)).abs()).clamp(min=LEAST_MASS)
