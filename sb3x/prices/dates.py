"""Reads a column of dates without guessing."""

import contextlib
import datetime as dt
import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Place, distinct
from sb3x.prices.spellings import readings

NONE = -(2**63)  # NaT, as an integer.
DAY = 86_400_000_000
_DAY_OF_1970 = dt.date(1970, 1, 1).toordinal()
_TICK = dt.timedelta(microseconds=1)


@dataclass(frozen=True)
class Dates:
    """A column's distinct dates. A long table repeats each many times."""

    local: np.ndarray
    """Microseconds since 1970, on the clock that they were written in."""
    offsets: np.ndarray
    """From UTC, or NONE."""
    of_row: np.ndarray


def read_dates(cells: pa.ChunkedArray, place: Place, reading: Reading) -> Dates:
    found, of_row = distinct(cells)
    if pa.types.is_timestamp(found.type) and not found.null_count:
        stamps = pd.DatetimeIndex(found.to_pandas()).as_unit("us")
        local = stamps.tz_localize(None).to_numpy().view(np.int64)
        utc = stamps.to_numpy("M8[us]").view(np.int64)
        return Dates(local, local - utc if stamps.tz else np.full(len(local), NONE), of_row)
    if pa.types.is_floating(found.type):
        with contextlib.suppress(pa.ArrowInvalid):
            found = found.cast(pa.int64())
    texts, date_format = found.cast(pa.string()).fill_null(""), reading.options.date_format
    if not date_format and (iso := _iso(texts)):
        return Dates(*iso, of_row)

    def first(is_marked: np.ndarray) -> tuple[str, str]:
        row = int(is_marked[of_row].argmax())
        return place(row), texts[of_row[row]].as_py()

    packed = b"".join([_packed(text, date_format) for text in texts.to_pylist()])
    table = np.frombuffer(packed, np.int64).reshape(-1, 4).T
    return Dates(_choose(table[:3], first, reading), table[3], of_row)


@functools.lru_cache(maxsize=2**15)
def _packed(text: str, date_format: str | None) -> bytes:
    """The three readings and the offset. The files of a folder share most of their dates."""
    days, time = readings(text, date_format)
    clock = ((time.hour * 60 + time.minute) * 60 + time.second) * 1_000_000 + time.microsecond
    start, offset = clock - _DAY_OF_1970 * DAY, time.utcoffset()
    ticks = [start + day.toordinal() * DAY if day and day.year > 999 else NONE for day in days]
    return struct.pack("4q", *ticks, NONE if offset is None else offset // _TICK)


def _iso(texts: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    """The quick way, for a million intraday stamps."""
    for zone in (None, "UTC"):
        with contextlib.suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp("us", zone))  # A cast that fails is slow: one goes first.
            stamps = texts.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()
            if zone is None:
                return stamps, np.full(len(stamps), NONE)
            bare = pc.replace_substring_regex(texts, r"(Z|[+-]\d\d(:?\d\d)?)$", "")
            local = bare.cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
            return local, local - stamps
    return None


def _choose(
    table: np.ndarray, first: Callable[[np.ndarray], tuple[str, str]], reading: Reading
) -> np.ndarray:
    """The one order of day, month and year that fits every row."""
    given, fits = reading.options.dayfirst, table != NONE
    dayfirst = bool(fits[1].sum() > fits[0].sum()) if given is None else given
    dates, is_read = table[int(dayfirst)], fits[int(dayfirst)]
    if not is_read.all():
        where, text = first(~is_read)
        cause = f"cannot read {text!r} as a date" if text else "the date is missing"
        if any(readings(text)[0][:2]) and not reading.options.date_format:
            cause += f" in the order of the {'other rows' if given is None else 'option dayfirst'}"
        advice = "Mend or remove that row" if is_read.any() else "Give their format as date_format"
        if not (fits[2].all() and given is None):
            raise InputError(f"{where}: {cause}. {advice}.")
    elif given is not None or (table == dates).all():
        return dates

    # Taking the day for the year makes the time from row to row far longer.
    lengths = np.abs(np.diff(table[[2, int(dayfirst)]].astype(float))).sum(axis=1)
    if fits[2].all() and (not is_read.all() or lengths[0] < 5 * lengths[1] + DAY):
        where, text = first(table[2] != dates)
        parts = iter(["%y", "%m", "%d", "%H", "%M", "%S", "%f"])
        pattern = re.sub(r"\d+", lambda number: next(parts, number[0]), text)
        cause = f"{where}: cannot read {text!r}, since it is ambiguous which part is the year"
        case = "If it is the last, set dayfirst. If the first"
        raise reading.refusal(cause, case, date_format=pattern)
    if not fits[:2].all():
        # Excel in another locale swaps day and month where it can, and leaves the rest as text.
        is_converted, is_left = (table == dates).all(axis=0), ~fits[:2].all(axis=0)
        days = pd.DatetimeIndex(dates[is_converted].view("M8[us]")).day
        if len(days) > 1 and days.max() <= 12 and (is_converted | is_left).all():
            where, text = first(is_converted)
            cause = f"{where}: a spreadsheet may have swapped the day and the month of {text!r}"
            case = "Import the dates again. If they are right"
            raise reading.refusal(cause, case, dayfirst=dayfirst)
        return table[int(reading.show("dayfirst", dayfirst))]
    if (table[0] == table[1]).all():
        return dates
    where, text = first(table[0] != table[1])
    cause = (
        f"{where}: the date {text!r} is ambiguous, and no row shows if the day or month is first"
    )
    doubt = reading.advice(cause, "If the month, set dayfirst to false. If the day", dayfirst=True)
    return table[int(reading.settle("dayfirst", doubt))]
