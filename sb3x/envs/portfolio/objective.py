"""What a portfolio is rewarded for, and each asset's part of that reward."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.margin import Margin
from sb3x.errors import InputError, unknown

Benchmark = Literal["equal_weight", "cash"] | Mapping[str, float] | None

OBJECTIVES = ("log_wealth", "active_return")
_RISK_AVERSION = 4.0


@dataclass(frozen=True)
class Objective:
    """Like the engine, its methods take shares of wealth as `[asset, lane]`."""

    name: str
    benchmark: np.ndarray | None
    """Each asset's weight. None is equal weights in those that have a price."""
    risk_aversion: float
    turnover_penalty: float
    has_parts: bool
    margin: Margin | None = None

    def of_row(
        self, held: np.ndarray, excess: np.ndarray, has_price: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        """The utility of holding for one row, and each asset's part of it.

        `excess` is the returns less that of cash. `has_price` is for the day before.
        """
        equal_weights = has_price / np.maximum(has_price.sum(axis=0), 1)
        usual = equal_weights * self.margin.usual_net if self.margin else equal_weights
        active = held - usual if self.benchmark is None else (held.T - self.benchmark).T
        market = (equal_weights * excess).sum(axis=0)
        # Cash for one asset is taken from the others, so an asset must also make up for their
        # lead over the market. Or else no sale of a fair asset, to buy a good one, would pay.
        # With shorts, it is a bet against the market alone.
        is_hedged = self.margin and self.margin.max_short
        hurdle = market if is_hedged else (held * (excess - market)).sum(axis=0)
        return self._utility((active * excess).sum(axis=0)), self._utility(
            active * (excess - hurdle)
        )

    def _utility(self, active_return: Any) -> Any:
        """On average, the mean less half of the risk aversion times the variance."""
        return active_return * (1.0 - 0.5 * self.risk_aversion * active_return)


def check_objective(
    assets: tuple[str, ...],
    name: str,
    benchmark: Benchmark,
    risk_aversion: float | None,
    turnover_penalty: float,
    reward_parts: bool,
    margin: Margin | None,
) -> Objective | None:
    if name not in OBJECTIVES:
        raise unknown("objective", name, OBJECTIVES)
    values.flag("reward_parts", reward_parts)
    penalty = values.at_least_zero("turnover_penalty", turnover_penalty)
    if name == "active_return":
        aversion = _RISK_AVERSION if risk_aversion is None else risk_aversion
        aversion = values.at_least_zero("risk_aversion", aversion)
        return Objective(
            name, _benchmark(benchmark, assets), aversion, penalty, reward_parts, margin
        )
    if benchmark is not None or risk_aversion is not None:
        raise InputError("benchmark and risk_aversion need objective=active_return.")
    # To second order, a log return is the return over cash at a risk aversion of 1.
    log_wealth = Objective(name, _benchmark("cash", assets), 1.0, penalty, reward_parts, margin)
    return log_wealth if penalty or reward_parts else None


def _benchmark(benchmark: Benchmark, assets: tuple[str, ...]) -> np.ndarray | None:
    if benchmark in (None, "equal_weight"):
        return None
    weights = np.zeros(len(assets))
    if benchmark == "cash":
        return weights
    if not isinstance(benchmark, Mapping):
        raise InputError(
            "benchmark must be equal_weight, cash, or weights such as {AAPL: 0.6, MSFT: 0.4}, "
            f"not {benchmark!r}."
        )
    for name, weight in benchmark.items():
        asset = values.asset(name, "The benchmark", assets)
        weights[assets.index(asset)] = values.at_least_zero(
            f"The benchmark's weight of {asset}", weight
        )
    if weights.sum() > 1.001:  # Weights are often rounded.
        raise InputError(f"The benchmark's weights must sum to 1 or less, not {weights.sum():g}.")
    return weights
