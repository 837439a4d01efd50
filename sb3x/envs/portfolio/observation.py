"""The market's part of the observation: `[day, asset]` blocks. Row t depends on no later row."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.spaces import FEATURE_LIMIT, HORIZONS
from sb3x.errors import InputError, listed, notify

VOLATILITY_WINDOW = 60

# Constants, not statistics of the data: a fitted scale would carry later prices into early rows.
_TYPICAL_VOLATILITY = 0.02
_LEAST_VOLATILITY = 1e-4

_LONG_WEEKEND = pd.Timedelta(days=4)


def market_features(
    growth: pd.DataFrame, has_price: pd.DataFrame, own_features: pd.DataFrame | None
) -> np.ndarray:
    """`[day, block * asset]`: the blocks that come from prices, and then the user's own."""
    blocks = [block.to_numpy(np.float32) for block in _price_blocks(growth, has_price)]
    if own_features is not None:
        blocks += _own_blocks(own_features, pd.DatetimeIndex(growth.index), growth.columns)
    features = np.empty((len(growth), len(blocks) * growth.shape[1]), np.float32)
    np.concatenate(blocks, axis=1, out=features)
    return features.clip(-FEATURE_LIMIT, FEATURE_LIMIT, out=features)


def feature_names(own_features: pd.DataFrame | None) -> tuple[str, ...]:
    """In the order of their blocks, which must not depend on that of a file's columns."""
    if own_features is None:
        return ()
    return tuple(sorted({column.rpartition(":")[2] for column in own_features.columns}))


def _price_blocks(growth: pd.DataFrame, has_price: pd.DataFrame) -> Iterator[pd.DataFrame]:
    returns = pd.DataFrame(np.log(growth.to_numpy()), growth.index, growth.columns)
    was_listed = has_price.cummax().shift(fill_value=False)
    mean_square = (returns**2).where(was_listed).rolling(VOLATILITY_WINDOW, min_periods=1).mean()
    volatility = (mean_square.clip(lower=_LEAST_VOLATILITY**2) ** 0.5).fillna(_TYPICAL_VOLATILITY)
    for days in HORIZONS:
        yield returns.rolling(days, min_periods=1).sum() / (volatility * days**0.5)
    yield pd.DataFrame(np.log(volatility / _TYPICAL_VOLATILITY))
    yield has_price


def _own_blocks(table: pd.DataFrame, dates: pd.DatetimeIndex, assets: pd.Index) -> list[np.ndarray]:
    rows = _latest_known(pd.DatetimeIndex(table.index), dates)
    blocks = []
    for name in feature_names(table):
        scores = _scores_by_the_past(_columns_of(name, table, assets))
        block = np.where(rows[:, None] >= 0, scores[rows], 0.0).astype(np.float32)
        blocks.append(np.broadcast_to(block, (len(dates), len(assets))))
    return blocks


def _latest_known(published: pd.DatetimeIndex, dates: pd.DatetimeIndex) -> np.ndarray:
    """For each date, the last row of the features that is known by then, or -1."""
    moments = dates
    if published.equals(published.normalize()):
        # A value with a date alone may be that day's close, which a bar at 10:00 must not see.
        moments = dates.where(dates == dates.normalize(), dates - pd.Timedelta(days=1))
    rows = np.searchsorted(published.to_numpy(), moments.to_numpy(), side="right") - 1
    if rows[-1] < 0:
        raise InputError(
            f"The features start on {published[0]:%Y-%m-%d}, after the last price, on "
            f"{dates[-1]:%Y-%m-%d}."
        )
    longest_gap = max([_LONG_WEEKEND, *(published[1:] - published[:-1])])
    if dates[-1] - published[-1] > longest_gap:
        notify(
            f"The features end on {published[-1]:%Y-%m-%d}, and the prices on "
            f"{dates[-1]:%Y-%m-%d}. The last values stand for all the days between."
        )
    return rows


def _columns_of(name: str, table: pd.DataFrame, assets: pd.Index) -> pd.DataFrame:
    """The one column `name` for the whole market, or `ASSET:name` for each asset."""
    own = [column for column in table.columns if column.endswith(f":{name}")]
    if not own:
        return table[[name]]
    if name in table.columns:
        raise InputError(f"The features have both {name!r} and {own[0]!r}. Rename one of them.")
    missing = [asset for asset in assets if f"{asset}:{name}" not in table.columns]
    if len(missing) == len(assets):
        raise InputError(
            f"The feature column {own[0]!r} reads as ASSET:feature, but no such column names an "
            f"asset of the prices, which have {listed(assets)}."
        )
    if missing:
        notify(f"The feature {name!r} has no column for {listed(missing)}, and reads 0 there.")
    return table.reindex(columns=[f"{asset}:{name}" for asset in assets])


def _scores_by_the_past(values: pd.DataFrame) -> np.ndarray:
    """The latest values, in standard deviations from the mean of all values so far.

    The assets share one scale, so that the agent can still tell which of them is higher.
    """
    if values.isna().all(axis=None):
        return np.zeros(values.shape)
    # From the first value, or the squares of a large level would drown a small spread.
    values = values - values.dropna(how="all").iloc[0].dropna().iloc[0]
    count = values.count(axis=1).cumsum()
    mean = values.sum(axis=1).cumsum() / count
    variance = (values**2).sum(axis=1).cumsum() / count - mean**2
    scores = values.ffill().sub(mean, axis=0).div(variance.where(variance > 0) ** 0.5, axis=0)
    return scores.fillna(0.0).to_numpy()
