"""Reads a header that gives each column both a field and an asset, as yfinance's does."""

import itertools
import re
from collections.abc import Sequence

from sb3x.errors import InputError
from sb3x.prices import names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Sheet

_JOINED = re.compile(r"\('(.+)', '(.+)'\)")


def fields_and_assets(
    sheet: Sheet, columns: list[int], reading: Reading
) -> dict[int, tuple[str, str]]:
    """By column. Nothing, if the header has one level."""
    return _two_levels(sheet, columns, reading) or _joined_levels(sheet, columns, reading)


def is_price(label: str, reading: Reading) -> bool:
    given = reading.options.price_column
    return names.fold(label) in names.PRICES or names.fold(label) == names.fold(given or "close")


def _field_share(labels: Sequence[str]) -> float:
    return sum(names.fold(label) in names.FIELDS for label in labels) / len(labels)


def _likeness_to_fields(labels: Sequence[str], reading: Reading) -> tuple[bool, float]:
    return any(is_price(label, reading) for label in labels), _field_share(labels)


def _unmerged(cells: list[str]) -> list[str]:
    """A merged cell has its text in its first column."""
    filled = cells[:1]
    for cell in cells[1:]:
        filled.append(cell or filled[-1])
    return filled


def _two_levels(sheet: Sheet, columns: list[int], reading: Reading) -> dict[int, tuple[str, str]]:
    """From a header with a row for each."""
    for upper, lower in reversed(list(itertools.combinations(sheet.header[-3:], 2))):
        below = [lower[column] for column in columns]
        own = [upper[column] for column in columns]
        above = _unmerged(own)
        if not all(above) or 2 * below.count("") >= len(below):
            continue
        is_unmerged = all(own)
        if reading.subject == "feature":
            if is_unmerged or len(set(below)) < len(below):
                return dict(zip(columns, zip(above, below, strict=True), strict=True))
            continue
        fields, assets, label = below, above, upper[sheet.date_column]
        if _likeness_to_fields(above, reading) > _likeness_to_fields(below, reading):
            fields, assets, label = above, below, lower[sheet.date_column]
        if _likeness_to_fields(assets, reading) == (True, 1):
            continue  # Bloomberg names each field twice.
        prices = [names.fold(cell) for cell in fields if is_price(cell, reading)]
        # Without a field that repeats, the other row may be just a title.
        is_of_assets = names.fold(label) in (*names.TICKERS, *["", "date"] * is_unmerged)
        is_of_fields = _field_share(fields) >= 0.5 and not names.find(fields, names.TICKERS)
        is_level = sheet.is_multi_level or (is_of_assets and is_of_fields)
        if prices and (is_level or len(set(prices)) < len(prices)):
            return dict(zip(columns, zip(fields, assets, strict=True), strict=True))
    if sheet.is_multi_level:
        raise InputError(
            f"{sheet.header_place}: no level of the columns' MultiIndex has a close. To name the "
            f"field, {reading.hint(price_column=sheet.names[columns[0]])}."
        )
    return {}


def _joined_levels(
    sheet: Sheet, columns: list[int], reading: Reading
) -> dict[int, tuple[str, str]]:
    """From names such as `AAPL_Close`, `Close AAPL` and `('Close', 'AAPL')`."""
    pairs = {}
    for column in columns if reading.subject == "price" else ():
        label = _JOINED.sub(r"\1|\2", sheet.names[column])
        cuts = [(label[: m.start()], label[m.end() :]) for m in re.finditer(r"[|_. ]", label)]
        options = [
            pair for cut in cuts for pair in (cut, cut[::-1]) if names.fold(pair[0]) in names.FIELDS
        ]
        if not options or names.fold(label) in names.FIELDS:
            return {}
        pairs[column] = max(options, key=lambda pair: len(pair[0]))
    assets = {asset for _, asset in pairs.values()}
    has_price = any(is_price(label, reading) for label, _ in pairs.values())
    # With a column for each asset, the table is a plain wide one.
    return pairs if has_price and len(assets) < len(pairs) else {}
