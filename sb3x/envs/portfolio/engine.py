"""The accounts of a portfolio, or of a batch of them: drift, fills and fees."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import Lane
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.rules import Rules
from sb3x.errors import InputError

NEVER_ZERO = float(np.finfo(np.float64).tiny)


class Engine(ABC):
    """One step takes orders decided on the close of day t and fills them at the close of t+1.

    `held` and `cash` are shares of wealth. `held` is `[asset, lane]`, so that a total
    broadcasts over it with or without lanes. A subclass says what an action means.
    """

    def __init__(self, market: Market, rules: Rules, batch_shape: tuple[int, ...]) -> None:
        self.market = market
        self.rules = rules
        self.batch_shape = batch_shape
        self.day = np.full(batch_shape, rules.days.start)
        self.last_day = np.full(batch_shape, rules.days.start + rules.episode_length)
        self.held = np.zeros((len(market.assets), *batch_shape))
        self.cash = np.ones(batch_shape)
        self.wealth = np.ones(batch_shape)
        self.fees = np.zeros(batch_shape)
        # On arrays this small a step is mostly call overhead, which is least with equal shapes.
        self._zeros = np.zeros_like(self.held)
        self._caps = np.full_like(self.held, rules.max_weight)
        self._ones = np.ones(len(market.assets))
        self._never = np.zeros(batch_shape, dtype=bool)

    @abstractmethod
    def action_space(self) -> spaces.Space[Any]: ...

    @abstractmethod
    def action_masks(self) -> np.ndarray | None: ...

    @abstractmethod
    def _targets(self, actions: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The share of wealth wanted in each asset, given the shares `held` at the fill."""

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        days, length = self.rules.days, self.rules.episode_length
        first_day = rng.integers(days.start, days.stop - length)
        self.day = _with(self.day, lane, first_day)
        self.last_day = _with(self.last_day, lane, first_day + length)
        self.held.T[lane] = 0.0
        self.cash = _with(self.cash, lane, 1.0)
        self.wealth = _with(self.wealth, lane, 1.0)
        self.fees = _with(self.fees, lane, 0.0)

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        day = self.day + 1
        held = self.held * self.market.growth[day].T
        gross_return = self._total(held) + self.cash
        held /= gross_return

        targets = self._targets(actions, held)
        if self.market.has_gaps:
            targets = np.where(self.market.can_fill[day].T, targets, held)
        held, cash, fee_share = self._fill(targets, held, self.cash / gross_return)

        kept = 1.0 - fee_share
        wealth_before_fees = self.wealth * gross_return
        self.day, self.held, self.cash = day, held / kept, cash / kept
        self.fees = wealth_before_fees * fee_share
        self.wealth = wealth_before_fees * kept
        return np.log(gross_return * kept), self._never, day >= self.last_day

    def _fill(
        self, targets: np.ndarray, held: np.ndarray, cash: Any
    ) -> tuple[np.ndarray, Any, Any]:
        """Sell first, then buy, with all buys scaled alike if the cash falls short.

        Returns the holdings, the cash and the fees, as shares of the wealth before fees.
        """
        fee_rate = self.rules.fee_rate
        after_sells = np.minimum(targets, held)
        buys = np.maximum(np.minimum(targets, self._caps) - held, self._zeros)
        sold, wanted = self._total(held - after_sells), self._total(buys)
        budget = (cash + sold * (1.0 - fee_rate)) / (1.0 + fee_rate)
        bought = np.minimum(wanted, budget)
        held = after_sells + buys * (bought / (wanted + NEVER_ZERO))
        return held, (budget - bought) * (1.0 + fee_rate), (sold + bought) * fee_rate

    def observe(self, lane: Lane = ()) -> np.ndarray:
        features = self.market.features[self.day[lane]]
        n_features = features.shape[-1]
        observation = np.empty((*features.shape[:-1], n_features + len(self.held) + 1), np.float32)
        observation[..., :n_features] = features
        observation[..., n_features:-1] = self.held.T[lane]
        observation[..., -1] = self.cash[lane]
        return observation

    def info(self, lane: Lane) -> dict[str, Any]:
        return {
            "date": self.market.dates[self.day[lane]],
            "wealth": float(self.wealth[lane]),
            "fees": float(self.fees[lane]),
        }

    def _total(self, per_asset: np.ndarray) -> Any:
        return self._ones.dot(per_asset)

    def _outside(self, actions: np.ndarray) -> InputError:
        return InputError(f"The portfolio action {actions} is not in {self.action_space()}.")


def _with(totals: Any, lane: Lane, value: Any) -> Any:
    """`totals` with one lane replaced. A scalar cannot be assigned to in place."""
    totals = np.array(totals)
    totals[lane] = value
    return totals[()]
