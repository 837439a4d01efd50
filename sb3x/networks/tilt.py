"""From a portfolio's observation to target weights, and on to orders. See docs/portfolio.md.

Inside, arrays are `[asset, batch]`. As in `rows`, they are tensors or numpy arrays.
"""

from typing import Any, Literal, NamedTuple

from torch import nn

from sb3x.envs.portfolio.spaces import PRICE_BLOCKS
from sb3x.networks.rows import RowLayer, RowNet, array_module, split_off_mean

Orders = Literal["lots", "one_lot", "weights"]

HAS_PRICE = len(PRICE_BLOCKS) - 1
"""The block that is no feature, but says which assets there are."""

# A weight is the sigmoid of its score less this, so it levels off at 13 times an average one.
_SATURATION = 2.5
# What is held scores more, by this share of the scores' spread, which saves fees on close calls.
_LOYALTY = 0.3
# Just under 1, where the share invested has a slope in both directions.
_INVESTED_AT_FIRST = 0.98
CASH_GAIN = 0.3
# In lots. Over a half, or a trade would call for its own reverse; under 1, or none would be bought.
_BAND = 0.75
_LOGITS_PER_LOT = 6.0
# The band for sales widens with an overweight. Or else trimming what has drifted up would cost fees
# that any tilt toward past winners saves, and that saving would pass for an edge.
_WIDENING = 0.6
# Sales of whole lots leave cash idle, so the band for buys narrows by up to this as that mounts.
_EAGERNESS, _MUCH_IDLE_CASH = 0.1, 0.1
# Under continuous orders, the share of a tilt that is left for later steps.
_PATIENCE = 0.85
# Values are small beside the noise that the actor's learning rate would give them.
_VALUE_GAIN = 0.1
_TINY = 1e-8


class Exposure(NamedTuple):
    """What a margin account allows."""

    net: float
    """That of a portfolio without a view."""
    gross: float
    has_shorts: bool
    max_weight: float


_CASH_ACCOUNT = Exposure(1.0, 1.0, False, 1.0)


class Holdings(NamedTuple):
    differences: Any
    """`[feature, asset, batch]`: the features less their `mean` over the assets with a price."""
    mean: Any
    equal_weights: Any
    held: Any
    """The weights, but 0 for an asset without a price, which cannot be traded."""
    free: Any
    """The share of wealth that is cash or `held`."""
    stuck: Any


