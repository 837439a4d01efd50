"""A portfolio env's settings, as the engine reads them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.calendar import Calendar
from sb3x.envs.portfolio.groups import GroupCaps
from sb3x.envs.portfolio.margin import Margin
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.objective import Objective
from sb3x.errors import InputError

EpisodeLength = int | Literal["auto"] | None

_TRAINING_EPISODE = 252


@dataclass(frozen=True)
class Rules:
    split: str
    days: range
    """The rows of the split."""
    cost_bps: float | np.ndarray
    lot_size: float
    max_weight: float
    groups: GroupCaps | None
    cash_rate: float | np.ndarray
    rebalance_every: int
    delist_after: int | None
    episode_length: int = 0
    """In steps, each from one decision to the next."""
    objective: Objective | None = None
    """None if the reward is the log return, whole, which the engine works out anyway."""
    calendar: Calendar | None = None
    """If there is one, it stands in for `rebalance_every`."""
    enforce_caps: bool = False
    share_orders: bool = False
    margin: Margin | None = None
    min_fee: float = 0.0
    """In the units of wealth."""

    def over(self, days: range, episode_length: EpisodeLength = None) -> Self:
        """The same rules for episodes within `days`; by default, one over all of them."""
        rules = replace(self, days=days)
        steps = len(rules.decisions)
        if episode_length == "auto":
            # Half of a short split, so that training still starts on random days.
            steps = min(_TRAINING_EPISODE, (steps + 1) // 2) if self.split == "train" else steps
        elif episode_length is not None:
            if not values.is_count(episode_length):
                raise InputError(
                    "episode_length must be a whole number of steps, 'auto' or None (null in "
                    f"YAML), not {episode_length!r}."
                )
            steps = min(int(episode_length), steps)
        return replace(rules, episode_length=steps)

    @cached_property
    def decisions(self) -> np.ndarray:
        """The rows on which an episode over the whole split decides. Its first always does."""
        first, last = self.days[0], self.days[-1]
        if self.calendar is None:
            return np.arange(first, last, self.rebalance_every)
        rows = self.calendar.rows
        return np.append(first, rows[(first < rows) & (rows < last)])

    def draw_episode(self, rng: np.random.Generator) -> tuple[Any, Any]:
        """Its first row and its last."""
        if self.calendar is None:
            first = rng.integers(self.days.start, self.days.stop - self._episode_rows)
            return first, first + self._episode_rows
        ends = np.append(self.decisions, self.days[-1])
        start = rng.integers(len(ends) - self.episode_length)
        return ends[start], ends[start + self.episode_length]

    def steps_taken(self, day: Any, last_day: Any) -> int:
        """By `day`, in the episode that ends on `last_day`."""
        if self.calendar is None:
            return len(range(last_day - self._episode_rows, day, self.rebalance_every))
        taken, in_all = self.decisions.searchsorted([day, last_day])
        return int(taken - in_all) + self.episode_length

    @property
    def _episode_rows(self) -> int:
        """The last step of a whole split is short if the period does not divide it."""
        return min(self.episode_length * self.rebalance_every, len(self.days) - 1)

    @cached_property
    def fee_rate(self) -> Any:
        return self.cost_bps / 10_000

    def fees(self, trades: np.ndarray, wealth: Any = 1.0) -> np.ndarray:
        """On each of `[asset, ...]`. Both are shares of `wealth`."""
        fees = (np.abs(trades).T * self.fee_rate).T
        return np.maximum(fees, (trades != 0) * self.min_fee / wealth) if self.min_fee else fees

    @cached_property
    def pays_interest(self) -> bool:
        return bool(np.any(self.cash_rate))

    def cash_growth(self, market: Market, day: Any) -> Any:
        """From the row before `day`."""
        rate = self.cash_rate[day] if isinstance(self.cash_rate, np.ndarray) else self.cash_rate
        return (1.0 + rate) ** market.years[day]

    @cached_property
    def can_fail(self) -> bool:
        """Whether wealth can reach 0."""
        return bool(self.margin or self.min_fee)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is a cash account, in which every trade has the same rate of fees."""
        return not (self.can_fail or np.ndim(self.cost_bps))

    @cached_property
    def dust(self) -> float:
        """The share of wealth that is too small to be worth a trade."""
        least_cap = self.max_weight if self.groups is None else self.groups.caps.min()
        return min(self.lot_size, self.max_weight, least_cap) / 10
