"""What a portfolio is rewarded for, and each asset's part of that reward."""

from dataclasses import dataclass
from typing import Any

import numpy as np

OBJECTIVES = ("log_wealth", "active_return")


@dataclass(frozen=True)
class Objective:
    """Like the engine, its methods take shares of wealth as `[asset, lane]`."""

    name: str
    benchmark: np.ndarray | None
    """Each asset's weight. None is equal weights in those that have a price."""
    risk_aversion: float
    turnover_penalty: float
    has_parts: bool

    def of_row(
        self, held: np.ndarray, excess: np.ndarray, has_price: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """The utility of holding for one row, and each asset's part of it.

        `excess` is the returns less that of cash. `has_price` is for the day before.
        """
        equal_weights = has_price / np.maximum(has_price.sum(axis=0), 1)
        active = held - equal_weights if self.benchmark is None else (held.T - self.benchmark).T
        # Cash for one asset is taken from the others, so an asset must also make up for their
        # lead over the market. Or else no sale of a fair asset, to buy a good one, would pay.
        lead = (held * (excess - (equal_weights * excess).sum(axis=0))).sum(axis=0)
        return self._utility((active * excess).sum(axis=0)), self._utility(active * (excess - lead))

    def _utility(self, active_return: Any) -> Any:
        """On average, the mean less half of the risk aversion times the variance."""
        return active_return * (1.0 - 0.5 * self.risk_aversion * active_return)
