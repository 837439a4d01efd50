"""The portfolio envs. docs/portfolio.md states their rules."""

from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import BatchedEnv
from sb3x.envs.portfolio.engine import Engine
from sb3x.envs.portfolio.market import FEATURE_LIMIT, PriceSource, open_market
from sb3x.envs.portfolio.orders import LotOrders, SingleLotOrder, TargetWeights
from sb3x.envs.portfolio.rules import EpisodeLength, Rules
from sb3x.errors import unknown


class BasePortfolioEnv(BatchedEnv[Engine]):
    """A long-only portfolio with cash. The reward is the log return after fees.

    :param prices: a DataFrame or a CSV file of closes, dates by assets. The default is the 20
        stocks that skfolio ships, which are for testing and examples only.
    :param split: `train`, `validation`, `test` or `all`.
    :param cost_bps: the fee on the amount traded, in basis points.
    :param episode_length: steps from a random day, or None for the whole split from its start.
        `auto` is a year on the train split, and None on the others.
    :param lot_size: the share of wealth in one order; by default 5%, or 1 / assets if less.
    :param max_weight: the share of wealth past which a position cannot be bought; by default
        25%, or 2 / assets if more.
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

    def __init__(
        self,
        prices: PriceSource = None,
        split: str = "train",
        cost_bps: float = 10.0,
        episode_length: EpisodeLength = "auto",
        lot_size: float | None = None,
        max_weight: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise unknown("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.market = open_market(prices)
        self.rules = Rules.check(self.market, split, episode_length, cost_bps, lot_size, max_weight)
        super().__init__()
        self.action_space = self.simulator.action_space()
        block_sizes = self.market.features.shape[1], len(self.assets) + 1
        self.observation_space = spaces.Box(
            low=np.repeat(np.array([-FEATURE_LIMIT, 0.0], np.float32), block_sizes),
            high=np.repeat(np.array([FEATURE_LIMIT, 1.0], np.float32), block_sizes),
        )

    def _make_simulator(self, batch_shape: tuple[int, ...]) -> Engine:
        return self.engine_class(self.market, self.rules, batch_shape)

    @property
    def weights(self) -> np.ndarray:
        """Each asset's share of wealth, and then that of cash."""
        return np.append(self.simulator.held.T[self.lane], self.simulator.cash[self.lane])

    def render(self) -> Any:
        """The weights as bars, with cash last in grey."""
        if self.render_mode is None:
            return None
        weights = self.weights
        height, bar_width = 240, 2 * max(1, 160 // len(weights))
        is_bar = np.linspace(1, 0, height, endpoint=False)[:, None] <= weights
        colours = np.array([*[(31, 119, 180)] * len(self.assets), (150, 150, 150)], np.uint8)
        return np.where(is_bar[..., None], colours, np.uint8(255)).repeat(bar_width, axis=1)


class _MaskedPortfolioEnv(BasePortfolioEnv):
    def action_masks(self) -> np.ndarray:
        """A flat boolean mask: True where an action is legal."""
        # Through `unwrapped`, since sb3-contrib's ActionMasker passes a Monitor as `self`.
        env: Any = self.unwrapped
        return env.simulator.action_masks()[env.lane]


class PortfolioEnv(_MaskedPortfolioEnv):
    """For each asset: 0 sells a lot, 1 holds, 2 buys a lot. See `BasePortfolioEnv`."""

    engine_class = LotOrders


class PortfolioDiscreteEnv(_MaskedPortfolioEnv):
    """Hold, or trade one lot of one asset. See `BasePortfolioEnv`."""

    engine_class = SingleLotOrder


class PortfolioContinuousEnv(BasePortfolioEnv):
    """Trade to target weights, cash included. See `BasePortfolioEnv`."""

    engine_class = TargetWeights
