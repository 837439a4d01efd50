"""The terms of an account that may sell short or borrow."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.spaces import WEIGHT_LIMIT
from sb3x.errors import InputError


@dataclass(frozen=True)
class Margin:
    """The limits are shares of wealth. Gross is longs plus shorts, and net is longs less shorts."""

    max_short: float
    max_gross: float
    net_exposure: tuple[float, float] | None
    borrow_rate: float

    @property
    def net_range(self) -> tuple[float, float]:
        return self.net_exposure or (-np.inf, np.inf)

    @property
    def usual_net(self) -> float:
        """That of a portfolio without a view."""
        net = sum(self.net_exposure) / 2 if self.net_exposure else 1.0
        return min(net, self.max_gross)

    def borrowing_fees(self, held: np.ndarray, cash: Any, years: Any) -> tuple[np.ndarray, Any]:
        """Those on each short position, and those on all that is borrowed, cash too."""
        rate = (1.0 + self.borrow_rate) ** years - 1.0
        on_shorts = rate * np.maximum(-held, 0.0)
        return on_shorts, on_shorts.sum(axis=0) + rate * np.maximum(-cash, 0.0)


def check_margin(
    max_short: float, max_gross: float, net_exposure: Sequence[float] | None, borrow_rate: float
) -> Margin | None:
    """None for a cash account."""
    max_short = values.share("max_short", max_short) if max_short != 0 else 0.0
    if not (values.is_number(max_gross) and 0 < max_gross <= WEIGHT_LIMIT):
        raise InputError(
            f"max_gross is a multiple of wealth, above 0 and at most {WEIGHT_LIMIT:g}, not "
            f"{max_gross!r}."
        )
    if values.at_least_zero("borrow_rate", borrow_rate) >= 1:
        raise InputError(f"borrow_rate is a yearly rate below 1, such as 0.01, not {borrow_rate}.")
    if borrow_rate and not max_short and max_gross <= 1:
        raise InputError("borrow_rate needs max_short, or a max_gross above 1.")
    if net_exposure is None:
        is_plain = not max_short and max_gross == 1
        return None if is_plain else Margin(max_short, float(max_gross), None, float(borrow_rate))
    is_pair = isinstance(net_exposure, list | tuple) and len(net_exposure) == 2
    if not (
        is_pair and all(map(values.is_number, net_exposure)) and net_exposure[0] <= net_exposure[1]
    ):
        raise InputError(
            f"net_exposure is the least and the most, such as [-0.1, 0.1], not {net_exposure!r}."
        )
    low, high = map(float, net_exposure)
    if low > max_gross or high < (-max_gross if max_short else 0):
        raise InputError(
            f"No portfolio has a net_exposure of {low:g} to {high:g}, with max_gross={max_gross:g} "
            f"and max_short={max_short:g}."
        )
    return Margin(
        max_short,
        float(max_gross),
        (max(low, -max_gross), min(high, max_gross)),
        float(borrow_rate),
    )
