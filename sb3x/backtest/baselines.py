"""The strategies that an agent must beat. Each gives, for a day, a score for every asset."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from sb3x.backtest.minimum_variance import minimum_variance
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.performance import NO_SPREAD
from sb3x.envs.portfolio.targets import Strategy, equal_weight

REFIT_EVERY = 60
FITTED_ON = 250
_LEAST_HISTORY = 20
_SOLVER_NOISE = 1e-6
_MONTH, _WINNERS = 20, 0.3


def baselines(market: Market, days: range) -> dict[str, Strategy]:
    """They remember their fits, so that a replay at another cost is quick."""
    n_assets = len(market.assets)
    return {
        "cash": lambda day, held: np.zeros(n_assets),
        "buy_and_hold": lambda day, held: np.full(n_assets, not held.any()),
        "equal_weight": equal_weight,
        "inverse_volatility": _renewed(partial(_fitted, _inverse_volatility, market), days),
        "minimum_variance": _renewed(partial(_fitted, minimum_variance, market), days),
        "momentum": _renewed(partial(_momentum, market), days, _MONTH),
        "random": _renewed(
            lambda day: np.random.default_rng(day - days.start).dirichlet(np.ones(n_assets)), days
        ),
    }


def _renewed(
    choose: Callable[[int], np.ndarray], days: range, every: int = REFIT_EVERY
) -> Strategy:
    chosen_on = cache(choose)
    return lambda day, held: chosen_on(day - (day - days.start) % every)


def _momentum(market: Market, day: int) -> np.ndarray:
    """The winners of the past year but for its last month (Jegadeesh and Titman, 1993)."""
    first, last = max(day - FITTED_ON, 0), day - _MONTH
    growth = market.closes[max(last, 0)] / market.closes[first]
    is_known = market.has_price[day] & ~np.isnan(growth)
    if last - first < _LEAST_HISTORY or not is_known.any():
        return np.ones(len(market.assets))
    return 1.0 * (is_known & (growth >= np.quantile(growth[is_known], 1 - _WINNERS)))


def _inverse_volatility(returns: np.ndarray) -> np.ndarray:
    inverse = 1 / returns.std(axis=0)
    return inverse / inverse.sum()


def _fitted(fit: Callable[[np.ndarray], np.ndarray], market: Market, day: int) -> np.ndarray:
    """Weights from the rows up to `day`, or equal ones while there are too few."""
    first = max(day - FITTED_ON, 0)
    if day - first < _LEAST_HISTORY:
        return np.ones(len(market.assets))
    window = slice(first + 1, day + 1)
    returns = market.growth[window] - 1.0
    # Rows without a price have no return, which would pass for low risk.
    is_known = (
        market.has_price[day]
        & ~np.isnan(market.closes[first])
        & (market.has_price[window].mean(axis=0) > 0.5)
        & (returns.std(axis=0) > NO_SPREAD)
    )
    if is_known.sum() < 2:
        return is_known if is_known.any() else np.ones(len(market.assets))
    weights = np.zeros(len(market.assets))
    weights[is_known] = fit(returns[:, is_known])
    return np.where(weights > _SOLVER_NOISE, weights, 0.0)
