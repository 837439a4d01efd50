"""Whether one strategy's lead over another could be luck."""

from typing import Any

import numpy as np

from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import rows_per_year, sharpe_ratio

CONFIDENCE = 0.95
LEAST_RETURNS = 60
"""With fewer, a bootstrap's interval is too narrow to trust."""
# 2,000 resamples, in batches that fit in memory even for years of minutes.
_BATCHES, _BATCH_SIZE = 50, 40
_ROUNDING = 1e-9


def edge(strategy: Journal, benchmark: Journal) -> dict[str, Any]:
    """The lead in Sharpe ratio and in mean yearly return, and a verdict on the first.

    The intervals are percentiles of a circular block bootstrap (Politis and Romano, 1992). Both
    strategies get the same rows, since they share most of their luck, and the rows come in
    blocks, since calm and wild days come in runs.
    """
    excess = np.array([each.returns - each.interest for each in (strategy, benchmark)])
    n_rows, per_year = excess.shape[1], rows_per_year(strategy.market.dates, strategy.days)
    if n_rows < LEAST_RETURNS:
        return {"verdict": "too_short", "confidence": CONFIDENCE, "rows": n_rows}

    def leads(rows: np.ndarray) -> np.ndarray:
        ours, theirs = excess.take(rows, axis=1)
        in_sharpe = sharpe_ratio(ours, per_year) - sharpe_ratio(theirs, per_year)
        return np.array([in_sharpe, (ours - theirs).mean(axis=-1) * per_year])

    block = round(n_rows ** (1 / 3))
    rng = np.random.default_rng(0)
    resampled = np.hstack([leads(_in_blocks(n_rows, block, rng)) for _ in range(_BATCHES)])
    tail = (1 - CONFIDENCE) / 2
    lows, highs = np.quantile(resampled, [tail, 1 - tail], axis=1)
    sharpe, yearly_return = (
        {"estimate": float(estimate), "low": float(low), "high": float(high)}
        for estimate, low, high in zip(leads(np.arange(n_rows)), lows, highs, strict=True)
    )
    return {
        "verdict": _verdict(sharpe["low"], sharpe["high"]),
        "confidence": CONFIDENCE,
        "rows": n_rows,
        "block": block,
        "sharpe": sharpe,
        "yearly_return": yearly_return,
    }


def _in_blocks(n_rows: int, block: int, rng: np.random.Generator) -> np.ndarray:
    """`[resample, row]`: runs of `block` rows from random starts, which wrap around the end."""
    starts = rng.integers(n_rows, size=(_BATCH_SIZE, n_rows // block + 1, 1))
    return (starts + np.arange(block)).reshape(_BATCH_SIZE, -1)[:, :n_rows] % n_rows


def _verdict(low: float, high: float) -> str:
    if low > _ROUNDING:
        return "better"
    return "worse" if high < -_ROUNDING else "inconclusive"
