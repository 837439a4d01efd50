"""Writes a table in a random form, and reads it back."""

import csv
import gzip
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from sb3x import load_prices
from sb3x.errors import InputError
from tests.toys import random_prices

TICKERS = ["NA", "NAN", "TRUE", "0700", "7203.T", "BRK.B", "Münch, A", "LOW", "null", "^GSPC"]
NO_SHRINKING = [Phase.generate]  # It would take minutes, over so many files.
LAYOUTS = ["wide", "long", "by field", "by ticker", "folder"]


@st.composite
def tables(draw):
    tickers = draw(st.lists(st.sampled_from(TICKERS), min_size=1, max_size=4, unique=True))
    gaps = draw(st.sampled_from([0, 0.3]))
    prices = random_prices(25, len(tickers), draw(st.integers(0, 99)), gaps)
    prices *= draw(st.sampled_from([0.1, 20, 30_000]))
    # Past the 12th, so that a row shows which number is the day.
    dates = pd.bdate_range("2021-03-01", periods=25, name="Date", unit="us")
    dates.freq = None
    return prices.round(2).set_axis(dates).set_axis(sorted(tickers), axis=1)


def laid_out(prices, layout):
    """The tables to save, by file name."""
    fields = {"Open": prices + 1, "Close": prices + 2, "Adj Close": prices}
    quotes = pd.concat(fields, axis=1, names=["Price", "Ticker"])
    if layout == "folder":
        return {ticker: quotes.xs(ticker, axis=1, level=1) for ticker in prices}
    if layout == "long":
        return {"p": quotes.stack(future_stack=True).reset_index("Ticker")}
    by_ticker = quotes.swaplevel(axis=1).sort_index(axis=1)
    return {"p": {"wide": prices, "by field": quotes, "by ticker": by_ticker}[layout]}


@dataclass
class Style:
    separator: str
    marks: tuple[str, str]
    money: str
    missing: str
    dates: str
    newline: str
    encoding: str
    quoting: int
    titles: list[list[str]]
    footers: list[list[str]]
    case: str
    is_packed: bool

    def cell(self, value):
        if isinstance(value, str):
            return value
        if np.isnan(value):
            return self.missing
        return self.money.format(
            f"{value:,.2f}".translate(dict(zip(b".,", self.marks, strict=True)))
        )

    def rows(self, table, seed):
        levels = [table.columns.get_level_values(i) for i in range(table.columns.nlevels)]
        header = [[level.name, *level] for level in levels] + [["Date"] + [""] * table.shape[1]]
        if len(levels) == 1:
            header = [["Date", *levels[0]]]
        recase = getattr(str, self.case)
        header = [[name if name in TICKERS else recase(name) for name in row] for row in header]
        body = [
            [date.strftime(self.dates), *map(self.cell, cells)]
            for date, *cells in table.sample(frac=1, random_state=seed).itertuples()
        ]
        return [*self.titles, *header, *body[:3], [], *body[3:], *self.footers]

    def save(self, rows, path):
        text = io.StringIO()
        dialect = {"delimiter": self.separator, "lineterminator": self.newline}
        csv.writer(text, quoting=self.quoting, **dialect).writerows(rows)
        content = text.getvalue().encode(self.encoding)
        path = path.with_name(path.name + ".csv" + ".gz" * self.is_packed)
        path.write_bytes(gzip.compress(content) if self.is_packed else content)
        return path


def one_of(*choices):
    return st.sampled_from(choices)


styles = st.builds(
    Style,
    separator=one_of(*",;\t|"),
    marks=one_of((".", ""), (".", ","), (",", "."), (",", ""), (",", "\xa0"), (".", "'")),
    money=one_of("{}", " {} ", "${}", "{} €", "£{}", "USD {}", "R$ {}"),
    missing=one_of("", "NaN", "#N/A", "null", "-", "NA", "n/a", "#NV"),
    dates=one_of(
        *("%Y-%m-%d", "%Y%m%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y"),
        *("%b %d, %Y", "%d-%b-%y", "%A, %d %B %Y", "%Y-%m-%dT00:00:00Z", "%m/%d/%Y 12:00 AM"),
    ),
    newline=one_of("\n", "\r\n", "\r"),
    encoding=one_of("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"),
    quoting=one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    titles=one_of([], [["Kursübersicht; 2021, täglich"], []], [["Exported", "2021-05-01"]]),
    footers=one_of([], [[], ["Source: my broker, 2021"]], [["", "", ""]]),
    case=one_of("strip", "lower", "upper"),
    is_packed=st.booleans(),
)


@settings(max_examples=120, phases=NO_SHRINKING)
@given(tables(), one_of(*LAYOUTS), styles, st.integers(0, 9))
def test_text_in_any_style_reads_back(tmp_path_factory, prices, layout, style, seed):
    folder = tmp_path_factory.mktemp("prices")
    for name, table in laid_out(prices, layout).items():
        path = style.save(style.rows(table, seed), folder / name)
    pd.testing.assert_frame_equal(load_prices(folder if layout == "folder" else path), prices)


@settings(phases=NO_SHRINKING)
@given(tables(), one_of(*LAYOUTS), one_of("xlsx", "parquet"))
def test_typed_files_read_back(tmp_path_factory, prices, layout, suffix):
    folder = tmp_path_factory.mktemp("prices")
    for name, table in laid_out(prices, layout).items():
        path = folder / f"{name}.{suffix}"
        (table.to_excel if suffix == "xlsx" else table.to_parquet)(path)
    pd.testing.assert_frame_equal(load_prices(folder if layout == "folder" else path), prices)


@settings(phases=NO_SHRINKING)
@given(tables(), styles, st.integers(4, 24), one_of("-3", "0", "1x", "inf"))
def test_a_bad_cell_is_found_on_its_line(tmp_path_factory, prices, style, row, bad):
    rows = style.rows(prices, 0)
    line = len(style.titles) + row + 3
    rows[line - 1][-1] = bad
    with pytest.raises(InputError, match=f"line {line}: .*{bad}"):
        load_prices(style.save(rows, tmp_path_factory.mktemp("prices") / "p"))
