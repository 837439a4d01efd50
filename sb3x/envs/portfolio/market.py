"""Prices as the arrays that the engine reads. Row t depends on rows up to t alone."""

import functools
import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.prices import check_prices, default_prices, load_prices
from sb3x.errors import InputError, unknown

PriceSource = pd.DataFrame | str | os.PathLike[str] | None

HORIZONS = (1, 5, 20, 60, 250)
VOLATILITY_WINDOW = 60
FEATURE_LIMIT = 5.0

# Constants, not statistics of the data: a fitted scale would carry later prices into early rows.
_TYPICAL_VOLATILITY = 0.02
_LEAST_VOLATILITY = 1e-4

# Where each split starts and ends, in percent of the rows.
SPLITS = {"train": (0, 70), "validation": (70, 85), "test": (85, 100), "all": (0, 100)}


@dataclass(frozen=True)
class Market:
    assets: tuple[str, ...]
    dates: list[pd.Timestamp]
    has_gaps: bool
    has_price: np.ndarray
    """`[day, asset]`: whether the asset has a close that day."""
    can_fill: np.ndarray
    """`[day, asset]`: whether it has a close that day and the day before."""
    growth: np.ndarray
    """`[day, asset]`: the last known close over that of the day before."""
    features: np.ndarray
    """`[day, feature * asset]`: the market's part of the observation."""

    def split_days(self, split: str) -> range:
        if not isinstance(split, str) or split not in SPLITS:
            raise unknown("split", split, SPLITS)
        start, stop = (len(self.dates) * percent // 100 for percent in SPLITS[split])
        if stop - start < 2:
            raise InputError(
                f"The prices have {len(self.dates)} rows, which leaves {stop - start} for the "
                f"{split} split. It needs at least 2."
            )
        return range(start, stop)


def open_market(prices: PriceSource) -> Market:
    if prices is None:
        return _default_market()
    if isinstance(prices, pd.DataFrame):
        return _build_market(check_prices(prices))
    if isinstance(prices, str | os.PathLike):
        return _build_market(load_prices(prices))
    raise InputError(f"prices must be a path or a DataFrame, not {type(prices).__name__}.")


@functools.cache
def _default_market() -> Market:
    return _build_market(default_prices())


def _build_market(prices: pd.DataFrame) -> Market:
    has_price = prices.notna()
    last_known = prices.ffill()
    growth = (last_known / last_known.shift()).fillna(1.0)
    can_fill = has_price & has_price.shift(fill_value=False)
    arrays = [
        np.ascontiguousarray(table)
        for table in (has_price, can_fill, growth, _features(growth, has_price))
    ]
    for array in arrays:
        array.flags.writeable = False  # Envs share them.
    has_gaps = not has_price.to_numpy().all()
    return Market(tuple(prices.columns), list(prices.index), has_gaps, *arrays)


def _features(growth: pd.DataFrame, has_price: pd.DataFrame) -> np.ndarray:
    returns = pd.DataFrame(np.log(growth.to_numpy()), growth.index, growth.columns)
    was_listed = has_price.cummax().shift(fill_value=False)
    mean_square = (returns**2).where(was_listed).rolling(VOLATILITY_WINDOW, min_periods=1).mean()
    volatility = (mean_square.clip(lower=_LEAST_VOLATILITY**2) ** 0.5).fillna(_TYPICAL_VOLATILITY)
    blocks = [
        *(
            returns.rolling(days, min_periods=1).sum() / (volatility * days**0.5)
            for days in HORIZONS
        ),
        np.log(volatility / _TYPICAL_VOLATILITY),
        has_price,
    ]
    features = np.hstack([np.asarray(block, dtype=np.float32) for block in blocks])
    return features.clip(-FEATURE_LIMIT, FEATURE_LIMIT)
