"""Reads a column of dates without guessing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from sb3x.errors import InputError

_TIME_ZONE = r"(:\d\d(?:\.\d+)?)\s*(?:Z|UTC|[+-]\d\d(?::?\d\d)?)$"
# No all-numeric date with a two-digit year: 21/01/04 has three readings.
_FORMATS = [
    "ISO8601",
    *(
        f"{separator.join(order)}{separator}%Y{time}"
        for separator in "/.-"
        for order in (("%m", "%d"), ("%d", "%m"))
        for time in ("", " %H:%M", " %H:%M:%S")
    ),
    *("%d-%b-%Y", "%d-%b-%y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]


def parse_dates(labels: pd.Index, places: Sequence[str]) -> pd.DatetimeIndex:
    """Naive dates, in the local time that they were written in. One format must fit them all."""
    if isinstance(labels, pd.PeriodIndex):
        labels = labels.to_timestamp()
    if isinstance(labels, pd.DatetimeIndex):
        readings = [labels.tz_localize(None)]
    else:
        readings = _readings(labels.astype(str).str.replace(_TIME_ZONE, r"\1", regex=True))
    complete = [dates for dates in readings if not dates.hasnans]
    if not complete:
        row = max((int(np.argmax(dates.isna())) for dates in readings), default=0)
        raise InputError(
            f"{places[row]}: cannot read {labels[row]!r} as a date. Write dates as YYYY-MM-DD."
        )
    for other in complete[1:]:
        if not other.equals(complete[0]):
            row = int(np.argmax(other != complete[0]))
            raise InputError(
                f"{places[row]}: the date {labels[row]!r} is ambiguous, and no other row shows "
                "whether the day or the month comes first. Write dates as YYYY-MM-DD."
            )
    return complete[0]


def _readings(texts: pd.Index) -> list[pd.DatetimeIndex]:
    """The column under each format that fits its first row."""
    return [
        pd.to_datetime(texts, format=spelling, errors="coerce")
        for spelling in _FORMATS
        if not pd.to_datetime(texts[:1], format=spelling, errors="coerce").hasnans
    ]
