"""Prices as the arrays that the engine reads. Row t depends on rows up to t alone."""

import functools
import hashlib
import os
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.observation import feature_names, market_features
from sb3x.errors import InputError, notify
from sb3x.prices import default_prices, load_features, load_prices
from sb3x.prices.notices import feature_notices

TableSource = pd.DataFrame | str | os.PathLike[str] | None
Options = Mapping[str, Any] | None

_YEAR = np.timedelta64(365, "D")


@dataclass(frozen=True)
class Market:
    assets: tuple[str, ...]
    dates: list[pd.Timestamp]
    feature_names: tuple[str, ...]
    """Those of the user's own features."""
    has_gaps: bool
    closes: np.ndarray
    """`[day, asset]`: the last known close, or NaN before the first."""
    has_price: np.ndarray
    """`[day, asset]`: whether the asset has a close that day."""
    can_fill: np.ndarray
    """`[day, asset]`: whether it has a close that day and the day before."""
    unpriced_for: np.ndarray
    """`[day, asset]`: how many rows ago its last close was."""
    growth: np.ndarray
    """`[day, asset]`: the last known close over that of the day before."""
    years: np.ndarray
    """`[day]`: the time since the row before."""
    features: np.ndarray
    """`[day, feature * asset]`: the market's part of the observation."""

    def standing_still_after(self, day: int) -> Self:
        """The market up to `day`, and then one more row in which nothing has moved."""
        rows = [*range(day + 1), day]
        arrays: dict[str, Any] = {
            name: array[rows] for name, array in vars(self).items() if isinstance(array, np.ndarray)
        }
        arrays["growth"][-1], arrays["years"][-1] = 1.0, 0.0
        arrays["can_fill"][-1] = self.has_price[day]
        return replace(self, dates=[self.dates[row] for row in rows], **arrays)


_markets_in_use: weakref.WeakValueDictionary[bytes, Market] = weakref.WeakValueDictionary()


def open_market(
    prices: TableSource,
    price_options: Options = None,
    features: TableSource = None,
    feature_options: Options = None,
) -> Market:
    """Envs with the same data get the same market, so that it is built and stored once."""
    closes = read_prices(prices, price_options)
    own_features = _read(load_features, "feature", features, feature_options)
    if closes is None and own_features is None:
        return _default_market()
    key = _digest(closes) + _digest(own_features)
    if (market := _markets_in_use.get(key)) is None:
        market = _build_market(default_prices() if closes is None else closes, own_features)
        _markets_in_use[key] = market
    if own_features is not None:
        # Not in _build_market: a back-test that shares the market wants them for its page too.
        for notice in feature_notices(own_features, default_prices() if closes is None else closes):
            notify(notice)
    return market


def read_prices(prices: TableSource, options: Options) -> pd.DataFrame | None:
    return _read(load_prices, "price", prices, options)


def _read(
    load: Callable[..., pd.DataFrame], kind: str, source: TableSource, options: Options
) -> pd.DataFrame | None:
    if not isinstance(source, pd.DataFrame | str | os.PathLike | None):
        raise InputError(f"{kind}s must be a path or a DataFrame, not {type(source).__name__}.")
    if not isinstance(options, Mapping | None):
        raise InputError(f"{kind}_options must look like {{dayfirst: true}}, not {options!r}.")
    if source is None and options:
        raise InputError(f"{kind}_options were given without {kind}s.")
    keywords = {str(name): value for name, value in (options or {}).items()}
    return None if source is None else load(source, **keywords)


def _digest(table: pd.DataFrame | None) -> bytes:
    if table is None:
        return b"none"
    digest = hashlib.sha256(repr((list(table.columns), table.index.dtype)).encode())
    digest.update(table.index.to_numpy().tobytes())
    digest.update(table.to_numpy().tobytes(order="F"))
    return digest.digest()


@functools.cache
def _default_market() -> Market:
    return _build_market(default_prices(), None)


def _build_market(prices: pd.DataFrame, own_features: pd.DataFrame | None) -> Market:
    has_price = prices.notna()
    closes = prices.ffill()
    growth = (closes / closes.shift()).fillna(1.0)
    rows = np.arange(len(prices), dtype=np.int32)[:, None]
    tables = {
        "closes": closes,
        "has_price": has_price,
        "can_fill": has_price & has_price.shift(fill_value=False),
        "unpriced_for": rows - np.maximum.accumulate(np.where(has_price, rows, -1)),
        "growth": growth,
        "years": np.append(0.0, np.diff(prices.index.to_numpy()) / _YEAR),
        "features": market_features(growth, has_price, own_features),
    }
    arrays = {name: np.ascontiguousarray(table) for name, table in tables.items()}
    for array in arrays.values():
        array.flags.writeable = False  # Envs share them.
    has_gaps = not arrays["has_price"].all()
    names = feature_names(own_features)
    return Market(tuple(prices.columns), list(prices.index), names, has_gaps, **arrays)
