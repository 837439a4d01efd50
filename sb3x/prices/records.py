"""Reads a sheet's dates and numbers, by its layout, and checks each."""

from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices import limits, names
from sb3x.prices.dates import Dates, read_dates
from sb3x.prices.layouts import Layout, time_column
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Place, Sheet
from sb3x.prices.values import CellPlace, read_values


@dataclass(frozen=True)
class Records:
    dates: Dates
    values: np.ndarray
    """`[row, column]`, as in the sheet."""
    names: list[str]
    name_of_value: np.ndarray
    """Positions in `names`. It broadcasts to the shape of `values`."""
    place: Place
    is_long: bool


def read_records(sheet: Sheet, layout: Layout, reading: Reading) -> Records:
    body = sheet.body
    labels = list(layout.columns.values())
    name_of_value = np.arange(len(labels))[None]
    if layout.ticker_column is not None:
        tickers, ticker_of_row = _read_tickers(sheet, layout.ticker_column)
        name_of_value = name_of_value * len(tickers) + ticker_of_row[:, None]
        is_price = reading.subject == "price"
        labels = [t if is_price else f"{t}:{label}" for label in labels for t in tickers]
    dates = read_dates(_date_cells(sheet), body.place, reading)
    if not reading.options.columns:
        limits.check_table_cells(body.source, len(dates.local), len(labels))

    def place(row: int, column: int) -> tuple[str, str]:
        position = np.broadcast_to(name_of_value, (len(body), len(layout.columns)))[row, column]
        return body.place(row), labels[position]

    cells = [body.column(column) for column in layout.columns]
    values = read_values(cells, place, reading, map(body.column, layout.other_fields))
    if reading.subject == "price" and len(cells) == 1:
        values = _adjust_research_prices(values, sheet, layout, place, reading)
    is_wanted = np.array([reading.wants(label) for label in labels])
    _check_range(np.where(is_wanted[name_of_value], values, np.nan), cells, place, reading)
    is_long = layout.ticker_column is not None
    return Records(dates, values, labels, name_of_value, body.place, is_long)


def _date_cells(sheet: Sheet) -> pa.Array:
    dates = sheet.body.column(sheet.date_column)
    if (column := time_column(sheet)) is None:
        return dates
    # A day that is stored as a timestamp ends in midnight.
    days = pc.replace_substring_regex(dates.cast(pa.string()), r" 00:00:00[.0]*$", "")
    return pc.binary_join_element_wise(days, sheet.body.column(column).cast(pa.string()), " ")


def _read_tickers(sheet: Sheet, column: int) -> tuple[list[str], np.ndarray]:
    encoded = sheet.body.column(column).cast(pa.string()).fill_null("").dictionary_encode()
    tickers = [normalize("NFC", names.unwrap(text)) for text in encoded.dictionary.to_pylist()]
    of_row = encoded.indices.to_numpy()
    if "" in tickers:
        row = int(np.argmax(of_row == tickers.index("")))
        raise InputError(f"{sheet.body.place(row)}: the {sheet.names[column]} is missing.")
    return tickers, of_row


def _adjust_research_prices(
    values: np.ndarray, sheet: Sheet, layout: Layout, place: CellPlace, reading: Reading
) -> np.ndarray:
    """CRSP and Compustat give raw prices, with a factor for splits beside them."""
    (column,) = layout.columns
    label = names.fold(sheet.names[column])
    if label not in names.RAW_PRICES:
        return values
    if label == "prc" and names.find(sheet.names, ("permno",)) and (values <= 0).any():
        reading.notices.append(
            f"{sheet.body.place(int(np.argmax(values <= 0)))}: as CRSP defines it, a negative PRC "
            "is read as the midpoint of bid and ask, and 0 as no price."
        )
        values = np.where(values == 0, np.nan, np.abs(values))
    for factor in names.find(sheet.names, names.SPLIT_FACTORS)[:1]:
        factors = read_values([sheet.body.column(factor)], place, reading)
        values = values / np.where(factors > 0, factors, np.nan)
    return values


def _check_range(
    values: np.ndarray, cells: list[pa.Array], place: CellPlace, reading: Reading
) -> None:
    is_price = reading.subject == "price"
    is_wrong = np.isinf(values) | ((values <= 0) & is_price)
    if is_wrong.any():
        row, column = np.argwhere(is_wrong)[0].tolist()
        where, name = place(row, column)
        text = str(cells[column][row].as_py())
        rule = "above 0 and finite, not zero or negative" if is_price else "finite"
        raise InputError(
            f"{where}: the {'price' if is_price else 'value'} of {name} is {text}, but must be "
            f"{rule}. If there is none, leave the cell empty, or {reading.hint(na_values=[text])}."
        )
