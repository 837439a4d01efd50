"""Spots what a table can hold and still load, but that would move a back-test."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

# Not 3-for-2: an ordinary crash takes a third off just as often.
_RATIOS = np.array([2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100])
_NEIGHBOURS = 20
_LEAST_JUMP = 0.2
_LEAST_SURPRISE = 12
_MARKET_CRASH = 0.15
_LONGEST_HOLIDAY = pd.Timedelta(days=14)
_WARM_UP = pd.Timedelta(days=31)


def listed(cases: list[str]) -> str:
    return "; ".join(cases[:5]) + f"; and {len(cases) - 5} more" * (len(cases) > 5)


def price_notices(prices: pd.DataFrame) -> list[str]:
    jumps = [j for at, closes in enumerate(prices.to_numpy().T) for j in _jumps(prices, at, closes)]
    dates = prices.index[prices.notna().any(axis=1)].to_series()
    longest = max(_LONGEST_HOLIDAY, 5 * (gaps := dates.diff()).median())
    holes = [f"from {end - gap:%F} to {end:%F}" for end, gap in gaps[gaps > longest].items()]
    return _worded(
        ("a jump looks like an unadjusted split", [case for spike, case in jumps if not spike]),
        ("a price spikes for one row and reverses", [case for spike, case in jumps if spike]),
        ("there is a hole in all assets, which counts as one step", holes),
        advice="Check those rows, and use adjusted closes.",
    )


def feature_notices(features: pd.DataFrame, prices: pd.DataFrame) -> list[str]:
    """Features that start or stop far from their prices, by their own pace."""
    late, early = [], []
    for name, column in features.items():
        asset, dates = str(name).rpartition(":")[0], column.dropna().index
        priced = prices.filter([asset]).dropna(how="all").index if asset else prices.index
        if len(dates) and len(priced):
            slack = max(_WARM_UP, (dates[1:] - dates[:-1]).max())
            if dates[0] - priced[0] > slack:
                late.append(f"{name} on {dates[0]:%F}, and its prices on {priced[0]:%F}")
            if min(priced[-1], features.index[-1]) - dates[-1] > slack:
                early.append(f"{name} on {dates[-1]:%F}, and its prices on {priced[-1]:%F}")
    return _worded(
        ("Features start late, and read 0 until then", late),
        ("Features stop early, and their last values stand for all later days", early),
        advice="Fill them in, or cut the prices to match.",
    )


def _worded(*kinds: tuple[str, list[str]], advice: str) -> list[str]:
    return [f"{what}: {listed(cases)}. {advice}" for what, cases in kinds if cases]


def _jumps(prices: pd.DataFrame, column: int, closes: np.ndarray) -> Iterator[tuple[bool, str]]:
    """An asset's spikes and likely splits: whether each is a spike, and its description."""
    rows = np.flatnonzero(~np.isnan(closes))
    moves, reversal = np.diff(np.log(closes[rows])), -1
    for at in np.flatnonzero(np.abs(moves) > _LEAST_JUMP).tolist():
        size, before, after = abs(moves[at]), rows[at], rows[at + 1]
        is_spike = at + 1 < len(moves) and abs(moves[at] + moves[at + 1]) < size / 4
        nearby = np.r_[moves[:at][-_NEIGHBOURS:], moves[at + 1 + is_spike :][:_NEIGHBOURS]]
        nearby = np.abs(nearby[nearby != 0])  # Days without a trade would make it look calm.
        if at == reversal or len(nearby) < 2 or size < _LEAST_SURPRISE * nearby.mean():
            continue
        case = f"{prices.columns[column]} on {prices.index[after]:%F}, "
        case += f"from {closes[before]:g} to {closes[after]:g}"
        misses = np.abs(size - np.log(_RATIOS))
        # A calm asset's price hardly ever halves, so a rough match will do.
        is_ratio = misses.min() <= (0.06 if nearby.mean() < 0.025 else 0.03)
        if is_spike:
            reversal = at + 1
            yield True, case
        elif is_ratio and after - before <= 5 and not _is_crash(prices, column, before, after):
            ratio = _RATIOS[misses.argmin()]
            yield False, f"{case} ({ratio}-for-1)" if moves[at] < 0 else f"{case} (1-for-{ratio})"


def _is_crash(prices: pd.DataFrame, column: int, before: int, after: int) -> bool:
    """Whether most other assets jumped the same way, across their own gaps."""
    last = prices.iloc[: before + 1].tail(_NEIGHBOURS).ffill().to_numpy()[-1]
    moves = np.log(prices.iloc[after:].head(_NEIGHBOURS).bfill().to_numpy()[0] / last)
    others = np.delete(moves, column) * np.sign(moves[column])
    return bool((others > _MARKET_CRASH).sum() > (others <= _MARKET_CRASH).sum())
