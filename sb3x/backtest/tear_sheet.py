"""A strategy's result in parts: by month, by drawdown, by asset and by fold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sb3x.backtest.measures import drawdowns
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import NO_SPREAD, log_returns, measure, rows_per_year


def compounded(journal: Journal, period: str) -> dict[Any, float]:
    """The return in each month, `M`, or year, `Y`."""
    growth = pd.Series(1 + journal.returns, pd.DatetimeIndex(journal.dates[1:]).to_period(period))
    return (growth.groupby(level=0).prod() - 1).to_dict()


def rolling_sharpe(journal: Journal, window: int) -> np.ndarray:
    """At each close, over that many rows up to it."""
    excess = pd.Series(np.append(np.nan, journal.returns - journal.interest)).rolling(window)
    per_year, spread = rows_per_year(journal.market.dates, journal.days), excess.std()
    return (excess.mean() / spread.where(spread > NO_SPREAD) * per_year**0.5).to_numpy()


def worst_drawdowns(journal: Journal, count: int) -> list[dict[str, Any]]:
    """The deepest first. One that has not ended has no `recovery`."""
    depths, dates = -drawdowns(journal), [*map(format_date, journal.dates), None]
    peaks = np.flatnonzero(depths <= 0)
    spells = [
        {
            "depth": depths[peak:end].max(),
            "peak": dates[peak],
            "trough": dates[peak + depths[peak:end].argmax()],
            "recovery": dates[end],
            "days": (journal.dates[min(end, len(depths) - 1)] - journal.dates[peak]).days,
        }
        for peak, end in zip(peaks, [*peaks[1:], len(depths)], strict=True)
        if end > peak + 1
    ]
    return sorted(spells, key=lambda spell: -spell["depth"])[:count]


def profits(journal: Journal) -> pd.Series:
    """By asset, after trading fees, for a starting wealth of 1."""
    amounts = np.array(journal.weights) * np.array(journal.wealth)[:, None]
    gains = (amounts[:-1] * (journal.market.growth[journal.days[1:]] - 1.0)).sum(axis=0)
    fees = journal.rules.fees(np.array(journal.trades).T).sum(axis=1)
    return pd.Series(gains - fees, journal.market.assets)[amounts.any(axis=0)].sort_values(
        ascending=False
    )


def fold_figures(journals: Mapping[str, Journal], start: str, end: str) -> dict[str, Any]:
    """Over the rows from `start` to `end`, each with its return since the row before."""
    figures = {}
    for name in ("agent", "equal_weight"):
        journal = journals[name]
        rows = pd.DatetimeIndex(journal.dates[1:]).slice_indexer(
            pd.Timestamp(start), pd.Timestamp(end)
        )
        returns = log_returns(journal)[rows]
        years = len(returns) / rows_per_year(journal.market.dates, journal.days)
        figures[name] = measure(returns, years, journal.interest[rows])
    return figures
