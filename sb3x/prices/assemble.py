"""Lays the records of one or more sheets out as dates by names."""

import unicodedata
from collections import defaultdict

import numpy as np
import pandas as pd

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.options import Reading
from sb3x.prices.records import Records
from sb3x.prices.sheet import named
from sb3x.prices.spellings import DAY, NONE


def assemble(parts: list[Records], source: str, reading: Reading) -> pd.DataFrame:
    is_gathered = len(parts) > 1 or parts[0].is_long
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    if is_gathered:
        names.sort()  # So that the order of the rows does not matter.
    if reading.options.columns:
        chosen = [named(names, name, source, "column") for name in reading.options.columns]
        names = [names[position] for position in dict.fromkeys(chosen)]
    column_of = {name: column for column, name in enumerate(names)}
    stamps = _on_one_clock(parts, source, reading)
    dates = np.sort(pd.unique(np.concatenate(stamps)))
    limits.check_table_cells(source, len(dates), len(names))

    # A spare last column takes the names that were not chosen.
    table = np.full((len(dates), len(names) + 1), np.nan)
    cells = [
        (
            np.searchsorted(dates, part_stamps)[part.dates.of_row, None],
            np.array([column_of.get(name, len(names)) for name in part.names])[part.name_of_value],
        )
        for part, part_stamps in zip(parts, stamps, strict=True)
    ]
    for part, cell in zip(parts, cells, strict=True):
        table[cell] = part.values
    # A value that is no longer in its cell was overwritten by another.
    for part, cell in zip(parts, cells, strict=True):
        is_lost = _differs(table[cell], part.values) & (cell[1] < len(names))
        if is_lost.any():
            at = tuple(np.argwhere(is_lost)[0])
            row, column = (np.broadcast_to(axis, is_lost.shape)[at] for axis in cell)
            date = str(pd.Timestamp(dates[row], unit="us")).removesuffix(" 00:00:00")
            raise _clash(parts, cells, (row, column), date, names[column], reading)

    frame = pd.DataFrame(table[:, :-1], pd.DatetimeIndex(dates.view("M8[us]"), name="Date"))
    frame.columns = pd.Index(names)
    if is_gathered and reading.subject == "price":
        frame = _one_row_a_day(_one_spelling(frame, source, reading), source, reading)
    return frame


def _differs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left != right) & ~(np.isnan(left) & np.isnan(right))


def _clash(
    parts: list[Records],
    cells: list[tuple[np.ndarray, np.ndarray]],
    cell: tuple[np.ndarray, np.ndarray],
    date: str,
    name: str,
    reading: Reading,
) -> InputError:
    rivals = [
        (part, part.place(row), part.values[row, column])
        for part, (rows, columns) in zip(parts, cells, strict=True)
        for row, column in np.argwhere((rows == cell[0]) & (columns == cell[1]))
    ]
    _, first_place, first = rivals[0]
    _, place, value = next(rival for rival in rivals if _differs(rival[2], first))
    advice = "Keep one of the rows."
    if len({id(part) for part, *_ in rivals}) > 1:
        advice += (
            " If each file is of another asset, and named for it, "
            f"{reading.hint(price_column=name)}."
        )
    elif len(rivals) > 2 and not parts[0].is_long:
        advice += f" If they are of different assets, {reading.hint(ticker_column='Ticker')}."
    return InputError(
        f"{place}: duplicate date {date} for {name}, with {value} here but {first} in "
        f"{first_place}. {advice}"
    )


def _on_one_clock(parts: list[Records], source: str, reading: Reading) -> list[np.ndarray]:
    """Each part's distinct dates. They keep their local time, unless that puts them in disorder."""
    local = np.concatenate([part.dates.local for part in parts])
    offsets = np.concatenate([part.dates.offsets for part in parts])
    has_offset = offsets != NONE
    utc = (local - offsets)[has_offset]
    zone = reading.options.timezone
    if zone is None and _is_in_disorder(local[has_offset], utc):
        zone = "UTC"
        reading.notices.append(
            f"{source}: the local times overlap, so they are given in UTC. For another zone, "
            f"{reading.hint(timezone='America/New_York')}."
        )
    if zone is not None:
        if not has_offset.any():
            raise InputError(f"{source}: the option timezone needs times with an offset from UTC.")
        try:
            moved = pd.DatetimeIndex(utc.view("M8[us]"), tz="UTC").tz_convert(zone)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"Unknown timezone {zone!r}. One is 'America/New_York'.") from error
        local[has_offset] = moved.tz_localize(None).to_numpy().view(np.int64)
    return np.split(local, np.cumsum([len(part.dates.local) for part in parts[:-1]], dtype=int))


def _is_in_disorder(local: np.ndarray, utc: np.ndarray) -> bool:
    """As in the hour that daylight saving repeats, or among exchanges. Midnight means a day."""
    if not (local % DAY).any() or len(pd.unique(local - utc)) == 1:
        return False
    order = np.argsort(utc, kind="stable")
    return bool((np.sign(np.diff(local[order])) != np.sign(np.diff(utc[order]))).any())


def _one_spelling(frame: pd.DataFrame, source: str, reading: Reading) -> pd.DataFrame:
    """`aapl` and `AAPL` are one asset, unless they have different prices on some date."""
    spellings = defaultdict(list)
    for name in frame.columns:
        spellings[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    for twins in (frame[group] for group in spellings.values() if len(group) > 1):
        if not (twins.max(axis=1) > twins.min(axis=1)).any():
            name = str(twins.count().idxmax())
            reading.notices.append(f"{source}: {list(twins)} are read as one asset, {name}.")
            frame[name] = twins.max(axis=1)
            frame = frame.drop(columns=twins.columns.drop(name))
    return frame


def _one_row_a_day(frame: pd.DataFrame, source: str, reading: Reading) -> pd.DataFrame:
    """Daily closes that are stamped with each exchange's hour would never share a row."""
    days = pd.DatetimeIndex(frame.index).normalize()
    if days.is_unique or frame.notna().groupby(days).sum().to_numpy().max() > 1:
        return frame
    reading.notices.append(
        f"{source}: each asset has one price a day, but at different times. The times are dropped."
    )
    return frame.groupby(days).first()