class Tilt(nn.Module):
    """Stands where SB3 has its `mlp_extractor`, but gives the action's logits or means."""

    def __init__(
        self,
        n_assets: int,
        n_features: int,
        orders: Orders,
        lot_size: float,
        widths: dict[str, list[int]],
        activation: type[nn.Module],
        margin: Exposure | None = None,
    ) -> None:
        super().__init__()
        self.margin = margin
        self.n_assets, self.orders, self.lot_size = n_assets, orders, lot_size
        self.features = [block for block in range(n_features + 1) if block != HAS_PRICE]
        self.scores = RowNet(n_features, widths["pi"], activation)
        self.exposure = RowLayer(n_features, 1)
        self.critic = RowNet(n_features + 1, widths["vf"], activation)
        by_orders = {"lots": 3 * n_assets, "one_lot": 2 * n_assets + 1, "weights": n_assets + 1}
        self.latent_dim_pi = by_orders[orders]

    def forward(self, observation: Any) -> tuple[Any, Any]:
        holdings = self._read(observation)
        return self._orders(holdings), self._values(holdings)

    def forward_actor(self, observation: Any) -> Any:
        return self._orders(self._read(observation))

    def forward_critic(self, observation: Any) -> Any:
        return self._values(self._read(observation))

    def targets(self, observation: Any) -> Any:
        """`[batch, asset]`: the weights that it trades toward."""
        mix, invested = self._targets(self._read(observation))
        return (mix * invested).T

    def _read(self, observation: Any) -> Holdings:
        blocks = observation.T[:-1].reshape(len(self.features) + 2, self.n_assets, -1)
        has_price = blocks[HAS_PRICE] * 1.0
        equal_weights = has_price / has_price.sum(axis=0).clip(min=1.0)
        held = has_price * blocks[-1]
        free = held.sum(axis=0) + observation[:, -1]
        features = split_off_mean(blocks[self.features], equal_weights)
        return Holdings(*features, equal_weights, held, free, blocks[-1] - held)

    def _targets(self, holdings: Holdings) -> tuple[Any, Any]:
        """The assets' shares of what is invested, and that as a share of wealth."""
        xp = array_module(holdings.held)
        scores = self.scores(holdings.differences, holdings.mean)
        centred = split_off_mean(scores[None], holdings.equal_weights)[0][0]
        spread = xp.sqrt((centred * centred * holdings.equal_weights).sum(axis=0) + 1e-4)
        scores = centred + _LOYALTY * spread * self._overweight(holdings)
        net, gross, has_shorts, _ = self.margin or _CASH_ACCOUNT
        if has_shorts:  # At its most, half of the assets are long and half are short.
            bets = split_off_mean(xp.tanh(scores)[None], holdings.equal_weights)[0][0]
            return holdings.equal_weights * (net + gross * bets), holdings.free
        mix = holdings.equal_weights / (1.0 + xp.exp((_SATURATION - scores).clip(max=15.0)))
        invested = net * _INVESTED_AT_FIRST + CASH_GAIN * self.exposure(holdings.mean)[0]
        return mix / (mix.sum(axis=0) + _TINY**2), invested.clip(0.0, gross) * holdings.free

    def _orders(self, holdings: Holdings) -> Any:
        """`[batch, output]`."""
        xp, held = array_module(holdings.held), holdings.held
        mix, invested = self._targets(holdings)
        if self.orders == "weights" and self.margin:
            weights = held + (1 - _PATIENCE) * (mix * invested - held)
            return xp.concatenate([weights / self.margin.max_weight, 0.0 * weights[:1]]).T
        if self.orders == "weights":
            # The amount invested is reached at once, and the mix by degrees.
            weights = mix * invested + _PATIENCE * (held - mix * held.sum(axis=0))
            cash = (holdings.free - invested)[None]
            return 2.0 * xp.concatenate([weights + holdings.stuck, cash]).T - 1.0
        gap, lot = mix * invested - held, self.lot_size
        # In units of the trade itself: a sale takes no more than is held, and buys share the cash.
        overweight = (held - max(lot, 1 / self.n_assets)).clip(0.0, lot)
        unit = held.clip(lot / 10, lot) + _WIDENING * overweight
        sell = _LOGITS_PER_LOT * (-gap / unit - _BAND)
        idle = ((holdings.free - held.sum(axis=0)) / _MUCH_IDLE_CASH).clip(max=1.0)
        buy = _LOGITS_PER_LOT * (gap / min(lot, 1 / self.n_assets) - _BAND + _EAGERNESS * idle)
        if self.margin and self.margin.has_shorts:  # Any sale is a whole lot, and frees no cash.
            sell, buy = (_LOGITS_PER_LOT * (each / lot - _BAND) for each in (-gap, gap))
        hold = xp.zeros_like(gap)
        if self.orders == "lots":
            return xp.stack([sell, hold, buy], 1).reshape(3 * self.n_assets, -1).T
        return xp.concatenate([hold[:1], xp.stack([sell, buy], 1).reshape(2 * len(gap), -1)]).T

    def _values(self, holdings: Holdings) -> Any:
        """`[batch, part]`: each asset's, and under continuous orders then that of cash."""
        xp = array_module(holdings.held)
        weights, mean = split_off_mean(self._overweight(holdings)[None], holdings.equal_weights)
        rows = xp.concatenate([holdings.differences, weights])
        values = _VALUE_GAIN * self.critic(rows, xp.concatenate([holdings.mean, mean]))
        if self.orders == "weights":
            values = xp.concatenate([values, xp.zeros_like(values[:1])])
        return values.T

    def _overweight(self, holdings: Holdings) -> Any:
        """0 at equal weight, and in a cash account -0.9 with none held."""
        times = holdings.held / holdings.equal_weights.clip(min=_TINY)
        return array_module(times).arcsinh(times - (self.margin or _CASH_ACCOUNT).net)


class MeanValue(nn.Module):
    """One value for the portfolio, from those of its parts."""

    def forward(self, values: Any) -> Any:
        return values.mean(axis=1)[:, None]
