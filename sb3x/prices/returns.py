"""Tells returns from prices, and compounds them into prices."""

import numpy as np
import pandas as pd

from sb3x.errors import InputError

# Kenneth French's files write -99.99 for no return.
TOTAL_LOSS = {"prices": 0, "returns": -1, "percent_returns": -99.99, "log_returns": -np.inf}


def likely_kind(values: np.ndarray) -> str | None:
    """Returns, if many are negative. Few assets move by a fifth in a usual period."""
    known = values[np.isfinite(values)]
    if len(np.unique(known[known < 0])) < 2 or (known < 0).mean() < 0.1:
        return None
    return "percent_returns" if np.quantile(np.abs(known), 0.75) > 0.2 else "returns"


def compounded(returns: pd.DataFrame, kind: str) -> pd.DataFrame:
    """Each asset starts at 1 on the row before its first return, so a first row is added."""
    dates = pd.DatetimeIndex(returns.index)
    if len(dates) < 2:
        raise InputError("Returns need two dates or more, to show the length of their period.")
    period = pd.DatetimeIndex(dates[:9], freq="infer").freq or dates[1] - dates[0]
    returns = returns.reindex(dates.insert(0, dates[0] - period))
    logs = (
        returns if kind == "log_returns" else np.log1p(returns / (1 if kind == "returns" else 100))
    )
    is_start = returns.shift(-1).notna() & ~returns.notna().cummax()
    return pd.DataFrame(np.exp(pd.DataFrame(logs).mask(is_start, 0).cumsum()))
