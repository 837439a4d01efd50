"""The deflated Sharpe ratio (Bailey and López de Prado, 2014). Ratios here are for one row."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
from skfolio import measures as skfolio

from sb3x.envs.portfolio.performance import NO_SPREAD, sharpe_ratio

_NORMAL = NormalDist()


def best_by_luck(variance: float, n_trials: int) -> float:
    """The highest Sharpe ratio to expect among trials that have no skill, and vary so much."""
    if n_trials < 2:
        return 0.0
    low, high = (_NORMAL.inv_cdf(1 - 1 / count) for count in (n_trials, n_trials * math.e))
    return float(variance**0.5 * ((1 - np.euler_gamma) * low + np.euler_gamma * high))


def chance_above(level: float, sharpe: float, n_rows: int, skew: float, kurtosis: float) -> float:
    """That the true Sharpe ratio is above `level`. A normal's `kurtosis` is 3."""
    variance = 1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2
    return _NORMAL.cdf((sharpe - level) * ((n_rows - 1) / max(variance, NO_SPREAD)) ** 0.5)


def deflated_sharpe(excess: np.ndarray, trials: Sequence[np.ndarray], n_trials: int) -> float:
    """The chance that `excess` has a higher Sharpe ratio than luck gives the best of the trials."""
    if excess.std() < NO_SPREAD:
        return 0.0
    sharpes = [sharpe_ratio(each, 1) for each in trials]
    # One trial shows no spread, so luck's is that of a Sharpe ratio over this many rows.
    variance = float(np.var(sharpes, ddof=1)) if len(sharpes) > 1 else 1 / len(excess)
    shape = float(skfolio.skew(excess)), float(skfolio.kurtosis(excess))
    level = best_by_luck(variance, n_trials)
    return chance_above(level, float(sharpe_ratio(excess, 1)), len(excess), *shape)
