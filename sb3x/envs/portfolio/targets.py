"""The engine for strategies that name their weights, which an agent is held against."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.orders import TargetWeights
from sb3x.envs.portfolio.rules import Rules

Strategy = Callable[[int, np.ndarray], np.ndarray]
"""From the day and the weights held, an action of `ExactWeights`."""

_MOST_ROUNDS = 200
# A position is not adjusted if `min_fee` would be more than this share of the order.
_MOST_FEE = 0.005


class ExactWeights(TargetWeights):
    """An agent's delay, fees and rebalancing period, with no lots and no caps.

    An action is a score for each asset. Whatever is not stuck in a halt goes to the assets that
    can be traded, in proportion to their scores. With no score above 0, nothing is traded.
    """

    def __init__(self, market: Market, rules: Rules, days: range) -> None:
        limits: dict[str, Any] = {"max_weight": 1.0, "groups": None, "margin": None}
        plain = replace(rules, **limits, objective=None, enforce_caps=False, share_orders=False)
        super().__init__(market, plain.over(days), ())

    def _orders(self, actions: np.ndarray) -> np.ndarray:
        return actions

    def _targets(self, orders: np.ndarray, held: np.ndarray) -> np.ndarray:
        can_fill = self.market.can_fill[self.day]
        scores = orders * can_fill
        if not (scores.any() and self.wealth):
            return held
        weights = scores / scores.sum()
        stuck = self._stuck(held, self.day) * ~can_fill
        # The weights are to hold after the fees, which in turn depend on the trades.
        fees: Any = 0.0
        for _ in range(_MOST_ROUNDS):
            targets = stuck + weights * max(1.0 - stuck.sum() - fees, 0.0)
            if self.rules.min_fee:
                is_slight = np.abs(targets - held) * self.wealth * _MOST_FEE < self.rules.min_fee
                targets = np.where(is_slight & (targets > 0) & (held > 0), held, targets)
            fees, before = self.rules.fees(targets - held, self.wealth).sum(), fees
            if abs(fees - before) < 1e-16:
                break
        return targets


def equal_weight(_day: int, held: np.ndarray) -> np.ndarray:
    return np.ones(len(held))


def follow(
    strategy: Strategy, market: Market, rules: Rules, days: range, with_positions: bool = False
) -> Journal:
    engine = ExactWeights(market, rules, days)
    journal = Journal(engine, with_positions)
    for day in engine.rules.decisions.tolist():
        if engine.step(strategy(day, engine.held))[1]:
            break
    journal.extend_past_ruin(days)
    return journal
