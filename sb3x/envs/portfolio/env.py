"""The portfolio envs. docs/portfolio.md states their rules."""

from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from sb3x.envs.batched import BatchedEnv
from sb3x.envs.portfolio.drawing import draw_frame
from sb3x.envs.portfolio.engine import Engine
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.market import Options, TableSource, open_market
from sb3x.envs.portfolio.orders import LotOrders, SingleLotOrder, TargetWeights
from sb3x.envs.portfolio.rules import Benchmark, EpisodeLength, Groups, Rules, check_objective
from sb3x.envs.portfolio.spaces import observation_box
from sb3x.envs.portfolio.splits import Date, SplitDates
from sb3x.envs.portfolio.task import PortfolioTask
from sb3x.errors import unknown
from sb3x.signatures import spell_out


class BasePortfolioEnv(BatchedEnv[Engine]):
    """A long-only portfolio with cash. By default the reward is the log return after fees.

    :param prices: closes, as a DataFrame or a path that `load_prices` reads. The default is the
        20 stocks that skfolio ships, which are for testing and examples only.
    :param split: `train`, `validation`, `test` or `all`.
    :param cost_bps: the fee on the amount traded, in basis points.
    :param episode_length: steps from a random day, or None for the whole split from its start.
        `auto` is 252 on the train split, and None on the others.
    :param lot_size: the share of wealth in one order; by default 5%, or 1 / assets if less.
    :param max_weight: the share of wealth past which a position cannot be bought; by default
        25%, or 2 / assets if more.
    :param render_mode: `rgb_array` draws the wealth so far, and the holdings.
    :param price_options: keyword arguments for `load_prices`.
    :param features: more to observe, by date. A column `ASSET:name` is one asset's, and any
        other is the whole market's.
    :param feature_options: as `price_options`, for `features`.
    :param start_date: the first day of `train` and `all`. Earlier rows serve as history.
    :param validation_start: the first day of `validation`; by default 70% into the rows.
    :param test_start: the first day of `test`; by default 85% into the rows.
    :param end_date: the last day of `test` and `all`.
    :param groups: caps on sums of positions, as `{name: {"assets": [...], "max_weight": 0.3}}`.
    :param cash_rate: the yearly interest on cash, such as 0.03.
    :param rebalance_every: the rows from one decision to the next, which make one step.
    :param delist_after: after this many rows without a price, a position is sold at its last
        price. By default it is kept.
    :param objective: the reward. `log_wealth` is the log return after fees. `active_return` is
        the return over `benchmark`, less fees and half of `risk_aversion` times its square.
        Under either, sb3x reports an episode's return as the log of its final wealth.
    :param benchmark: `equal_weight` (the default), `cash`, or `{asset: weight}`.
    :param risk_aversion: 4 by default. The higher it is, the nearer the benchmark an agent stays.
    :param turnover_penalty: taken from the reward, and not from wealth, for each unit of wealth
        traded. 0.001 weighs as much as 10 basis points of fees.
    :param reward_parts: put each asset's part of the reward in `info`, for `part_credit`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012
    engine_class: ClassVar[type[Engine]]

    # Read-only, so that assigning to one fails and is not ignored.
    assets = property(attrgetter("market.assets"))
    split = property(attrgetter("rules.split"))
    cost_bps = property(attrgetter("rules.cost_bps"))
    episode_length = property(attrgetter("rules.episode_length"))
    lot_size = property(attrgetter("rules.lot_size"))
    max_weight = property(attrgetter("rules.max_weight"))
    cash_rate = property(attrgetter("rules.cash_rate"))
    rebalance_every = property(attrgetter("rules.rebalance_every"))
    delist_after = property(attrgetter("rules.delist_after"))

    def __init__(
        self,
        prices: TableSource = None,
        split: str = "train",
        cost_bps: float = 10.0,
        episode_length: EpisodeLength = "auto",
        lot_size: float | None = None,
        max_weight: float | None = None,
        render_mode: str | None = None,
        *,
        price_options: Options = None,
        features: TableSource = None,
        feature_options: Options = None,
        start_date: Date = None,
        validation_start: Date = None,
        test_start: Date = None,
        end_date: Date = None,
        groups: Groups = None,
        cash_rate: float = 0.0,
        rebalance_every: int = 1,
        delist_after: int | None = None,
        objective: str = "log_wealth",
        benchmark: Benchmark = None,
        risk_aversion: float | None = None,
        turnover_penalty: float = 0.0,
        reward_parts: bool = False,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.market = open_market(prices, price_options, features, feature_options)
        self.rules = Rules.check(
            self.market,
            split=split,
            split_dates=SplitDates(start_date, validation_start, test_start, end_date),
            episode_length=episode_length,
            cost_bps=cost_bps,
            lot_size=lot_size,
            max_weight=max_weight,
            groups=groups,
            cash_rate=cash_rate,
            rebalance_every=rebalance_every,
            delist_after=delist_after,
            objective=check_objective(
                self.assets, objective, benchmark, risk_aversion, turnover_penalty, reward_parts
            ),
        )
        if self.rules.objective:
            self.metadata = {**self.metadata, "keeps_score": True}
        super().__init__()
        self.action_space = self.simulator.action_space()
        self.observation_space = observation_box(self.market.features.shape[1], len(self.assets))

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Engine:
        return self.engine_class(self.market, self.rules, batch_shape)

    def describe_task(self) -> PortfolioTask:
        """Its splits and its prices, for a run."""
        return PortfolioTask(self)

    @property
    def weights(self) -> np.ndarray:
        """Each asset's share of wealth, and then that of cash."""
        return np.append(self.simulator.held.T[self.lane], self.simulator.cash[self.lane])

    @property
    def score(self) -> float:
        """The log of the episode's wealth, which is the return to report."""
        return float(self.simulator.score[self.lane])

    def render(self) -> Any:
        """The episode's wealth so far, and the weights as bars."""
        if self.render_mode is None:
            return None
        today = format_date(self.simulator.info(self.lane)["date"])
        wealth = self.simulator.wealth_so_far(self.lane)
        return draw_frame(today, wealth, self.episode_length, self.assets, self.weights)


class _MaskedPortfolioEnv(BasePortfolioEnv):
    def action_masks(self) -> np.ndarray:
        """A flat boolean mask: True where an action is legal."""
        # Through `unwrapped`, since sb3-contrib's ActionMasker passes a Monitor as `self`.
        env: Any = self.unwrapped
        return env.simulator.action_masks()[env.lane]


@spell_out
class PortfolioEnv(_MaskedPortfolioEnv):
    """For each asset: 0 sells a lot, 1 holds, 2 buys a lot."""

    engine_class = LotOrders


@spell_out
class PortfolioDiscreteEnv(_MaskedPortfolioEnv):
    """Hold, or trade one lot of one asset."""

    engine_class = SingleLotOrder


@spell_out
class PortfolioContinuousEnv(BasePortfolioEnv):
    """Trade to target weights, cash included."""

    engine_class = TargetWeights
