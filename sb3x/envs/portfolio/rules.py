"""A portfolio env's settings, checked and with their defaults worked out."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

from sb3x.envs.portfolio.market import Market
from sb3x.errors import InputError

EpisodeLength = int | Literal["auto"] | None

_TRAINING_EPISODE = 252


@dataclass(frozen=True)
class Rules:
    split: str
    days: range
    """The rows of the split."""
    episode_length: int
    cost_bps: float
    lot_size: float
    max_weight: float

    @classmethod
    def check(
        cls,
        market: Market,
        split: str,
        episode_length: EpisodeLength,
        cost_bps: float,
        lot_size: float | None,
        max_weight: float | None,
    ) -> Self:
        days = market.split_days(split)
        equal_weight = 1 / len(market.assets)
        if lot_size is None:
            lot_size = min(0.05, equal_weight)
        if max_weight is None:
            max_weight = min(1.0, max(0.25, 2 * equal_weight))
        if not (_is_number(cost_bps) and 0 <= cost_bps < 10_000):
            raise InputError(f"cost_bps must be from 0 to below 10000, not {cost_bps!r}.")
        for name, share in (("lot_size", lot_size), ("max_weight", max_weight)):
            if not (_is_number(share) and 0 < share <= 1):
                raise InputError(
                    f"{name} is a share of wealth, above 0 and at most 1, not {share!r}."
                )
        steps = _episode_steps(episode_length, split, whole_split=len(days) - 1)
        return cls(split, days, steps, float(cost_bps), float(lot_size), float(max_weight))

    @property
    def fee_rate(self) -> float:
        return self.cost_bps / 10_000

    @property
    def dust(self) -> float:
        """The share of wealth that is too small to be worth a trade."""
        return min(self.lot_size, self.max_weight) / 10


def _episode_steps(episode_length: EpisodeLength, split: str, whole_split: int) -> int:
    if episode_length is None:
        return whole_split
    if episode_length == "auto":
        # Half of a short split, so that training still starts on random days.
        return min(_TRAINING_EPISODE, (whole_split + 1) // 2) if split == "train" else whole_split
    if not (_is_number(episode_length) and episode_length >= 1 and episode_length % 1 == 0):
        raise InputError(
            f"episode_length must be a whole number of steps, 'auto' or None (null in YAML), "
            f"not {episode_length!r}."
        )
    return min(int(episode_length), whole_split)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
