"""A strategy's figures. All are fractions or ratios, and None where they are not defined."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from skfolio import measures as skfolio

from sb3x.envs.portfolio.engine import RUIN
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import NO_SPREAD, rows_per_year, sharpe_ratio


def measures(journal: Journal) -> dict[str, float | None]:
    dates, wealth = journal.dates, np.array(journal.wealth)
    years = (dates[-1] - dates[0]) / pd.Timedelta(days=365.25)
    per_year = rows_per_year(journal.market.dates, journal.days)
    returns, excess = journal.returns, journal.returns - journal.interest
    has_spread = len(returns) > 1
    volatility = skfolio.standard_deviation(returns) if has_spread else 0.0
    downside = skfolio.semi_deviation(excess, min_acceptable_return=0.0) if has_spread else 0.0
    max_drawdown = skfolio.max_drawdown(drawdowns(journal))
    with np.errstate(over="ignore"):  # A good hour, compounded for a year.
        cagr = wealth[-1] ** (1 / years) - 1.0
    figures = {
        "total_return": wealth[-1] - 1.0,
        "cagr": cagr,
        "volatility": volatility * per_year**0.5,
        "sharpe": sharpe_ratio(excess, per_year),
        "sortino": _ratio(skfolio.mean(excess), downside) * per_year**0.5,
        "max_drawdown": max_drawdown,
        "calmar": _ratio(cagr, max_drawdown),
        "cvar": skfolio.cvar(returns, beta=0.95),
        "turnover": (journal.traded / np.maximum(wealth + journal.fees, RUIN)).sum() / years,
        "fees": journal.fees.sum(),
    }
    return _defined(figures)


def against(journal: Journal, index: Journal) -> dict[str, float | None]:
    """From a regression of excess returns on the index's. All but beta are yearly."""
    per_year = rows_per_year(journal.market.dates, journal.days)
    own, market = (each.returns - each.interest for each in (journal, index))
    beta = _ratio(((own - own.mean()) * market).mean() / market.std().clip(NO_SPREAD), market.std())
    spread = skfolio.standard_deviation(own - market) if len(own) > 1 else 0.0
    figures = {
        "alpha": (own - beta * market).mean() * per_year,
        "beta": beta,
        "tracking_error": spread * per_year**0.5,
        "information_ratio": sharpe_ratio(own - market, per_year),
    }
    return _defined(figures)


def _defined(figures: Mapping[str, Any]) -> dict[str, float | None]:
    # Adding 0 turns -0.0 into 0.0.
    return {name: float(x) + 0.0 if np.isfinite(x) else None for name, x in figures.items()}


def drawdowns(journal: Journal) -> np.ndarray:
    """At each close, wealth over its highest so far, less 1."""
    return skfolio.get_drawdowns(np.append(0.0, journal.returns), compounded=True)


def _ratio(gain: float, risk: float) -> float:
    if risk > NO_SPREAD:
        return gain / risk
    return 0.0 if abs(gain) < NO_SPREAD else np.nan
