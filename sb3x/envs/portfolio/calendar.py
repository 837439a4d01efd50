"""Rebalancing by the calendar, such as on Fridays or at month ends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset

from sb3x.errors import InputError

_ALIASES = {"W": "W-FRI", "M": "ME", "Q": "QE", "Y": "YE"}
_ALIASES |= {"WEEKLY": "W-FRI", "MONTHLY": "ME", "QUARTERLY": "QE", "YEARLY": "YE"}


@dataclass(frozen=True)
class Calendar:
    name: str
    rows: np.ndarray
    """Those on which a decision is due, and then one past the last."""

    def next_after(self, day: np.ndarray) -> np.ndarray:
        return self.rows[self.rows.searchsorted(day, side="right")]


def read_calendar(name: str, dates: list[pd.Timestamp]) -> Calendar:
    """A day without prices gives way to the last row before it; a period's start, to the next."""
    try:
        offset = to_offset(_ALIASES.get(name.upper(), name.upper()))
    except ValueError:
        offset = None
    # A multiple, such as 2W, would count from wherever the file begins.
    if offset is None or offset.n != 1 or isinstance(offset, pd.offsets.Tick):
        raise InputError(
            "rebalance_every must be a whole number of rows, or a calendar such as W-FRI, ME "
            f"(month ends) or QE, not {name!r}."
        )
    days = pd.DatetimeIndex(dates).normalize()
    due = pd.date_range(days[0], days[-1] + offset, freq=offset)
    if type(offset).__name__.endswith("Begin"):
        rows = days.searchsorted(due)
    else:
        # The last row is due only if no other will come in time.
        coming = days[-1] + (pd.offsets.Day() if 5 in days.day_of_week else pd.offsets.BDay())
        rows = days.searchsorted(due[due < coming], side="right") - 1
    return Calendar(name, np.union1d(rows, [len(dates) + 1]))
