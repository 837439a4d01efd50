"""Spots jumps that look like splits for which the prices were not adjusted."""

import numpy as np
import pandas as pd

# Not 3-for-2: an ordinary crash takes a third off just as often.
_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_NEIGHBOURS = 20
_LONGEST_GAP = 5
_SHOWN = 5
# A calm asset's price hardly ever halves, so a rough match will do. A wild one must match closely.
_CALM_MOVE = 0.025
_CALM_TOLERANCE, _WILD_TOLERANCE = 0.06, 0.03
_LEAST_SURPRISE = 12
_MARKET_CRASH = 0.15


def split_notices(prices: pd.DataFrame, source: str) -> list[str]:
    values = prices.to_numpy()
    found = [
        f"{asset} on {prices.index[row]:%Y-%m-%d}, from {before:g} to {values[row, column]:g} "
        f"({ratio})"
        for column, asset in enumerate(prices.columns)
        for row, before, ratio in _splits(values, column)
    ]
    if not found:
        return []
    more = f"; and {len(found) - _SHOWN} more" if len(found) > _SHOWN else ""
    return [
        f"{source}: a jump looks like an unadjusted split, which would count as a loss or a gain: "
        f"{'; '.join(found[:_SHOWN])}{more}. Use adjusted closes."
    ]


def _splits(values: np.ndarray, column: int) -> list[tuple[int, float, str]]:
    rows = np.flatnonzero(~np.isnan(values[:, column]))
    moves = np.diff(np.log(values[rows, column]))
    sizes = np.abs(moves)
    jumps = np.flatnonzero((sizes > np.log(2) - _CALM_TOLERANCE) & (np.diff(rows) <= _LONGEST_GAP))
    misses = np.abs(sizes[jumps, None] - np.log(_RATIOS))
    splits = []
    for jump, miss in zip(jumps.tolist(), misses, strict=True):
        if miss.min() > _CALM_TOLERANCE:
            continue
        first = max(0, jump - _NEIGHBOURS)
        nearby = np.delete(sizes[first : jump + _NEIGHBOURS + 1], jump - first)
        # Days without a trade would make a thinly traded asset look calm.
        nearby = nearby[nearby > 0]
        if len(nearby) < 2:
            continue
        usual = nearby.mean()
        tolerance = _CALM_TOLERANCE if usual < _CALM_MOVE else _WILD_TOLERANCE
        before, after = rows[jump : jump + 2]
        if miss.min() > tolerance or sizes[jump] < _LEAST_SURPRISE * usual:
            continue
        if _market_moved_too(values, column, before, after):
            continue
        ratio = _RATIOS[miss.argmin()]
        label = f"{ratio}-for-1" if moves[jump] < 0 else f"1-for-{ratio}"
        splits.append((after, values[before, column], label))
    return splits


def _market_moved_too(values: np.ndarray, column: int, before: int, after: int) -> bool:
    """Whether most other assets jumped the same way, across their own gaps."""
    last = pd.DataFrame(values[max(0, before - _NEIGHBOURS) : before + 1]).ffill().to_numpy()[-1]
    following = pd.DataFrame(values[after : after + _NEIGHBOURS]).bfill().to_numpy()[0]
    moves = np.log(following / last)
    others = np.delete(moves, column) * np.sign(moves[column])
    return bool((others > _MARKET_CRASH).sum() > (others <= _MARKET_CRASH).sum())
