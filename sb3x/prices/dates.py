"""Reads a column of dates without guessing."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Place
from sb3x.prices.spellings import DAY, NONE, Readings, by_format, readings

_MEMORY = 100_000

_Quote = Callable[[int], tuple[str, str]]
"""Gives a distinct date's first place, and its text."""


@dataclass(frozen=True)
class Dates:
    """A column's distinct dates. A long table repeats each many times."""

    local: np.ndarray
    """Microseconds since 1970, on the clock that they were written in."""
    offsets: np.ndarray
    """From UTC, or NONE."""
    of_row: np.ndarray


def read_dates(cells: pa.Array, place: Place, reading: Reading) -> Dates:
    if cells.null_count:
        raise InputError(f"{place(pc.index(cells.is_null(), True).as_py())}: the date is missing.")
    if pa.types.is_floating(cells.type):
        with contextlib.suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    encoded = cells.dictionary_encode()
    distinct, of_row = encoded.dictionary, encoded.indices.to_numpy()
    if pa.types.is_timestamp(distinct.type):
        return Dates(*_from_stamps(pd.DatetimeIndex(distinct.to_pandas())), of_row)
    texts = distinct.cast(pa.string())

    def quote(position: int) -> tuple[str, str]:
        return place(int(np.argmax(of_row == position))), texts[position].as_py()

    table = _all_readings(texts, reading)
    return Dates(_choose(table[:3], quote, reading), table[3], of_row)


def _from_stamps(stamps: pd.DatetimeIndex) -> tuple[np.ndarray, np.ndarray]:
    stamps = stamps.as_unit("us")
    local = stamps.tz_localize(None).to_numpy().view(np.int64)
    if stamps.tz is None:
        return local, np.full(len(local), NONE)
    return local, local - stamps.tz_convert(None).to_numpy().view(np.int64)


def _all_readings(texts: pa.Array, reading: Reading) -> np.ndarray:
    """`[reading, date]`, in the order of `Readings`."""
    date_format, known = reading.options.date_format, reading.known_dates
    if not date_format and (table := _iso_readings(texts)) is not None:
        return table
    if len(known) > _MEMORY:
        known.clear()
    strings = texts.to_pylist()
    for text in set(strings).difference(known):
        found = by_format(text, date_format) if date_format else readings(text)
        known[text] = np.array(found, np.int64).tobytes()
    packed = b"".join(map(known.__getitem__, strings))
    return np.frombuffer(packed, np.int64).reshape(-1, len(Readings._fields)).T


def _iso_readings(texts: pa.Array) -> np.ndarray | None:
    """The quick way, for a million intraday stamps."""

    def cast(cells: pa.Array, zone: str | None) -> np.ndarray:
        cells[:1].cast(pa.timestamp("us", zone))  # A cast that fails is slow, so one goes first.
        return cells.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy()

    with contextlib.suppress(pa.ArrowInvalid):
        local = cast(texts, None)
        return np.array([local, local, local, np.full(len(local), NONE)])
    with contextlib.suppress(pa.ArrowInvalid):
        utc = cast(texts, "UTC")
        local = cast(pc.replace_substring_regex(texts, r"(Z|[+-]\d\d(:?\d\d)?)$", ""), None)
        return np.array([local, local, local, local - utc])
    return None


def _choose(table: np.ndarray, quote: _Quote, reading: Reading) -> np.ndarray:
    """The one order of day, month and year that fits every row."""
    month_first, day_first, year_first = table
    given = reading.options.dayfirst
    orders = {False: month_first, True: day_first}
    if given is not None:
        orders = {given: orders[given]}
    fitting = [order for order, dates in orders.items() if (dates != NONE).all()]
    if not fitting:
        raise _unreadable(table, list(orders.values()), quote, reading)
    dates = orders[fitting[0]]
    if given is not None or (table == dates).all():
        return dates

    if (year_first != NONE).all() and _length(year_first) < 5 * _length(dates) + DAY:
        where, text = quote(int(np.argmax(year_first != dates)))
        raise InputError(
            f"{where}: cannot read {text!r} as a date, since it is ambiguous which part is the "
            f"year. To say, {reading.hint(date_format='%y/%m/%d')} with the dates' format."
        )
    if len(fitting) == 1:
        _check_not_half_converted(table, quote, reading)
        return orders[reading.show("dayfirst", fitting[0])]
    if (month_first == day_first).all():
        return dates
    where, text = quote(int(np.argmax(month_first != day_first)))
    doubt = (
        f"{where}: the date {text!r} is ambiguous, and no other row shows whether the day or the "
        f"month comes first. If the day does, {reading.hint(dayfirst=True)}; if not, "
        "dayfirst=False."
    )
    return orders[reading.settle("dayfirst", doubt)]


def _length(dates: np.ndarray) -> float:
    """The time from row to row, summed. Taking the day for the year makes it far longer."""
    return float(np.abs(np.diff(dates.astype(float))).sum())


def _unreadable(
    table: np.ndarray, candidates: list[np.ndarray], quote: _Quote, reading: Reading
) -> InputError:
    closest = min(candidates, key=lambda dates: (dates == NONE).sum())
    position = int(np.argmax(closest == NONE))
    where, text = quote(position)
    if not text:
        return InputError(f"{where}: the date is missing.")
    cause = ""
    if (table[:2, position] != NONE).any():
        source = "the other rows" if len(candidates) > 1 else "the option dayfirst"
        cause = f", with the day and the month in the order of {source}"
    return InputError(
        f"{where}: cannot read {text!r} as a date{cause}. Mend it, or "
        f"{reading.hint(date_format='%Y-%m-%d')} with the dates' format."
    )


def _check_not_half_converted(table: np.ndarray, quote: _Quote, reading: Reading) -> None:
    """Excel in another locale swaps day and month where it can, and leaves the rest as text."""
    is_converted = (table == table[0]).all(axis=0)
    is_left = (table[:2] == NONE).any(axis=0)
    if is_converted.sum() < 2 or not (is_converted | is_left).all():
        return
    if pd.DatetimeIndex(table[0, is_converted].view("M8[us]")).day.max() <= 12:
        where, text = quote(int(np.argmax(is_converted)))
        hint = reading.hint(dayfirst=bool((table[1] != NONE).all()))
        raise InputError(
            f"{where}: {text!r} may have its day and month swapped. Only days up to 12 are written "
            "this way, which happens when a spreadsheet imports dates in the wrong order. Import "
            f"them again, or if they are right, {hint}."
        )
