"""Reads and checks a table of prices: ascending naive dates by assets, NaN for no price."""

import csv
import importlib.util
import io
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from sb3x.envs.portfolio.dates import parse_dates
from sb3x.errors import InputError, notify, unreadable

_SEPARATORS = ",;\t|"
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_FIELD_NAMES = {"open", "high", "low", "close", "adj close", "volume"}
_WIDE = "Expected one header row, a column of dates, and a column for each asset."


def default_prices() -> pd.DataFrame:
    """The 20 stocks that skfolio ships, for testing and examples only."""
    # Found without importing skfolio, which takes seconds.
    package = importlib.util.find_spec("skfolio")
    if package is None or package.origin is None:
        raise InputError("The default prices come from skfolio. Install it, or pass prices=.")
    path = Path(package.origin).parent / "datasets" / "data" / "sp500_dataset.csv.gz"
    return check_prices(pd.read_csv(path, index_col=0, parse_dates=True))


def load_prices(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read a wide CSV file of closes: a column of dates, and a column for each asset."""
    path = Path(path).expanduser()
    rows = _read_rows(path)
    if len(rows) < 2:
        raise InputError(f"{path} has no rows of prices. {_WIDE}")
    header_line, *lines = rows
    header = rows[header_line]
    for line in lines:
        if len(rows[line]) != len(header):
            raise InputError(
                f"{path}, line {line}: {len(rows[line])} cells, but the header on line "
                f"{header_line} has {len(header)}. {_WIDE}"
            )
    cells = pd.DataFrame([rows[line] for line in lines], columns=header)
    is_used = (cells != "").any().to_numpy() | (cells.columns != "")
    cells = cells.loc[:, is_used]
    if cells.columns[0][:1].isdigit():
        raise InputError(f"{path}, line {header_line}: the header is missing. {_WIDE}")
    table = _without_remarks(_indexed_by_date(cells), path)
    return _clean(table, str(path), [f"{path}, line {line}" for line in lines])


def check_prices(prices: pd.DataFrame) -> pd.DataFrame:
    """A checked copy of a user's DataFrame, with the dates in its index or in a column."""
    if isinstance(prices.columns, pd.MultiIndex) or isinstance(prices.index, pd.MultiIndex):
        raise InputError(f"prices has a MultiIndex. {_WIDE}")
    if pd.api.types.is_numeric_dtype(prices.index):
        prices = prices if prices.empty else _indexed_by_date(prices)
        if pd.api.types.is_numeric_dtype(prices.index):
            raise InputError("prices has no dates. Put them in the index or in a Date column.")
    return _clean(prices, "prices", [f"prices, row {row}" for row in range(len(prices))])


def _read_rows(path: Path) -> dict[int, list[str]]:
    """The file's rows that are not blank, by line number."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        first_line = text.lstrip().partition("\n")[0]
        separator = max(_SEPARATORS, key=first_line.count)
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except OSError as error:
        raise unreadable(path, error) from error
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{path} is not a CSV file in UTF-8: {error}.") from error
    return {line: row for line, row in rows if any(row)}


def _indexed_by_date(table: pd.DataFrame) -> pd.DataFrame:
    """The dates are in the column named Date, or else in the first."""
    names = [str(column).lower() for column in table.columns]
    position = names.index("date") if "date" in names else 0
    others = np.arange(len(names)) != position
    return table.loc[:, others].set_axis(pd.Index(table.iloc[:, position]))


def _without_remarks(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    is_remark = np.array([_is_remark(column) for _, column in cells.items()], dtype=bool)
    for name in cells.columns[is_remark]:
        notify(f"{path}: the column {name!r} holds no numbers, and is left out.")
    return cells.loc[:, ~is_remark]


def _is_remark(cells: pd.Series) -> bool:
    has_digit = any(character.isdigit() for cell in cells for character in cell)
    return not has_digit and not set(cells.str.lower()) <= _MISSING | {"inf", "-inf"}


def _clean(table: pd.DataFrame, source: str, places: Sequence[str]) -> pd.DataFrame:
    """`places` says where each row came from, for messages."""
    if table.empty:
        raise InputError(f"{source} has no prices. {_WIDE}")
    assets = _asset_names(table.columns, source)
    dates = parse_dates(table.index, places)
    columns = [_parse_column(table.iloc[:, i], name, places) for i, name in enumerate(assets)]
    prices = pd.DataFrame(np.column_stack(columns), dates.rename("Date"), assets)

    is_repeat = prices.reset_index(allow_duplicates=True).duplicated().to_numpy()
    clashes = np.flatnonzero(dates.duplicated() & ~is_repeat)
    if clashes.size:
        row = clashes[0]
        raise InputError(
            f"{places[row]}: duplicate date {table.index[row]}, with other prices than before."
        )
    return prices[~is_repeat].sort_index()


def _asset_names(columns: pd.Index, source: str) -> list[str]:
    names = [str(column) for column in columns]
    if "" in names:
        raise InputError(f"{source}: a column has no name in the header. {_WIDE}")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{source}: {count} columns are named {name!r}. {_WIDE}")
    # OPEN and LOW are also tickers, so it takes a close to tell.
    fields = {name.lower() for name in names} & _FIELD_NAMES
    if len(fields) > 1 and fields & {"close", "adj close"}:
        raise InputError(f"{source}: {sorted(fields)} are fields of a quote, not assets. {_WIDE}")
    return names


def _parse_column(cells: pd.Series, asset: str, places: Sequence[str]) -> np.ndarray:
    values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    is_suspect = ~(np.isfinite(values) & (values > 0)) & cells.notna().to_numpy()
    for row in np.flatnonzero(is_suspect).tolist():
        cell = str(cells.iloc[row])
        if not np.isnan(values[row]):
            raise InputError(
                f"{places[row]}: the price of {asset} is {cell}, but must be above 0 and finite. "
                "Leave the cell empty if there is no price."
            )
        if cell.lower() not in _MISSING:
            raise InputError(
                f"{places[row]}: {cell!r} under {asset} is not a plain number, such as 1234.56."
            )
    return values
