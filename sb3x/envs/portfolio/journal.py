"""The record of one episode, row by row, whatever its rebalancing period."""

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
        return np.array(self.traded) * self.rules.fee_rate

    @property
    def returns(self) -> np.ndarray:
        """From each close to the next."""
        return np.divide(self.wealth[1:], self.wealth[:-1]) - 1.0

    @property
    def interest(self) -> np.ndarray:
        """The `returns` of cash."""
        return (1.0 + self.rules.cash_rate) ** self.market.years[self.days[1:]] - 1.0

    def take_back(self) -> np.ndarray:
        """Remove the last entry, and return its trades."""
        self._last_day -= 1
        del self.wealth[-1], self.traded[-1], self.weights[-1]
        return self.trades.pop()

    def _write(self, trades: np.ndarray) -> None:
        self._last_day = self._engine.day.item()
        self.wealth.append(self._engine.wealth.item())
        self.traded.append(float(np.abs(trades).sum()))
        if self._with_positions:
            self.weights.append(self._engine.held.flatten())
            self.trades.append(trades.flatten())
