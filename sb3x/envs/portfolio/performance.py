"""Measures of an episode, and the equal-weight strategy to hold them against."""

from dataclasses import replace

import numpy as np

from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.orders import TargetWeights
from sb3x.envs.portfolio.rules import Rules


def equal_weight_returns(market: Market, rules: Rules, days: range) -> np.ndarray:
    """The log returns of trading to equal weights at every step, with an agent's delay and fees."""
    engine = TargetWeights(
        market, replace(rules, days=days, episode_length=len(days) - 1, max_weight=1.0), ()
    )
    actions = np.where(np.column_stack([market.has_price, np.zeros(len(market.dates))]), 1.0, -1.0)
    return np.array([engine.step(actions[day])[0] for day in days[:-1]])


def measure(log_returns: np.ndarray, years: float) -> dict[str, float]:
    """The Sharpe ratio is annualised by the data's own frequency, with a risk-free rate of 0."""
    returns = np.expm1(log_returns)
    wealth = np.exp(np.cumsum([0.0, *log_returns]))
    spread = returns.std(ddof=1) if len(returns) > 1 else 0.0
    sharpe = returns.mean() / spread * np.sqrt(len(returns) / years) if spread > 1e-12 else 0.0
    return {
        "total_return": float(wealth[-1] - 1.0),
        "sharpe": float(sharpe),
        "max_drawdown": float((1.0 - wealth / np.maximum.accumulate(wealth)).max()),
    }
