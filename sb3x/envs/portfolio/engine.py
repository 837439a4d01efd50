"""The accounts of a portfolio, or of a batch of them: drift, fills and fees."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import Lane
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.objective import Objective
from sb3x.envs.portfolio.rules import Rules
from sb3x.errors import InputError
from sb3x.wrappers.stack import PARTS_KEY

NEVER_ZERO = float(np.finfo(np.float64).tiny)

_Utility = tuple[Any, np.ndarray]


class Engine(ABC):
    """One step takes orders decided on the close of day t and fills them at the close of t+1.

    `held` and `cash` are shares of wealth. `held` is `[asset, lane]`, so that a total
    broadcasts over it with or without lanes. A subclass says what an action means.
    With a rebalancing period, the step then holds until the next decision is due.
    """

    _reward_parts: np.ndarray | None = None
    """`[lane, part]`, of the last step."""

    def __init__(self, market: Market, rules: Rules, batch_shape: tuple[int, ...]) -> None:
        self.market = market
        self.rules = rules
        self.batch_shape = batch_shape
        self.day = np.full(batch_shape, rules.days.start)
        self.last_day = np.full(batch_shape, rules.days.start + rules.episode_rows)
        self.held = np.zeros((len(market.assets), *batch_shape))
        self.cash = np.ones(batch_shape)
        self.wealth = np.ones(batch_shape)
        self.fees = np.zeros(batch_shape)
        self.on_close: Callable[[np.ndarray], None] | None = None
        """Called after each row, with its trades in the units of `wealth`."""
        self._wealth_by_step: deque[Any] = deque(maxlen=rules.episode_length)
        # On arrays this small a step is mostly call overhead, which is least with equal shapes.
        self._zeros = np.zeros_like(self.held)
        self._caps = np.full_like(self.held, rules.max_weight)
        self._total: Callable[[np.ndarray], Any] = np.ones(len(market.assets)).dot
        self._never = np.zeros(batch_shape, dtype=bool)

    @abstractmethod
    def action_space(self) -> spaces.Space[Any]: ...

    @abstractmethod
    def action_masks(self) -> np.ndarray | None: ...

    @abstractmethod
    def _targets(self, actions: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The share of wealth wanted in each asset, given the shares `held` at the fill."""

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        days, length = self.rules.days, self.rules.episode_rows
        first_day = rng.integers(days.start, days.stop - length)
        self.day = _with(self.day, lane, first_day)
        self.last_day = _with(self.last_day, lane, first_day + length)
        self.held.T[lane] = 0.0
        self.cash = _with(self.cash, lane, 1.0)
        self.wealth = _with(self.wealth, lane, 1.0)
        self.fees = _with(self.fees, lane, 0.0)

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        rules, day = self.rules, self.day + 1
        utilities = [self._utility(True)] if rules.objective else []
        held = self.held * self.market.growth.take(day, axis=0).T
        cash = self.cash
        if rules.cash_rate:
            cash = cash * (1.0 + rules.cash_rate) ** self.market.years[day]
        gross_return = self._total(held) + cash
        held /= gross_return

        targets = self._targets(actions, held)
        if self.market.has_gaps:
            targets = np.where(self.market.can_fill[day].T, targets, self._stuck(held, day))
        filled, cash, fee_share = self._fill(targets, held, cash / gross_return)

        kept = 1.0 - fee_share
        wealth_before_fees = self.wealth * gross_return
        self.day, self.held, self.cash = day, filled / kept, cash / kept
        self.fees = wealth_before_fees * fee_share
        self.wealth = wealth_before_fees * kept
        if self.on_close:
            self.on_close((filled - held) * wealth_before_fees)
        reward = np.log(gross_return * kept)
        if rules.rebalance_every > 1:
            reward = reward + sum(self._hold(utilities) for _ in range(rules.rebalance_every - 1))
        if rules.objective:
            reward = self._reward(rules.objective, reward, utilities, np.abs(filled - held))
        self._wealth_by_step.append(self.wealth)
        return reward, self._never, self.day >= self.last_day

    @property
    def score(self) -> Any:
        return np.log(self.wealth)

    def _utility(self, moves: Any) -> _Utility:
        """That of the coming row, in the lanes that move."""
        assert self.rules.objective is not None
        market, day = self.market, self.day + moves
        excess = market.growth[day].T - (1.0 + self.rules.cash_rate) ** market.years[day]
        return self.rules.objective.of_row(self.held, excess * moves, market.has_price[self.day].T)

    def _reward(
        self, objective: Objective, log_return: Any, utilities: list[_Utility], traded: np.ndarray
    ) -> Any:
        utility, parts = map(sum, zip(*utilities, strict=True))
        cost = self.rules.fee_rate + objective.turnover_penalty
        if objective.has_parts:
            self._reward_parts = self._by_action((parts - cost * traded).T)
        if objective.name == "log_wealth":
            return log_return - objective.turnover_penalty * self._total(traded)
        return utility - cost * self._total(traded)

    def _by_action(self, by_asset: np.ndarray) -> np.ndarray:
        """`[lane, asset]` as `[lane, part of the action]`."""
        return by_asset

    def _stuck(self, held: np.ndarray, day: Any) -> np.ndarray:
        """What becomes of each position if no order for it can fill on `day`."""
        if self.rules.delist_after is None:
            return held
        return np.where(self.rules.delist_after <= self.market.unpriced_for[day].T, 0.0, held)

    def _hold(self, utilities: list[_Utility]) -> Any:
        """One more row without trades, in each lane that has one left. Returns the log return."""
        moves = self.day < self.last_day
        if not moves.any():
            return 0.0
        if self.rules.objective:
            utilities.append(self._utility(moves))
        self.day = self.day + moves
        held = self.held * np.where(moves, self.market.growth[self.day].T, 1.0)
        cash = self.cash * (1.0 + self.rules.cash_rate) ** (self.market.years[self.day] * moves)
        gross_return = self._total(held) + cash
        self.held, self.cash = held / gross_return, cash / gross_return
        self.wealth = self.wealth * gross_return
        if self.on_close:
            self.on_close(self._zeros)
        return np.log(gross_return)

    def _fill(
        self, targets: np.ndarray, held: np.ndarray, cash: Any
    ) -> tuple[np.ndarray, Any, Any]:
        """Sell first, then buy, with all buys scaled alike if the cash falls short.

        Returns the holdings, the cash and the fees, as shares of the wealth before fees.
        """
        fee_rate = self.rules.fee_rate
        after_sells = np.minimum(targets, held)
        buys = np.maximum(np.minimum(targets, self._caps) - held, self._zeros)
        if self.rules.groups:
            buys = self.rules.groups.limit(buys, after_sells)
        sold, wanted = self._total(held - after_sells), self._total(buys)
        budget = (cash + sold * (1.0 - fee_rate)) / (1.0 + fee_rate)
        bought = np.minimum(wanted, budget)
        held = after_sells + buys * (bought / (wanted + NEVER_ZERO))
        return held, (budget - bought) * (1.0 + fee_rate), (sold + bought) * fee_rate

    def observe(self, lane: Lane = ()) -> np.ndarray:
        features = self.market.features.take(self.day[lane], axis=0)
        n_features = features.shape[-1]
        observation = np.empty((*features.shape[:-1], n_features + len(self.held) + 1), np.float32)
        observation[..., :n_features] = features
        observation[..., n_features:-1] = self.held.T[lane]
        observation[..., -1] = self.cash[lane]
        return observation

    def info(self, lane: Lane) -> dict[str, Any]:
        info = {
            "date": self.market.dates[self.day[lane]],
            "wealth": float(self.wealth[lane]),
            "fees": float(self.fees[lane]),
        }
        if self._reward_parts is not None and self.day[lane] > self._first_day(lane):
            info[PARTS_KEY] = self._reward_parts[lane]
        return info

    def infos(self) -> list[dict[str, Any]]:
        dates = self.market.dates
        lanes = zip(self.day.tolist(), self.wealth.tolist(), self.fees.tolist(), strict=True)
        infos = [{"date": dates[day], "wealth": total, "fees": fees} for day, total, fees in lanes]
        if self._reward_parts is not None:
            for info, parts in zip(infos, self._reward_parts, strict=True):
                info[PARTS_KEY] = parts
        return infos

    def wealth_so_far(self, lane: Lane) -> np.ndarray:
        """At the start of the lane's episode, and after each of its steps."""
        n_steps = len(range(self._first_day(lane), self.day[lane], self.rules.rebalance_every))
        recent = list(self._wealth_by_step)[-n_steps:] if n_steps else []
        return np.array([1.0, *(wealth[lane] for wealth in recent)])

    def _first_day(self, lane: Lane) -> Any:
        return self.last_day[lane] - self.rules.episode_rows

    def _outside(self, actions: np.ndarray) -> InputError:
        return InputError(f"The portfolio action {actions} is not in {self.action_space()}.")


def _with(totals: Any, lane: Lane, value: Any) -> Any:
    """`totals` with one lane replaced. A scalar cannot be assigned to in place."""
    totals = np.array(totals)
    totals[lane] = value
    return totals[()]
