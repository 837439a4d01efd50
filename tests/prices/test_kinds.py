"""Tables that are not plain closes: fields, factors, returns and share classes."""

import inspect

import numpy as np
import pandas as pd
import pytest

from sb3x import load_prices
from sb3x.errors import InputError, Notice
from sb3x.prices.options import Options
from tests.prices.tables import DAYS, assert_same

CLASSES = "symbol,class,date,close\nA,EQ,2021-01-13,5\nA,N2,2021-01-13,9\nB,EQ,2021-01-13,7\n"


@pytest.mark.parametrize(
    "header",
    ["price,market_cap,total_volume", "Price,Holders,Fees", "NAV,AUM,Flows", "X,mcap,volume_24h"],
)
def test_one_assets_fields_are_one_asset(read, header):
    table = read(f"when,{header}\n2021-01-13,2,900,0\n2021-01-14,3,950,70\n")
    assert_same(table, pd.DataFrame({"p": [2, 3]}, DAYS))


def test_a_factor_adjusts_the_past_and_keeps_the_last_price(tmp_path):
    for day, close, factor in [(13, 30, 2), (14, 20, 3)]:
        rows = f"2021-01-{day},A,{close},{factor}\n2021-01-{day},B,7,5\n"
        (tmp_path / f"{day}.csv").write_text("date,code,close,adj_factor\n" + rows)
    assert_same(load_prices(tmp_path), pd.DataFrame({"A": [20, 20], "B": [7, 7]}, DAYS))


def test_an_adjusted_close_is_not_adjusted_again(read):
    table = read("date,close,adj_close,adj_factor\n2021-01-13,8,4,1\n2021-01-14,5,5,2\n")
    assert list(table["p"]) == [4, 5]


@pytest.mark.parametrize(
    ("values", "cells"),
    [
        ("returns", (0.1, -0.5)),
        ("returns", ("10%", "-50%")),
        ("percent_returns", (10, -50)),
        ("percent_returns", ("10%", "-50%")),
        ("log_returns", np.log([1.1, 0.5])),
    ],
)
def test_returns_compound_from_one(read, values, cells):
    table = read(",A,B\n202101,{0},\n202102,{1},{0}\n202103,0,{1}\n".format(*cells), values=values)
    expected = {"A": [1, 1.1, 0.55, 0.55], "B": [np.nan, 1, 1.1, 0.55]}
    assert_same(table, pd.DataFrame(expected, pd.date_range("2020-12", periods=4, freq="MS")))


def test_where_keeps_one_share_class(read):
    with pytest.raises(InputError, match=r"line 3: .*where=\{'class': 'EQ'\}"):
        read(CLASSES)
    assert read(CLASSES, where={"Class": "eq"}).to_dict("list") == {"A": [5], "B": [7]}
    with pytest.raises(InputError, match="Unknown class 'XX'"):
        read(CLASSES, where={"class": "XX"})


def test_tickers_that_start_with_digits_need_no_known_header(read):
    table = read("Date,Key,Close\n2021-01-13,0005.HK,1\n2021-01-13,0700.HK,2\n")
    assert table.to_dict("list") == {"0005.HK": [1], "0700.HK": [2]}


def test_a_live_quote_above_the_closes_is_skipped(read):
    assert list(read("date,A\n15:42,9\n2021/01/14,2\n2021/01/13,1\n")["A"]) == [1, 2]


def test_an_asset_without_any_price_is_left_out(read):
    with pytest.warns(Notice, match="no price: B"):
        assert list(read("Date,A,B\n2021-01-13,1,N/A\n")) == ["A"]


def test_every_option_is_in_the_signature_and_the_docstring():
    parameters = list(inspect.signature(load_prices).parameters)
    assert parameters == ["path", *Options.model_fields]
    assert all(f":param {name}:" in load_prices.__doc__ for name in parameters)
