"""Lays the records of one or more sheets out as dates by names."""

from collections import defaultdict

import numpy as np
import pandas as pd

from sb3x.errors import InputError
from sb3x.prices import limits
from sb3x.prices.dates import DAY, NONE
from sb3x.prices.names import asset_key
from sb3x.prices.options import Reading
from sb3x.prices.records import Records
from sb3x.prices.sheet import named


def assemble(parts: list[Records], source: str, reading: Reading) -> pd.DataFrame:
    is_gathered = len(parts) > 1 or parts[0].is_long
    names = list(dict.fromkeys(name for part in parts for name in part.names))
    if is_gathered:
        names.sort()  # So that the order of the rows does not matter.
    chosen = [names[named(names, name, source, "column")] for name in reading.options.columns]
    column_of = {name: column for column, name in enumerate(dict.fromkeys(chosen or names))}
    stamps = _on_one_clock(parts, source, reading)
    dates, width = np.sort(pd.unique(np.concatenate(stamps))), len(column_of)
    size = f"{len(dates):,} dates by {width:,} assets"
    limits.check(source, size, len(dates) * width, limits.MAX_TABLE_CELLS)
    index = pd.DatetimeIndex(dates.view("M8[us]"), name="Date")

    # A spare last column takes the names that were not chosen.
    table, cells = np.full((len(dates), width + 1), np.nan), []
    for part, part_stamps in zip(parts, stamps, strict=True):
        rows = np.searchsorted(dates, part_stamps)[part.dates.of_row, None]
        columns = np.array([column_of.get(name, width) for name in part.names])[part.name_of_value]
        rows, columns = np.broadcast_arrays(rows, columns)
        cells.append((part, rows, columns))
        table[rows, columns] = part.values
    # A value that is no longer in its cell was overwritten by another.
    for part, rows, columns in cells:
        if (is_lost := _differs(table[rows, columns], part.values) & (columns < width)).any():
            row, column = rows[is_lost][0], columns[is_lost][0]
            rivals = [
                (p, *at) for p, r, c in cells for at in np.argwhere((r == row) & (c == column))
            ]
            raise _clash(rivals, index[row], list(column_of)[column], reading)
    if any(part.factors for part in parts):
        factors = np.full_like(table, np.nan)
        for part, rows, columns in cells:
            for at, factor in part.factors.items():
                factors[rows[:, at], columns[:, at]] = factor
        known = pd.DataFrame(factors).ffill().bfill().fillna(1).to_numpy()
        table *= known / known[-1]  # The last price stays the one that is traded at.
    frame = pd.DataFrame(table[:, :-1], index, list(column_of))
    if is_gathered and reading.subject == "price":
        frame = _one_row_a_day(_one_spelling(frame, source, reading), source, reading)
    return frame


def _differs(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return (left != right) & ~(np.isnan(left) & np.isnan(right))


def _clash(rivals: list[tuple], date: pd.Timestamp, name: str, reading: Reading) -> InputError:
    """`rivals` are the parts, rows and columns that claim one cell."""
    found = [(part, row, part.values[row, column]) for part, row, column in rivals]
    first, first_row, first_value = found[0]
    part, row, value = next(rival for rival in found if _differs(rival[2], first_value))
    cause = (
        f"{part.place(row)}: duplicate date {str(date).removesuffix(' 00:00:00')} for {name}, with "
        f"{value} here but {first_value} in {first.place(first_row)}. Keep one of the rows"
    )
    for label, cells in part.traits.items() if part is first else ():
        if cells[row] != cells[first_row]:
            where = {**(reading.options.where or {}), label: cells.to_pandas().mode()[0]}
            return reading.refusal(cause, f"They differ in {label}. To keep one kind", where=where)
    if part is not first and len(part.names) == 1 and not part.is_long:
        return reading.refusal(cause, "If each file is named for its asset", price_column=name)
    return InputError(f"{cause}.")


def _on_one_clock(parts: list[Records], source: str, reading: Reading) -> list[np.ndarray]:
    """Each part's distinct dates. They keep their local time, unless that puts them in disorder."""
    local = np.concatenate([part.dates.local for part in parts])
    offsets = np.concatenate([part.dates.offsets for part in parts])
    has_offset, zone = offsets != NONE, reading.options.timezone
    utc = (local - offsets)[has_offset]
    # As in the hour that daylight saving repeats, or among exchanges. Midnight means a day.
    if zone is None and (local[has_offset] % DAY).any():
        order = np.argsort(utc, kind="stable")
        if (np.sign(np.diff(local[has_offset][order])) != np.sign(np.diff(utc[order]))).any():
            zone, cause = "UTC", f"{source}: the local times overlap, so they are given in UTC"
            reading.notices.append(reading.advice(cause, "For another", timezone="Asia/Tokyo"))
    if zone is not None:
        if not has_offset.any():
            raise InputError(f"{source}: the option timezone needs times with an offset from UTC.")
        try:
            moved = pd.DatetimeIndex(utc.view("M8[us]"), tz="UTC").tz_convert(zone)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"Unknown timezone {zone!r}. One is 'America/New_York'.") from error
        local[has_offset] = moved.tz_localize(None).to_numpy().view(np.int64)
    return np.split(local, np.cumsum([len(part.dates.local) for part in parts[:-1]], dtype=int))


def _one_spelling(frame: pd.DataFrame, source: str, reading: Reading) -> pd.DataFrame:
    """`aapl` and `AAPL` are one asset, unless they have different prices on some date."""
    spellings = defaultdict(list)
    for name in frame.columns:
        spellings[asset_key(name)].append(name)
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
    reading.notices.append(f"{source}: each asset has one price a day, so the times are dropped.")
    return frame.groupby(days).first()
