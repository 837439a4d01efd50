"""Reads a header that gives each column both a field and an asset, as yfinance's does."""

import itertools
import re
from collections.abc import Sequence

from sb3x.prices import names
from sb3x.prices.options import Reading
from sb3x.prices.sheet import Sheet

Pairs = dict[int, tuple[str, str]]
"""By column, its field and its asset."""


def is_price(label: str, reading: Reading) -> bool:
    return names.fold(label) in (*names.PRICES, names.fold(reading.options.price_column or "close"))


def two_levels(sheet: Sheet, columns: list[int], reading: Reading) -> Pairs:
    """From a header with a row for each. Nothing, if it has one level."""

    def likeness(labels: Sequence[str]) -> tuple[bool, float]:
        share = sum(names.fold(label) in names.FIELDS for label in labels) / len(labels)
        return any(is_price(label, reading) for label in labels), share

    for upper, lower in reversed(list(itertools.combinations(sheet.header[-3:], 2))):
        own, assets = [upper[c] for c in columns], [lower[c] for c in columns]
        # A merged cell has its text in its first column.
        fields = list(itertools.accumulate(own, lambda left, cell: cell or left, initial=""))[1:]
        if not all(fields) or 2 * assets.count("") >= len(assets):
            continue
        is_level = all(own) or len(set(assets)) < len(assets)
        if reading.subject == "price":
            label = names.fold(lower[sheet.date_column])
            if likeness(fields) <= likeness(assets):
                fields, assets, label = assets, fields, names.fold(upper[sheet.date_column])
            prices = [names.fold(cell) for cell in fields if is_price(cell, reading)]
            # Without a field that repeats, the other row may be just a title.
            is_of_assets = label in names.TICKERS or (all(own) and label in ("", "date"))
            is_of_fields = likeness(fields)[1] >= 0.5 and not names.find(fields, names.TICKERS)
            is_level = sheet.is_multi_level or (is_of_assets and is_of_fields)
            is_level = bool(prices) and (is_level or len(set(prices)) < len(prices))
            is_level &= likeness(assets) != (True, 1)  # Bloomberg names each field twice.
        if is_level:
            return dict(zip(columns, zip(fields, assets, strict=True), strict=True))
    if sheet.is_multi_level:
        cause = f"{sheet.header_place}: no level of the columns' MultiIndex has a close"
        raise reading.refusal(cause, "To name the field", price_column=sheet.names[columns[0]])
    return {}


def joined_levels(sheet: Sheet, columns: list[int], reading: Reading) -> Pairs:
    """From names such as `AAPL_Close`, `Close AAPL` and `('Close', 'AAPL')`."""
    pairs = {}
    for column in columns if reading.subject == "price" else ():
        label = re.sub(r"\('(.+)', '(.+)'\)", r"\1|\2", sheet.names[column])
        cuts = [(label[: m.start()], label[m.end() :]) for m in re.finditer(r"[|_. ]", label)]
        fits = [p for cut in cuts for p in (cut, cut[::-1]) if names.fold(p[0]) in names.FIELDS]
        if not fits or names.fold(label) in names.FIELDS:
            return {}
        pairs[column] = max(fits, key=lambda pair: len(pair[0]))
    has_price = any(is_price(label, reading) for label, _ in pairs.values())
    # With a column for each asset, the table is a plain wide one.
    return pairs if has_price and len({asset for _, asset in pairs.values()}) < len(pairs) else {}
