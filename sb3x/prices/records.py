"""Reads a sheet's dates and numbers, by its layout, and checks each."""

from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sb3x.errors import InputError
from sb3x.prices import names, returns
from sb3x.prices.dates import Dates, read_dates
from sb3x.prices.layouts import Layout, time_column
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Place, Sheet, distinct
from sb3x.prices.values import MOST_NA_VALUES, CellPlace, is_remark, read_values


@dataclass(frozen=True)
class Records:
    dates: Dates
    values: np.ndarray
    """`[row, column]`, as in the sheet."""
    factors: dict[int, np.ndarray]
    """By column of `values`, what adjusts it for splits and dividends."""
    names: list[str]
    name_of_value: np.ndarray
    """Positions in `names`. It broadcasts to the shape of `values`."""
    place: Place
    is_long: bool
    traits: dict[str, pa.ChunkedArray]
    """The columns of words, which may tell two rows of one date apart."""


def read_records(sheet: Sheet, layout: Layout, reading: Reading) -> Records:
    body, labels, is_price = sheet.body, list(layout.columns.values()), reading.subject == "price"
    name_of_value = np.arange(len(labels))[None]
    if (column := layout.ticker_column) is not None:
        found, of_row = distinct(body.text(column))
        tickers = [normalize("NFC", names.unwrap(text)) for text in found.to_pylist()]
        if "" in tickers:
            where = body.place(int(np.argmax(of_row == tickers.index(""))))
            raise InputError(f"{where}: the {sheet.names[column]} is missing.")
        name_of_value = name_of_value * len(tickers) + of_row[:, None]
        labels = [t if is_price else f"{t}:{label}" for label in labels for t in tickers]
    stamps = body.column(sheet.date_column)
    if (times := time_column(sheet)) is not None:
        days = pc.replace_substring_regex(body.text(sheet.date_column), r" 00:00:00[.0]*$", "")
        stamps = pc.binary_join_element_wise(days, body.text(times), " ")
    dates = read_dates(stamps, body.place, reading)

    def place(row: int, column: int) -> tuple[str, str]:
        return body.place(row), labels[name_of_value[row % len(name_of_value), column]]

    cells = list(map(body.column, layout.columns))
    fields = {c: name for own in layout.fields.values() for c, name in own.items()}
    beside = (body.column(c) for c, name in fields.items() if names.fold(name) in names.FIELDS)
    values = read_values(cells, place, reading, beside)
    is_adjustable = is_price and layout.fields and reading.options.values == "prices"
    factors = _adjust(values, sheet, layout, place, reading) if is_adjustable else {}
    wanted = {name.casefold() for name in reading.options.columns}
    is_wanted = np.array([not wanted or label.casefold() in wanted for label in labels])
    _check_range(np.where(is_wanted[name_of_value], values, np.nan), cells, place, reading)
    unread = set(range(len(sheet.names))) - {sheet.date_column, column, *layout.columns}
    traits = {sheet.names[c]: body.text(c) for c in unread if is_remark(body.column(c), reading)}
    is_long = column is not None
    return Records(dates, values, factors, labels, name_of_value, body.place, is_long, traits)


def _adjust(
    values: np.ndarray, sheet: Sheet, layout: Layout, place: CellPlace, reading: Reading
) -> dict[int, np.ndarray]:
    """Mends CRSP's and Compustat's raw prices in place. Gives the factors of others."""
    factors = {}
    for position, (column, name) in enumerate(layout.columns.items()):
        fields, prices = layout.fields[name], values[:, position]
        label = names.fold(fields[column])
        if label == "prc" and names.find(sheet.names, ["permno"]) and (prices <= 0).any():
            where = sheet.body.place(int(np.argmax(prices <= 0)))
            meaning = "a negative PRC is the midpoint of bid and ask, and 0 is no price"
            reading.notices.append(f"{where}: as CRSP defines it, {meaning}.")
            prices[:] = np.where(prices == 0, np.nan, np.abs(prices))
        kinds = names.DIVISORS if label in names.RAW_PRICES else names.FACTORS
        for at in names.find(list(fields.values()), kinds)[: label not in names.ADJUSTED_CLOSES]:
            cells = [sheet.body.column(list(fields)[at])]
            factor = read_values(cells, place, reading, [sheet.body.column(column)])[:, 0]
            factor[factor <= 0] = np.nan
            if label in names.RAW_PRICES:
                prices /= factor
            else:
                factors[position] = factor
    return factors


def _check_range(
    values: np.ndarray, cells: list[pa.Array], place: CellPlace, reading: Reading
) -> None:
    kind = reading.options.values
    least = returns.TOTAL_LOSS[kind] if reading.subject == "price" else -np.inf
    if not (is_wrong := np.isinf(values) | (values <= least)).any():
        return
    row, column = np.argwhere(is_wrong)[0].tolist()
    where, name = place(row, column)
    noun = "value" if reading.subject == "feature" else "price" if kind == "prices" else "return"
    cause = f"{where}: the {noun} of {name} is {cells[column][row]}, but must be finite"
    cause += ", not zero or negative" if least == 0 else f" and above {least:g}" * (least > -np.inf)
    wrong = np.unique(values[is_wrong]).tolist()
    if reading.subject == "price" and (likely := returns.likely_kind(values)) not in (None, kind):
        case = f"If the numbers are {str(likely).replace('_', ' ')}, as they seem"
        raise reading.refusal(cause, case, values=likely)
    if len(wrong) > MOST_NA_VALUES:
        raise InputError(f"{cause}. Empty this cell, and the {is_wrong.sum() - 1:,} like it.")
    missing = [*reading.options.na_values, *(f"{value:.15g}" for value in wrong)]
    raise reading.refusal(cause, "If there is none", na_values=missing)
