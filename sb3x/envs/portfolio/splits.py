"""Which rows belong to which split."""

import datetime
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.formatting import format_date
from sb3x.errors import InputError, unknown

Date = str | datetime.date | np.datetime64 | None

SPLITS = ("train", "validation", "test", "all")
# Percent of the rows.
_TRAIN, _TRAIN_AND_VALIDATION = 70, 85


@dataclass(frozen=True)
class SplitDates:
    """Each date is the first or the last that counts. It need not be a trading day."""

    start_date: Date = None
    validation_start: Date = None
    test_start: Date = None
    end_date: Date = None

    def rows(self, split: str, dates: Sequence[pd.Timestamp]) -> range:
        if not isinstance(split, str) or split not in SPLITS:
            raise unknown("split", split, SPLITS)
        start, validation, test, stop = self._bounds(dates)
        bounds = (start, validation), (validation, test), (test, stop), (start, stop)
        rows = range(*bounds[SPLITS.index(split)])
        if len(rows) < 2:
            given = ", ".join(f"{name}={day}" for name, day in vars(self).items() if day)
            raise InputError(
                f"The prices have {len(dates)} rows, from {format_date(dates[0])} to "
                f"{format_date(dates[-1])}, which leaves {len(rows)} for the {split} split"
                f"{given and ' with ' + given}. It needs at least 2."
            )
        return rows

    def _bounds(self, dates: Sequence[pd.Timestamp]) -> tuple[int, int, int, int]:
        given = {name: _moment(name, day) for name, day in vars(self).items() if day is not None}
        if list(given.values()) != sorted(given.values()):
            order = ", ".join(f"{name}={getattr(self, name)}" for name in given)
            raise InputError(f"These dates must be in ascending order: {order}.")
        rows = {name: bisect_left(dates, moment) for name, moment in given.items()}
        start, stop = rows.get("start_date", 0), len(dates)
        if (end := given.get("end_date")) is not None:
            is_whole_day = end == end.normalize()
            stop = bisect_right(dates, end, key=pd.Timestamp.normalize if is_whole_day else None)
        # A boundary that is not given divides what is left in the usual proportion.
        validation, test = rows.get("validation_start"), rows.get("test_start")
        if validation is not None:
            return start, validation, (validation + stop) // 2 if test is None else test, stop
        if test is not None:
            return start, start + (test - start) * _TRAIN // _TRAIN_AND_VALIDATION, test, stop
        validation, test = (
            start + (stop - start) * percent // 100 for percent in (_TRAIN, _TRAIN_AND_VALIDATION)
        )
        return start, validation, test, stop


def _moment(name: str, day: Date) -> pd.Timestamp:
    moment = pd.to_datetime(str(day), format="ISO8601", errors="coerce")
    # pandas reads "2020" as 1 January, which is not what end_date=2020 would mean.
    if pd.isna(moment) or len(str(day)) < len("20200101"):
        raise InputError(f"{name} must be a date, written as YYYY-MM-DD, not {day!r}.")
    return moment.tz_localize(None)
