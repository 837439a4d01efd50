"""The settings for fees and interest, as numbers by asset and by day."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sb3x.envs.portfolio import values
from sb3x.envs.portfolio.formatting import format_date
from sb3x.errors import InputError, listed, notify
from sb3x.prices import load_features

CostBps = float | Mapping[str, float]
CashRate = float | pd.Series | str | os.PathLike[str]

_OTHERS = "default"


def check_costs(cost_bps: CostBps, assets: tuple[str, ...]) -> float | np.ndarray:
    """One for all, or one for each asset."""
    if not isinstance(cost_bps, Mapping | pd.Series):
        return _basis_points("cost_bps", cost_bps)
    own = {
        name if name == _OTHERS else values.asset(name, "cost_bps", assets): _basis_points(
            f"The cost_bps of {name}", value
        )
        for name, value in cost_bps.items()
    }
    if _OTHERS not in own and (missing := [name for name in assets if name not in own]):
        raise InputError(f"cost_bps has nothing for {listed(missing)}. Add a key `{_OTHERS}`.")
    return np.array([own.get(name, own.get(_OTHERS)) for name in assets])


def check_min_fee(min_fee: float, capital: float | None) -> float:
    """In the units of wealth, which starts at 1."""
    if capital is not None and not (values.is_number(capital) and 0 < capital < np.inf):
        raise InputError(f"capital must be a number above 0, not {capital!r}.")
    if values.at_least_zero("min_fee", min_fee) and not capital:
        raise InputError("min_fee is money, so it needs capital: the money that you start with.")
    return min_fee / capital if capital else 0.0


def check_cash_rate(rate: CashRate, dates: list[pd.Timestamp], days: range) -> float | np.ndarray:
    """One for all days, or for each row the rate that was known at the close before."""
    if not isinstance(rate, pd.Series | pd.DataFrame | str | os.PathLike):
        if not (values.is_number(rate) and -1 < rate < 1):
            raise InputError(
                f"cash_rate is a yearly rate between -1 and 1, such as 0.03, not {rate!r}."
            )
        return float(rate)
    table = load_features(rate.to_frame("cash_rate") if isinstance(rate, pd.Series) else rate)
    if table.shape[1] != 1:
        raise InputError(f"cash_rate must have one column of rates, not {listed(table.columns)}.")
    rates = table.iloc[:, 0].dropna()
    if (largest := rates.abs().max()) >= 1:
        raise InputError(
            f"cash_rate holds {largest:g}, but takes yearly rates such as 0.03. Divide percentages "
            "by 100."
        )
    first, last = rates.index[0], rates.index[-1]
    if first > dates[days[1]]:
        notify(f"cash_rate starts on {format_date(first)}. Before that, cash earns nothing.")
    if dates[days[-1]] - last > max(pd.Timedelta(days=31), rates.index.diff().max()):
        notify(f"cash_rate ends on {format_date(last)}. Its last value stands from then on.")
    return np.append(0.0, rates.reindex(dates, method="ffill").fillna(0.0))


def _basis_points(name: str, value: Any) -> float:
    if not (values.is_number(value) and 0 <= value < 10_000):
        raise InputError(f"{name} must be from 0 to below 10000, not {value!r}.")
    return float(value)
