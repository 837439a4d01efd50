"""Reads and checks tables of prices and of features. docs/prices.md states the rules."""

import importlib.util
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from sb3x.errors import InputError
from sb3x.prices.load import Source, read_table
from sb3x.prices.options import Reading, Values, checks_options

__all__ = ["default_prices", "load_features", "load_prices"]


@checks_options
def load_prices(
    path: Source,
    *,
    values: Values = "prices",
    where: Mapping[str, object] | None = None,
    columns: Sequence[str] = (),
    date_column: str | None = None,
    ticker_column: str | None = None,
    price_column: str | None = None,
    dayfirst: bool | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    decimal: Literal[".", ","] | None = None,
    na_values: Sequence[str | float] = (),
    sep: str | None = None,
    encoding: str | None = None,
    sheet_name: str | None = None,
) -> pd.DataFrame:
    """Closes as floats, ascending naive dates by assets, with NaN where there is no price.

    Most files need no option. Where one does, an `InputError` names it.

    :param path: a CSV, Excel or Parquet file, which may be compressed; a folder or a zip of them;
        or a DataFrame. The layout may be wide, long, yfinance's or one asset's.
    :param values: what the numbers are. Returns are compounded into prices that start at 1.
    :param where: the rows to keep, by a column's value or list of values: `{"SERIES": "EQ"}`.
    :param columns: the assets to keep, in this order.
    :param date_column: the name of the column of dates.
    :param ticker_column: the name of the column that says which asset a row is of.
    :param price_column: the name of the field to take, in place of the adjusted close or close.
    :param dayfirst: whether `01/02/2021` is 1 February.
    :param date_format: the dates' `strptime` format.
    :param timezone: the zone to give times in, if they have an offset from UTC.
    :param decimal: the decimal mark.
    :param na_values: more spellings of no price.
    :param sep: the character between a text file's cells.
    :param encoding: a text file's encoding.
    :param sheet_name: the sheet of a workbook to read.
    """
    options = {name: value for name, value in locals().items() if name != "path"}
    return read_table(path, Reading.start("price", options))


def load_features(source: Source, **options: Any) -> pd.DataFrame:
    """Like `load_prices`, with its options, but every column is read, and may have any sign.

    A long table, or a header of features above assets, gives columns named `ASSET:feature`.
    """
    return read_table(source, Reading.start("feature", options))


def default_prices() -> pd.DataFrame:
    """The 20 stocks that skfolio ships, for testing and examples only."""
    # Found without importing skfolio, which takes seconds.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise InputError("The default prices come from skfolio. Install it, or pass prices=.")
    path = Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"
    return load_prices(pd.read_csv(path, index_col=0, parse_dates=True))
