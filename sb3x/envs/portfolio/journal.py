"""The record of one episode, row by row, whatever its rebalancing period."""

from typing import Any

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.engine import Engine


class Journal:
    """Listens to an engine of one lane. Entry 0 is the start: a wealth of 1, all in cash."""

    def __init__(self, engine: Engine, with_positions: bool = False) -> None:
        self._engine = engine
        self.market, self.rules = engine.market, engine.rules
        self._with_positions = with_positions
        self._last_day = 0
        self.wealth = [1.0]
        self.traded = [0.0]
        """Buys plus sells, in the units of wealth."""
        self.paid = [0.0]
        self.weights = [np.zeros(len(engine.held))]
        """Each asset's share of wealth, only `with_positions`."""
        self.trades = [np.zeros(len(engine.held))]
        """The amount bought of each asset, or sold if below 0, only `with_positions`."""
        engine.on_close = self._write

    @property
    def days(self) -> range:
        return range(self._last_day + 1 - len(self.wealth), self._last_day + 1)

    @property
    def dates(self) -> list[pd.Timestamp]:
        return self.market.dates[self.days.start : self.days.stop]

    @property
    def fees(self) -> np.ndarray:
        """For trading and for borrowing."""
        return np.array(self.paid)

    @property
    def returns(self) -> np.ndarray:
        """From each close to the next."""
        before = np.array(self.wealth[:-1])
        return np.divide(self.wealth[1:], before, out=np.ones_like(before), where=before > 0) - 1.0

    @property
    def interest(self) -> np.ndarray:
        """The `returns` of cash."""
        return self.rules.cash_growth(self.market, self.days[1:]) - 1.0

    def take_back(self) -> np.ndarray:
        """Remove the last entry, and return its trades."""
        self._last_day -= 1
        del self.wealth[-1], self.traded[-1], self.paid[-1], self.weights[-1]
        return self.trades.pop()

    def extend_past_ruin(self, days: range) -> None:
        """An episode that has lost everything ends early, but is judged over all its `days`."""
        if self.wealth[-1] == 0:
            entries: Any
            for entries in (self.wealth, self.traded, self.paid, self.weights, self.trades):
                entries += [0 * entries[0]] * (days[-1] - self._last_day)
            self._last_day = days[-1]

    def _write(self, trades: np.ndarray, fees: Any) -> None:
        self.paid.append(np.asarray(fees).item())
        self._last_day = self._engine.day.item()
        self.wealth.append(self._engine.wealth.item())
        self.traded.append(float(np.abs(trades).sum()))
        if self._with_positions:
            self.weights.append(self._engine.held.flatten())
            self.trades.append(trades.flatten())
