"""From target weights to the positions that the cash and the limits allow.

Arrays are `[asset, lane]`, in shares of the wealth before fees.
"""

from typing import Any, NamedTuple

import numpy as np

from sb3x.envs.portfolio.rules import Rules

NEVER_ZERO = float(np.finfo(np.float64).tiny)
_ROUNDING = 1e-13
_MOST_ROUNDS = 30


class Account(NamedTuple):
    held: np.ndarray
    wealth: Any
    is_tradable: Any


def fill_within_limits(rules: Rules, account: Account, targets: np.ndarray) -> tuple[Any, Any]:
    """The positions, and the fees. Limits are to hold after the fees, which depend on the trades.

    So it tries again, with more set aside, until that covers the fees.
    """
    held, wealth, _ = account
    if rules.min_fee:  # An order must be worth its fee.
        targets = np.where(np.abs(targets - held) > rules.min_fee / wealth, targets, held)
    expected, reserve = rules.fees(targets - held, wealth).sum(axis=0), 0.0
    for _ in range(_MOST_ROUNDS):
        filled = _limited(
            rules, account, targets, np.maximum(1.0 - expected - reserve, 0.0), reserve
        )
        fees = rules.fees(filled - held, wealth).sum(axis=0)
        sizes = np.abs(filled)
        overdraft = sizes.sum(axis=0) / _max_gross(rules) + fees - 1.0
        overdraft *= (sizes * account.is_tradable).any(axis=0)  # Or no sale could mend it.
        shortfall = np.maximum(fees - expected - reserve, overdraft)
        if shortfall.max() <= _ROUNDING:
            break
        reserve = reserve + 2 * shortfall * (shortfall > _ROUNDING)
    return filled, fees


def _limited(rules: Rules, account: Account, targets: np.ndarray, kept: Any, reserve: Any) -> Any:
    """Each target is a part of its position that stays, and a part that is `added` on its side.

    `kept` is the least that fees will leave of the wealth.
    """
    held, wealth, is_tradable = account
    margin, groups, side = rules.margin, rules.groups, np.sign(targets)
    max_short = margin.max_short if margin else 0.0
    caps = kept * np.where(side < 0, max_short, rules.max_weight)
    sizes = np.abs(targets)
    stays = np.minimum(sizes, np.maximum(side * held, 0.0))
    added = np.maximum(np.minimum(sizes, caps) - stays, 0.0)
    if rules.enforce_caps:
        stays = np.where(is_tradable, np.minimum(stays, caps), stays)
    if groups:
        stuck = np.where(is_tradable, 0.0, stays) if rules.enforce_caps else stays
        stays = stuck + groups.limit(stays - stuck, stuck, kept)
        added = groups.limit(added, stays, kept)

    most = _max_gross(rules)
    room = most * (1.0 - reserve - rules.fees(side * stays - held, wealth).sum(axis=0))
    room -= stays.sum(axis=0)
    stays = stays - _largest_first(stays * is_tradable, -room)
    if rules.min_fee:
        room -= most * rules.min_fee / wealth * np.count_nonzero(added, axis=0)
    cost = (added.T * (1.0 + most * rules.fee_rate)).sum(axis=-1)
    added = added * (np.minimum(np.maximum(room, 0.0), cost) / (cost + NEVER_ZERO))
    if rules.min_fee:
        added = added * (added > rules.min_fee / wealth)

    if margin and margin.net_exposure:
        net = (side * (stays + added)).sum(axis=0)
        for sign, limit in ((1, margin.net_exposure[1]), (-1, -margin.net_exposure[0])):
            excess, is_on_side = sign * net - np.minimum(limit * kept, limit), side == sign
            wanted = (added * is_on_side).sum(axis=0)
            cut = np.clip(excess, 0.0, wanted)
            added = added * (1.0 - is_on_side * cut / (wanted + NEVER_ZERO))
            stays = stays - _largest_first(stays * is_on_side * is_tradable, excess - cut)
    return side * (stays + added) + 0.0  # Adding 0 turns -0.0 into 0.0.


def _max_gross(rules: Rules) -> float:
    """At 1 and without shorts, this says that the cash cannot be overdrawn."""
    return rules.margin.max_gross if rules.margin else 1.0


def _largest_first(sizes: np.ndarray, excess: Any) -> Any:
    """What to take from each, to make up `excess` with the fewest orders."""
    if excess.max() <= _ROUNDING:
        return 0.0
    order = np.argsort(-sizes, axis=0, kind="stable")
    ranked = np.take_along_axis(sizes, order, axis=0)
    left = excess * (excess > _ROUNDING) - (ranked.cumsum(axis=0) - ranked)
    return np.take_along_axis(left.clip(0.0, ranked), order.argsort(axis=0), axis=0)
