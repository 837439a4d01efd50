"""The interquartile mean and its stratified bootstrap interval.

Both follow Agarwal et al. 2021, "Deep Reinforcement Learning at the Edge of the Statistical
Precipice". A stratum is the scores of one env, one for each run.
"""

from collections.abc import Sequence

import numpy as np

CONFIDENCE = 0.95
_RESAMPLES = 10_000


def interquartile_mean(strata: Sequence[np.ndarray]) -> np.ndarray:
    """Over the last axis, without a quarter of the runs (rounded down) at each end.

    Each stratum weighs the same, however many runs it has.
    """
    scores = np.concatenate(strata, axis=-1)
    sizes = np.array([stratum.shape[-1] for stratum in strata])
    order = np.argsort(scores, axis=-1)
    weights = np.repeat(1 / (sizes * len(sizes)), sizes)[order]
    cut = sizes.sum() // 4 / sizes.sum()
    ends = weights.cumsum(axis=-1)
    kept = ends.clip(cut, 1 - cut) - (ends - weights).clip(cut, 1 - cut)
    return np.average(np.take_along_axis(scores, order, axis=-1), axis=-1, weights=kept)


def bootstrap_interval(
    strata: Sequence[np.ndarray], resamples: int = _RESAMPLES
) -> list[float] | None:
    """Runs are drawn anew within each stratum. None if one has too few runs to show a spread."""
    if min(map(len, strata)) < 2:
        return None
    rng = np.random.default_rng(0)
    draws = [rng.choice(np.sort(stratum), (resamples, len(stratum))) for stratum in strata]
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(interquartile_mean(draws), [tail, 1 - tail]).tolist()
