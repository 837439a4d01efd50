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


class ExactWeights(TargetWeights):
    """An agent's delay, fees and rebalancing period, with no lots and no caps.

    An action is a score for each asset. Whatever is not stuck in a halt goes to the assets that
    can be traded, in proportion to their scores. With no score above 0, nothing is traded.
    """

    def __init__(self, market: Market, rules: Rules, days: range) -> None:
        rules = replace(rules.over(days), max_weight=1.0, groups=None, objective=None)
        super().__init__(market, rules, ())

    def _targets(self, actions: np.ndarray, held: np.ndarray) -> np.ndarray:
        can_fill = self.market.can_fill[self.day + 1]
        scores = actions * can_fill
        if not scores.any():
            return held
        weights = scores / scores.sum()
        stuck = self._stuck(held, self.day + 1) * ~can_fill
        # The weights are to hold after the fees, which in turn depend on the trades.
        fees: Any = 0.0
        for _ in range(_MOST_ROUNDS):
            targets = stuck + weights * max(1.0 - stuck.sum() - fees, 0.0)
            fees, before = self.rules.fee_rate * np.abs(targets - held).sum(), fees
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
    for day in days[: -1 : rules.rebalance_every]:
        engine.step(strategy(day, engine.held))
    return journal
