"""The accounts of a portfolio, or of a batch of them: drift, fills and fees."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import Lane
from sb3x.envs.portfolio.fills import NEVER_ZERO, Account, fill_within_limits
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.objective import Objective
from sb3x.envs.portfolio.rules import Rules
from sb3x.envs.portfolio.spaces import WEIGHT_LIMIT
from sb3x.errors import InputError
from sb3x.wrappers.stack import PARTS_KEY

RUIN = 1e-6
"""Wealth of this or less is 0. Its log is the score of an episode that ends so."""

_ROUNDING = 1e-12

_Utility = tuple[Any, np.ndarray]
_Fill = tuple[np.ndarray, Any, Any]
"""The holdings, the cash and the fees, as shares of the wealth before fees."""


class Engine(ABC):
    """One step takes orders decided on the close of day t and fills them at the close of t+1.

    `held` and `cash` are shares of wealth. `held` is `[asset, lane]`, so that a total
    broadcasts over it with or without lanes. A subclass says what an action means.
    With a rebalancing period, the step then holds until the next decision is due.
    """

    _reward_parts: np.ndarray | None = None
    """`[lane, part]`, of the last step."""
    opening: np.ndarray | None = None
    """The weights that an episode starts with, if it is not to start in cash."""

    def __init__(self, market: Market, rules: Rules, batch_shape: tuple[int, ...]) -> None:
        self.market = market
        self.rules = rules
        self.batch_shape = batch_shape
        self.day = np.full(batch_shape, rules.days.start)
        self.last_day = np.full(batch_shape, rules.days[-1])
        self.held = np.zeros((len(market.assets), *batch_shape))
        self.cash = np.ones(batch_shape)
        self.wealth = np.ones(batch_shape)
        self.fees = np.zeros(batch_shape)
        self.on_close: Callable[[np.ndarray, Any], None] | None = None
        """Called after each row, with its trades and its fees in the units of `wealth`."""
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
    def _orders(self, actions: np.ndarray) -> np.ndarray:
        """What the actions ask for, checked by what is known today."""

    @abstractmethod
    def _targets(self, orders: np.ndarray, held: np.ndarray) -> np.ndarray:
        """The share of wealth wanted in each asset, given the shares `held` at the fill."""

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        first_day, last_day = self.rules.draw_episode(rng)
        self.day = _with(self.day, lane, first_day)
        self.last_day = _with(self.last_day, lane, last_day)
        self.held.T[lane] = 0.0 if self.opening is None else self.opening
        self.cash = _with(
            self.cash, lane, 1.0 if self.opening is None else 1.0 - self.opening.sum()
        )
        self.wealth = _with(self.wealth, lane, 1.0)
        self.fees = _with(self.fees, lane, 0.0)

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any]:
        rules, market, today, score = self.rules, self.market, self.day, self.score
        orders = self._orders(actions)
        utilities = [self._utility(True)] if rules.objective else []
        if rules.share_orders:
            is_priced = market.has_price[today].T
            wanted = np.where(is_priced, self._targets(orders, self.held), self.held)
            ordered = self._fill(wanted, is_priced)[0]
        self.day = day = today + 1
        growth = market.growth.take(day, axis=0).T
        gross_return, borrowing_fees = self._drift(growth, True)

        held, wealth, can_fill = self.held, self.wealth, True
        if rules.share_orders:
            targets = ordered * growth / gross_return
        else:
            targets = self._targets(orders, held)
        if market.has_gaps:
            can_fill = market.can_fill[day].T
            targets = np.where(can_fill, targets, self._stuck(held, day))
        filled, cash, fee_share = self._fill(targets, can_fill)
        self._settle(filled, cash, 1.0 - fee_share)
        self.fees = wealth * fee_share + borrowing_fees
        if self.on_close:
            self.on_close((filled - held) * wealth, self.fees)

        if rules.calendar or rules.rebalance_every > 1:
            due = (
                rules.calendar.next_after(today)
                if rules.calendar
                else today + rules.rebalance_every
            )
            while (moves := (self.day < np.minimum(due, self.last_day)) & (self.wealth > 0)).any():
                self._hold(moves, utilities)
        reward = self.score - score
        if rules.objective:
            reward = self._reward(rules.objective, reward, utilities, filled - held, wealth)
        self._wealth_by_step.append(self.wealth)
        return (
            reward,
            self.wealth == 0 if rules.can_fail else self._never,
            self.day >= self.last_day,
        )

    @property
    def score(self) -> Any:
        return np.log(np.maximum(self.wealth, RUIN) if self.rules.can_fail else self.wealth)

    def _drift(self, growth: np.ndarray, moves: Any) -> tuple[Any, Any]:
        """To the close of `day`, in the lanes that move. Returns the gross return, and the fees."""
        rules, held, cash, wealth, fees = (
            self.rules,
            self.held * growth,
            self.cash,
            self.wealth,
            0.0,
        )
        if rules.pays_interest:
            cash = cash * rules.cash_growth(self.market, self.day) ** moves
        if rules.margin:
            years = self.market.years[self.day] * moves
            fees = rules.margin.borrowing_fees(self.held, self.cash, years)[1]
            cash = cash - fees
        return self._settle(held, cash, self._total(held) + cash), wealth * fees

    def _settle(self, held: np.ndarray, cash: Any, total: Any) -> Any:
        """Take amounts that are shares of the wealth so far. Returns what they were divided by."""
        self.wealth = self.wealth * total
        if self.rules.can_fail:
            is_solvent = self.wealth > RUIN
            self.wealth, held = np.maximum(self.wealth, 0.0) * is_solvent, held * is_solvent
            cash, total = np.where(is_solvent, cash, 1.0), np.where(is_solvent, total, 1.0)
        self.held, self.cash = held / total, cash / total
        return total

    def _utility(self, moves: Any) -> _Utility:
        """That of the coming row, in the lanes that move."""
        rules, market, day = self.rules, self.market, self.day + moves
        assert rules.objective is not None
        excess = (market.growth[day].T - rules.cash_growth(market, day)) * moves
        whole, parts = rules.objective.of_row(self.held, excess, market.has_price[self.day].T)
        if rules.margin is None:
            return whole, parts
        own, in_all = rules.margin.borrowing_fees(self.held, self.cash, market.years[day] * moves)
        return whole - in_all, parts - own

    def _reward(
        self,
        objective: Objective,
        log_return: Any,
        utilities: list[_Utility],
        trades: np.ndarray,
        wealth: Any,
    ) -> Any:
        utility, parts = map(sum, zip(*utilities, strict=True))
        penalties = objective.turnover_penalty * np.abs(trades)
        costs = self.rules.fees(trades, np.maximum(wealth, RUIN)) + penalties
        if objective.has_parts:
            self._reward_parts = self._by_action((parts - costs).T)
        if objective.name == "log_wealth":
            return log_return - self._total(penalties)
        return utility - self._total(costs)

    def _by_action(self, by_asset: np.ndarray) -> np.ndarray:
        """`[lane, asset]` as `[lane, part of the action]`."""
        return by_asset

    def _stuck(self, held: np.ndarray, day: Any) -> np.ndarray:
        """What becomes of each position if no order for it can fill on `day`."""
        if self.rules.delist_after is None:
            return held
        return np.where(self.rules.delist_after <= self.market.unpriced_for[day].T, 0.0, held)

    def _hold(self, moves: Any, utilities: list[_Utility]) -> None:
        """One more row without trades, in the lanes that move."""
        if self.rules.objective:
            utilities.append(self._utility(moves))
        self.day = self.day + moves
        _, fees = self._drift(np.where(moves, self.market.growth[self.day].T, 1.0), moves)
        self.fees = self.fees + fees
        if self.on_close:
            self.on_close(self._zeros, fees)

    def _fill(self, targets: np.ndarray, is_tradable: Any) -> _Fill:
        if not self.rules.is_plain or self.opening is not None:
            return self._fill_within_limits(targets, is_tradable)
        plain = held, _, fees = self._fill_plainly(targets)
        if not self.rules.enforce_caps:
            return plain
        is_over = held.max(axis=0) > self.rules.max_weight * (1.0 - fees)
        if groups := self.rules.groups:
            is_over |= (groups.room(held / (1.0 - fees)) < 0).any(axis=0)
        if not is_over.any():
            return plain
        limited = self._fill_within_limits(targets, is_tradable)
        held, cash, fees = map(np.where, [is_over] * 3, limited, plain)
        return held, cash, fees

    def _fill_within_limits(self, targets: np.ndarray, is_tradable: Any) -> _Fill:
        account = Account(self.held, np.maximum(self.wealth, RUIN), is_tradable)
        filled, fees = fill_within_limits(self.rules, account, targets * (self.wealth > 0))
        cash = 1.0 - self._total(filled) - fees
        return filled, cash * (np.abs(cash) > _ROUNDING), fees

    def _fill_plainly(self, targets: np.ndarray) -> _Fill:
        """Sell first, then buy, with all buys scaled alike if the cash falls short.

        Where no other limit binds this is the same, and several times as quick.
        """
        held, cash = self.held, self.cash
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
        if self.rules.margin:  # On the brink of ruin, weights have no bound.
            observation.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT, out=observation)
        return observation

    def info(self, lane: Lane) -> dict[str, Any]:
        info = {
            "date": self.market.dates[self.day[lane]],
            "wealth": float(self.wealth[lane]),
            "fees": float(self.fees[lane]),
        }
        if self._reward_parts is not None and self._steps_taken(lane):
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
        n_steps = self._steps_taken(lane)
        recent = list(self._wealth_by_step)[-n_steps:] if n_steps else []
        return np.array([1.0, *(wealth[lane] for wealth in recent)])

    def _steps_taken(self, lane: Lane) -> int:
        return self.rules.steps_taken(self.day[lane], self.last_day[lane])

    def _outside(self, actions: np.ndarray) -> InputError:
        return InputError(f"The portfolio action {actions} is not in {self.action_space()}.")


def _with(totals: Any, lane: Lane, value: Any) -> Any:
    """`totals` with one lane replaced. A scalar cannot be assigned to in place."""
    totals = np.array(totals)
    totals[lane] = value
    return totals[()]
