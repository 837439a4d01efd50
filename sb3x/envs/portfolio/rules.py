"""A portfolio env's settings, checked and with their defaults worked out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from sb3x.envs.portfolio.groups import GroupCaps
from sb3x.envs.portfolio.market import Market
from sb3x.envs.portfolio.objective import OBJECTIVES, Objective
from sb3x.envs.portfolio.spaces import default_lot_size
from sb3x.envs.portfolio.splits import SplitDates
from sb3x.errors import InputError, listed, nearest, unknown

EpisodeLength = int | Literal["auto"] | None
Groups = Mapping[str, Mapping[str, Any]] | None
Benchmark = Literal["equal_weight", "cash"] | Mapping[str, float] | None

_TRAINING_EPISODE = 252
_RISK_AVERSION = 4.0
_GROUP_FORM = "{tech: {assets: [AAPL, MSFT], max_weight: 0.3}}"


@dataclass(frozen=True)
class Rules:
    split: str
    days: range
    """The rows of the split."""
    episode_length: int
    """In steps, each of which is `rebalance_every` rows."""
    cost_bps: float
    lot_size: float
    max_weight: float
    groups: GroupCaps | None
    cash_rate: float
    rebalance_every: int
    delist_after: int | None
    objective: Objective | None = None
    """None if the reward is the log return, whole, which the engine works out anyway."""

    @classmethod
    def check(
        cls,
        market: Market,
        *,
        split: str,
        split_dates: SplitDates,
        episode_length: EpisodeLength,
        cost_bps: float,
        lot_size: float | None,
        max_weight: float | None,
        groups: Groups,
        cash_rate: float,
        rebalance_every: int,
        delist_after: int | None,
        objective: Objective | None,
    ) -> Self:
        days = split_dates.rows(split, market.dates)
        equal_weight = 1 / len(market.assets)
        if lot_size is None:
            lot_size = default_lot_size(len(market.assets))
        if max_weight is None:
            max_weight = min(1.0, max(0.25, 2 * equal_weight))
        if not (_is_number(cost_bps) and 0 <= cost_bps < 10_000):
            raise InputError(f"cost_bps must be from 0 to below 10000, not {cost_bps!r}.")
        if not (_is_number(cash_rate) and -1 < cash_rate < 1):
            raise InputError(
                f"cash_rate is a yearly rate between -1 and 1, such as 0.03, not {cash_rate!r}."
            )
        period = _row_count("rebalance_every", rebalance_every)
        return cls(
            split,
            days,
            _episode_steps(episode_length, split, whole_split=len(days[:-1:period])),
            float(cost_bps),
            _share("lot_size", lot_size),
            _share("max_weight", max_weight),
            _group_caps(groups, market.assets),
            float(cash_rate),
            period,
            None if delist_after is None else _row_count("delist_after", delist_after),
            objective,
        )

    def over(self, days: range) -> Self:
        """The same rules, for one episode over the whole of `days`."""
        return replace(self, days=days, episode_length=len(days[: -1 : self.rebalance_every]))

    @property
    def episode_rows(self) -> int:
        """The last step of a whole split is short if the period does not divide it."""
        return min(self.episode_length * self.rebalance_every, len(self.days) - 1)

    @property
    def fee_rate(self) -> float:
        return self.cost_bps / 10_000

    @cached_property
    def dust(self) -> float:
        """The share of wealth that is too small to be worth a trade."""
        least_cap = self.max_weight if self.groups is None else self.groups.caps.min()
        return min(self.lot_size, self.max_weight, least_cap) / 10


def check_objective(
    assets: tuple[str, ...],
    name: str,
    benchmark: Benchmark,
    risk_aversion: float | None,
    turnover_penalty: float,
    reward_parts: bool,
) -> Objective | None:
    if name not in OBJECTIVES:
        raise unknown("objective", name, OBJECTIVES)
    if not isinstance(reward_parts, bool):
        raise InputError(f"reward_parts must be true or false, not {reward_parts!r}.")
    penalty = _at_least_zero("turnover_penalty", turnover_penalty)
    if name == "active_return":
        aversion = _RISK_AVERSION if risk_aversion is None else risk_aversion
        aversion = _at_least_zero("risk_aversion", aversion)
        return Objective(name, _benchmark(benchmark, assets), aversion, penalty, reward_parts)
    if benchmark is not None or risk_aversion is not None:
        raise InputError("benchmark and risk_aversion need objective=active_return.")
    # To second order, a log return is the return over cash at a risk aversion of 1.
    log_wealth = Objective(name, _benchmark("cash", assets), 1.0, penalty, reward_parts)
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
        asset = _asset(name, "The benchmark", assets)
        weights[assets.index(asset)] = _at_least_zero(f"The benchmark's weight of {asset}", weight)
    if weights.sum() > 1.001:  # Weights are often rounded.
        raise InputError(f"The benchmark's weights must sum to 1 or less, not {weights.sum():g}.")
    return weights


def _episode_steps(episode_length: EpisodeLength, split: str, whole_split: int) -> int:
    if episode_length is None:
        return whole_split
    if episode_length == "auto":
        # Half of a short split, so that training still starts on random days.
        return min(_TRAINING_EPISODE, (whole_split + 1) // 2) if split == "train" else whole_split
    if not _is_count(episode_length):
        raise InputError(
            f"episode_length must be a whole number of steps, 'auto' or None (null in YAML), "
            f"not {episode_length!r}."
        )
    return min(int(episode_length), whole_split)


def _group_caps(groups: Groups, assets: tuple[str, ...]) -> GroupCaps | None:
    if not isinstance(groups, Mapping | None):
        raise InputError(f"groups must look like {_GROUP_FORM}, not {groups!r}.")
    if not groups:
        return None
    members, caps = [], []
    for name, group in groups.items():
        is_whole = isinstance(group, Mapping) and group.keys() == {"assets", "max_weight"}
        if not is_whole or not _is_list(group["assets"]):
            raise InputError(
                f"The group {name!r} needs a list of assets and a max_weight, as in "
                f"{_GROUP_FORM}, but is {group!r}."
            )
        names = [_asset(each, f"The group {name!r}", assets) for each in group["assets"]]
        members.append(np.isin(assets, names))
        caps.append(_share(f"The max_weight of the group {name!r}", group["max_weight"]))
    return GroupCaps(np.array(members, dtype=float), np.array(caps))


def _asset(name: object, owner: str, assets: tuple[str, ...]) -> str:
    if str(name) in assets:
        return str(name)
    if not isinstance(name, str):
        hint = "Put it in quotes: YAML reads ON as true, and 0700 as 700."
    elif match := nearest(name, assets):
        hint = f"Did you mean {match!r}?"
    else:
        hint = f"They have {listed(assets)}."
    raise InputError(f"{owner} names {name!r}, which the prices do not have. {hint}")


def _share(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 < value <= 1):
        raise InputError(f"{name} is a share of wealth, above 0 and at most 1, not {value!r}.")
    return float(value)


def _at_least_zero(name: str, value: Any) -> float:
    if not (_is_number(value) and 0 <= value < np.inf):
        raise InputError(f"{name} must be a number of 0 or more, not {value!r}.")
    return float(value)


def _row_count(name: str, value: Any) -> int:
    if not _is_count(value):
        raise InputError(f"{name} must be a whole number of rows, at least 1, not {value!r}.")
    return int(value)


def _is_list(value: Any) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str) and len(value) > 0


def _is_count(value: Any) -> bool:
    return _is_number(value) and value >= 1 and value % 1 == 0


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
