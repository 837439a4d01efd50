"""The three ways to give orders to the engine."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.batched import Lane
from sb3x.envs.portfolio.engine import Engine
from sb3x.envs.portfolio.fills import NEVER_ZERO
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.rules import Rules
from sb3x.errors import CARELESS_STEPS, USE_MASKS, InputError, notify

SELL, HOLD, BUY = 0, 1, 2
_HOLD_ONLY = (False, True, False)


class LotOrders(Engine):
    """Sell a lot, hold, or buy a lot of each asset. An illegal order is a hold."""

    n_illegal = 0

    def __init__(self, market: Market, rules: Rules, batch_shape: tuple[int, ...]) -> None:
        super().__init__(market, rules, batch_shape)
        if rules.margin and np.ptp(rules.margin.net_range) < 2 * rules.dust:
            raise InputError(
                f"Orders come in lots, so net_exposure must be {2 * rules.dust:g} wide or more."
            )
        self._legal = np.ones((*batch_shape, len(market.assets), 3), dtype=bool)
        self._is_legal_current = False
        self._positions = np.arange(self.held.size).reshape(self.held.T.shape)
        self._illegal_actions = 0
        # By choice: the change in weight, and the weight below which the position is closed.
        self._changes = np.array([-rules.lot_size, 0.0, rules.lot_size])
        self._floors = np.array([rules.dust, 0.0, 0.0])

    def action_space(self) -> spaces.Space[Any]:
        return spaces.MultiDiscrete([3] * len(self.market.assets))

    def reset(self, lane: Lane, rng: np.random.Generator) -> None:
        super().reset(lane, rng)
        self._is_legal_current = False

    def action_masks(self) -> np.ndarray:
        return self._legal_choices().reshape(*self.batch_shape, -1).copy()

    def _legal_choices(self) -> np.ndarray:
        """`[lane, asset, choice]`, by what is known today."""
        if not self._is_legal_current:
            held, margin, dust = self.held, self.rules.margin, self.rules.dust
            room = margin.max_gross - self._total(np.abs(held)) if margin else self.cash
            if self.rules.groups:
                room = np.minimum(room, self.rules.groups.room(np.abs(held)))
            can_sell, can_buy = held > self._zeros, np.minimum(self._caps - held, room) >= dust
            if margin:
                (low, high), net = margin.net_range, self._total(held)
                can_sell |= np.minimum(margin.max_short + held, room) >= dust
                can_sell, can_buy = (
                    can_sell & (net - low >= dust),
                    (can_buy | (held < 0)) & (high - net >= dust),
                )
            self._legal[..., SELL], self._legal[..., BUY] = can_sell.T, can_buy.T
            if self.market.has_gaps:
                self._legal[~self.market.has_price[self.day]] = _HOLD_ONLY
            self._is_legal_current = True
        return self._legal

    def _choices(self, actions: np.ndarray) -> np.ndarray:
        """`[lane, asset]` of SELL, HOLD and BUY."""
        if actions.dtype.kind == "f" and (actions % 1 == 0).all():
            actions = actions.astype(int)
        if actions.shape != self._positions.shape:
            raise self._outside(actions)
        return actions

    def _orders(self, actions: np.ndarray) -> np.ndarray:
        choices = self._choices(actions)
        try:
            entries = np.ravel_multi_index((self._positions, choices), (choices.size, 3))
        except (TypeError, ValueError):
            raise self._outside(actions) from None
        is_legal = self._legal_choices().take(entries)
        self._is_legal_current = False
        self.n_illegal = 0
        if np.count_nonzero(is_legal) < is_legal.size:
            self.n_illegal = int(np.count_nonzero(~is_legal.all(axis=-1)))
            choices = np.where(is_legal, choices, HOLD)
            self._note_illegal_action()
        return choices.T

    def _targets(self, orders: np.ndarray, held: np.ndarray) -> np.ndarray:
        targets = held + self._changes[orders]
        if self.rules.margin:
            return targets * ((np.abs(targets) >= self.rules.dust) | (orders == HOLD))
        targets[targets < self._floors[orders]] = 0.0
        return targets

    def _note_illegal_action(self) -> None:
        self._illegal_actions += 1
        if self._illegal_actions == CARELESS_STEPS:
            notify(
                "The portfolio env keeps getting illegal actions, and treats them as holds. "
                f"The agent ignores its action masks. {USE_MASKS}"
            )


class SingleLotOrder(LotOrders):
    """0 holds, `1 + 2 * i` sells a lot of asset i, and `2 + 2 * i` buys one."""

    def action_space(self) -> spaces.Space[Any]:
        return spaces.Discrete(2 * len(self.market.assets) + 1)

    def action_masks(self) -> np.ndarray:
        legal = self._legal_choices()
        masks = np.empty((*self.batch_shape, 2 * len(self.market.assets) + 1), dtype=bool)
        masks[..., 0] = True
        masks[..., 1::2] = legal[..., SELL]
        masks[..., 2::2] = legal[..., BUY]
        return masks

    def _choices(self, actions: np.ndarray) -> np.ndarray:
        chosen = actions[..., None] == np.arange(2 * len(self.market.assets) + 1)
        if actions.shape != self.batch_shape or np.count_nonzero(chosen) != actions.size:
            raise self._outside(actions)
        choices = chosen[..., 2::2] + HOLD
        choices[chosen[..., 1::2]] = SELL
        return choices


class TargetWeights(Engine):
    """Trade to target weights: `action + 1` for each asset and then cash, scaled to sum to 1.

    On margin a target is its entry times `max_weight`, and cash is whatever that leaves.
    """

    def action_space(self) -> spaces.Space[Any]:
        return spaces.Box(-1.0, 1.0, (len(self.market.assets) + 1,), np.float32)

    def action_masks(self) -> None:
        return None

    def _by_action(self, by_asset: np.ndarray) -> np.ndarray:
        return np.concatenate([by_asset, np.zeros((*self.batch_shape, 1))], axis=-1)  # For cash.

    def _orders(self, actions: np.ndarray) -> np.ndarray:
        if actions.shape != (*self.batch_shape, len(self.held) + 1) or np.isnan(actions).any():
            raise self._outside(actions)
        if self.rules.margin:
            return actions.T[:-1].clip(-1.0, 1.0) * self._caps
        shares = np.minimum(np.maximum(actions.T, -1.0, dtype=np.float64), 1.0) + 1.0
        total = self._total(shares[:-1]) + shares[-1]
        targets = np.minimum(shares[:-1] / (total + NEVER_ZERO), self._caps)
        return self.rules.groups.limit(targets, self._zeros) if self.rules.groups else targets

    def _targets(self, orders: np.ndarray, held: np.ndarray) -> np.ndarray:
        return orders
