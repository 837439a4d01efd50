"""An index to hold the strategies against."""

import copy
import os

import pandas as pd

from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.errors import InputError, listed, notify
from sb3x.prices import load_prices

IndexSource = str | os.PathLike[str] | pd.DataFrame | pd.Series

_LEAST_SHARE_OF_ROWS = 0.9


def read_index(source: IndexSource, dates: list[pd.Timestamp]) -> list[float]:
    """Its last known close on each date, over that on the first."""
    table = load_prices(source.to_frame("index") if isinstance(source, pd.Series) else source)
    if table.shape[1] != 1:
        raise InputError(
            f"The benchmark must be one index, but has {listed(table.columns)}. Save the dates and "
            "one of those as a file of their own."
        )
    closes = table.iloc[:, 0].dropna()
    # One market may be shut on the other's first or last day.
    slack = max(pd.Timedelta(days=4), pd.DatetimeIndex(dates).diff().max())
    if closes.index[0] > dates[0] + slack or closes.index[-1] < dates[-1] - slack:
        ends = [format_date(each[end]) for each in (closes.index, dates) for end in (0, -1)]
        raise InputError(
            "The benchmark runs from {} to {}, which does not cover the back-test, from {} to {}. "
            "Give a longer one, or a shorter period with --env-kwargs test_start=DATE "
            "end_date=DATE.".format(*ends)
        )
    known = closes.reindex(dates, method="ffill").bfill()
    if (count := len(closes.loc[dates[0] : dates[-1]])) < _LEAST_SHARE_OF_ROWS * len(dates):
        notify(
            f"The benchmark has {count:,} closes for the back-test's {len(dates):,} rows. Its last "
            "close stands for the others, so beta is too low and the tracking error too high."
        )
    return list(known / known.iloc[0])


def as_strategy(wealth: list[float], cash: Journal) -> Journal:
    """With no trades and no fees, like `cash`."""
    journal = copy.copy(cash)
    journal.wealth = wealth
    return journal
