"""The portfolio envs. docs/portfolio.md states their rules."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np

from sb3x.envs.batched import BatchedEnv
from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.calendar import read_calendar
from sb3x.envs.portfolio.costs import CashRate, CostBps, check_cash_rate, check_costs, check_min_fee
from sb3x.envs.portfolio.drawing import draw_frame
from sb3x.envs.portfolio.engine import Engine
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.groups import Groups, check_groups
from sb3x.envs.portfolio.margin import check_margin
from sb3x.envs.portfolio.market import Options, TableSource, open_market
from sb3x.envs.portfolio.objective import Benchmark, check_objective
from sb3x.envs.portfolio.orders import LotOrders, SingleLotOrder, TargetWeights
from sb3x.envs.portfolio.rules import EpisodeLength, Rules
from sb3x.envs.portfolio.spaces import default_lot_size, observation_box
from sb3x.envs.portfolio.splits import Date, SplitDates
from sb3x.envs.portfolio.task import PortfolioTask
from sb3x.errors import unknown
from sb3x.signatures import spell_out


class BasePortfolioEnv(BatchedEnv[Engine]):
    """A portfolio with cash. By default the reward is the log return after fees.

    :param prices: closes, as a DataFrame or a path that `load_prices` reads. The default is the
        20 stocks that skfolio ships, which are for testing and examples only.
    :param split: `train`, `validation`, `test` or `all`.
    :param cost_bps: the fee on the amount traded, in basis points; or one for each asset, as
        `{"AAPL": 2, "default": 10}`.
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
    :param cash_rate: the yearly interest on cash, such as 0.03; or a Series or a file of such
        rates by date.
    :param rebalance_every: the rows from one decision to the next, which make one step; or a
        calendar, such as `W-FRI` or `ME` for month ends.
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
    :param enforce_caps: at each fill, trim the positions and groups that have drifted past a cap.
    :param share_orders: fix an order's number of shares at the close on which it is given, as with
        a broker. By default it is a share of the wealth at the close on which it fills.
    :param max_short: the cap on a short position, as a share of wealth. At 0 there are none.
    :param max_gross: the cap on longs plus shorts, as a multiple of wealth.
    :param net_exposure: the least and the most of longs less shorts, such as `[-0.1, 0.1]`.
    :param borrow_rate: the yearly fee on short positions and on borrowed cash.
    :param min_fee: the least fee for an order, in money.
    :param capital: the money that a wealth of 1 stands for. `min_fee` needs it.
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
    rebalance_every = property(
        lambda self: getattr(self.rules.calendar, "name", self.rules.rebalance_every)
    )
    delist_after = property(attrgetter("rules.delist_after"))

    def __init__(
        self,
        prices: TableSource = None,
        split: str = "train",
        cost_bps: CostBps = 10.0,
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
        cash_rate: CashRate = 0.0,
        rebalance_every: int | str = 1,
        delist_after: int | None = None,
        objective: str = "log_wealth",
        benchmark: Benchmark = None,
        risk_aversion: float | None = None,
        turnover_penalty: float = 0.0,
        reward_parts: bool = False,
        enforce_caps: bool = False,
        share_orders: bool = False,
        max_short: float = 0.0,
        max_gross: float = 1.0,
        net_exposure: Sequence[float] | None = None,
        borrow_rate: float = 0.0,
        min_fee: float = 0.0,
        capital: float | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.market = open_market(prices, price_options, features, feature_options)
        assets, dates = self.market.assets, self.market.dates
        days = SplitDates(start_date, validation_start, test_start, end_date).rows(split, dates)
        margin = check_margin(max_short, max_gross, net_exposure, borrow_rate)
        calendar = (
            read_calendar(rebalance_every, dates) if isinstance(rebalance_every, str) else None
        )
        if lot_size is None:
            lot_size = default_lot_size(len(assets))
        if max_weight is None:
            max_weight = min(1.0, max(0.25, 2 * (1 / len(assets))))
        self.rules = Rules(
            split=split,
            days=days,
            cost_bps=check_costs(cost_bps, assets),
            min_fee=check_min_fee(min_fee, capital),
            cash_rate=check_cash_rate(cash_rate, dates, days),
            lot_size=values.share("lot_size", lot_size),
            max_weight=values.share("max_weight", max_weight),
            groups=check_groups(groups, assets),
            enforce_caps=values.flag("enforce_caps", enforce_caps),
            share_orders=values.flag("share_orders", share_orders),
            margin=margin,
            rebalance_every=1 if calendar else values.row_count("rebalance_every", rebalance_every),
            calendar=calendar,
            delist_after=None
            if delist_after is None
            else values.row_count("delist_after", delist_after),
            objective=check_objective(
                assets, objective, benchmark, risk_aversion, turnover_penalty, reward_parts, margin
            ),
        ).over(days, episode_length)
        if self.rules.objective:
            self.metadata = {**self.metadata, "keeps_score": True}
        super().__init__()
        self.action_space = self.simulator.action_space()
        self.observation_space = observation_box(
            self.market.features.shape[1], len(assets), bool(margin)
        )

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
