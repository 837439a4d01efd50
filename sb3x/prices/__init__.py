"""Reads and checks tables of prices and of features. docs/prices.md states the rules."""

import importlib.util
from pathlib import Path
from typing import Any

import pandas as pd

from sb3x.errors import InputError, notify
from sb3x.prices.load import Source, read_table
from sb3x.prices.options import Options, Reading

__all__ = ["check_prices", "default_prices", "load_features", "load_prices"]


def load_prices(path: Source, **options: Any) -> pd.DataFrame:
    """Closes as floats, ascending naive dates by assets, with NaN where there is no price.

    :param path: a CSV, TSV, Excel or Parquet file, which may be compressed; a folder with a file
        for each ticker; or a DataFrame. The layout may be wide, long or yfinance's.
    :param options: needed only where a message asks for one: `sep`, `encoding`, `sheet_name`,
        `decimal`, `dayfirst`, `date_format`, `timezone`, `na_values`, `date_column`,
        `ticker_column`, `price_column` and `columns`.
    """
    return _load(path, Reading(Options.check(options), "price"))


def load_features(source: Source, **options: Any) -> pd.DataFrame:
    """Like `load_prices`, but every column is read, and values may have any sign.

    A long table, or a header of features above assets, gives columns named `ASSET:feature`.
    """
    return _load(source, Reading(Options.check(options), "feature"))


def check_prices(prices: pd.DataFrame) -> pd.DataFrame:
    """A checked copy of a user's DataFrame, with the dates in its index or in a column."""
    return load_prices(prices)


def default_prices() -> pd.DataFrame:
    """The 20 stocks that skfolio ships, for testing and examples only."""
    # Found without importing skfolio, which takes seconds.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise InputError("The default prices come from skfolio. Install it, or pass prices=.")
    path = Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"
    return load_prices(pd.read_csv(path, index_col=0, parse_dates=True))


def _load(source: Source, reading: Reading) -> pd.DataFrame:
    table = read_table(source, reading)
    for notice in dict.fromkeys(reading.notices):
        notify(notice)
    return table
