"""Measures of an episode, and the equal-weight strategy to hold them against."""

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.engine import RUIN
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.rules import Rules
from sb3x.envs.portfolio.targets import equal_weight, follow

NO_SPREAD = 1e-12
"""A standard deviation of returns below this is rounding."""
_ROWS_TO_TELL = 250


def equal_weight_returns(market: Market, rules: Rules, days: range) -> np.ndarray:
    """The log return in each row of trading to equal weights, with an agent's delay and fees."""
    return log_returns(follow(equal_weight, market, rules, days))


def log_returns(journal: Journal) -> np.ndarray:
    wealth = np.maximum(journal.wealth, RUIN) if journal.rules.can_fail else journal.wealth
    return np.diff(np.log(wealth))


def rows_per_year(dates: list[pd.Timestamp], rows: range) -> float:
    """252 for trading days, 365 for every day, 52 for weeks; intraday, times the rows in a day."""
    # A few rows may not show the pattern, so those before them help.
    first = max(min(rows.start, rows.stop - _ROWS_TO_TELL), 0)
    midnights = pd.DatetimeIndex(dates[first : rows.stop]).normalize().to_numpy()
    days, rows_in_day = np.unique(midnights, return_counts=True)
    gaps = np.diff(days) / np.timedelta64(1, "D")
    if len(gaps) and np.median(gaps) > 1:
        usual_gaps = gaps[gaps <= 3 * np.median(gaps)]
        return max(round(365.25 / usual_gaps.mean()), 1)
    # A market that trades from Sunday, or on the odd Saturday, still rests every week.
    is_every_day = pd.DatetimeIndex(days).day_of_week.nunique() == 7 and (gaps > 1).mean() < 0.1
    return (365 if is_every_day else 252) * float(np.median(rows_in_day))


def sharpe_ratio(excess_returns: np.ndarray, per_year: float) -> np.ndarray:
    """Along the last axis. It is 0 for returns that do not vary."""
    spread = excess_returns.std(axis=-1, ddof=1 if excess_returns.shape[-1] > 1 else 0)
    ratio = excess_returns.mean(axis=-1) / np.maximum(spread, NO_SPREAD)
    return np.where(spread > NO_SPREAD, ratio * per_year**0.5, 0.0)


def measure(
    log_returns: np.ndarray, years: float, interest: np.ndarray | float = 0.0
) -> dict[str, float]:
    """The figures that training reports, which should not wait seconds for skfolio to load."""
    wealth = np.exp(np.cumsum([0.0, *log_returns]))
    return {
        "total_return": float(wealth[-1] - 1.0),
        "sharpe": float(sharpe_ratio(np.expm1(log_returns) - interest, len(log_returns) / years)),
        "max_drawdown": float((1.0 - wealth / np.maximum.accumulate(wealth)).max()),
    }
