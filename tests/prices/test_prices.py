"""Plain tables and DataFrames of prices and features, and the checks on their values."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3x import load_prices
from sb3x.errors import InputError, Notice
from sb3x.prices import default_prices, load_features
from tests.prices.tables import DAYS, assert_same
from tests.toys import price_table, random_prices


@given(
    seed=st.integers(0, 100),
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    missing=st.sampled_from(["", "NaN", "#N/A", "null"]),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%m/%d/%Y", "%d.%m.%Y", "%b %d, %Y", "%F %T-05:00"]
    ),
)
def test_a_saved_table_reads_back(
    tmp_path_factory, seed, separator, newline, encoding, missing, dates
):
    prices = random_prices(15, 3, seed, gaps=0.2).set_axis(["NA", "Münch, A", "007"], axis=1)
    path = tmp_path_factory.mktemp("prices") / "p.csv"
    shuffled = prices.sample(frac=1, random_state=seed)
    text = shuffled.to_csv(sep=separator, na_rep=missing, date_format=dates)
    path.write_bytes(text.replace("\n", newline).encode(encoding))
    assert_same(load_prices(path), prices)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("Date,A\n", "no rows"),
        ("Date\n2020-01-01\n", "no prices"),
        ("2020-01-01,1\n2020-01-02,2\n", "line 1: the header is missing"),
        ("Date,A\n2020-01-01,1\n\n2020-01-02,-2\n", "line 4: the price of A is -2"),
        ("Date,A\n2020-01-01,0\n", "line 2: the price of A is 0"),
        ("Date,A\n2020-01-01,inf\n", "line 2: the price of A is inf"),
        ("Date,A\n2020-01-01,1\n2020-01-02,abc\n", "line 3: 'abc' under A"),
        ("Date,A\n2020-01-01,1,2\n", "line 2: 3 cells"),
        ("Date,A\n2020-01-01,1\n2020-01-01,2\n", "line 3: duplicate date"),
        ("Date,A\n2020-01-01,1\n2020-02-30,2\n", "line 3: cannot read '2020-02-30'"),
        ("Date,A\n01/02/2020,1\n01/03/2020,2\n", "line 2: .*ambiguous"),
        ("Date,A\n21/01/04,1\n", "line 2: cannot read"),
        ("Date,A,\n2020-01-01,1,2\n", "line 1: column 3 has no name"),
        ("Date,A,A\n2020-01-01,1,2\n", "2 columns are named 'A'"),
        ("Date,Open,High,Volume\n2020-01-01,1,2,3\n", "fields of a quote.*price_column"),
        ('Title\n\nDate,A,Note\n2020-01-01,1,"a\nb"\n\n2020-01-02,-1,c\n', "line 7: the price"),
        ("Title\r\rDate;A\r01.01.2020;1,5\r13.01.2020;(2,5)\r", r"line 5: .* is \(2,5\)"),
        ("Date,A,B\n2020-01-01,1,2\n2020-01-02,1\n2020-01-03,1,2\n", "line 3: 2 cells"),
        ("Date,A,B\n2020-01-01,1,2\n2020-01-02,1,234.5,\n2020-01-03,1,2\n", "line 3: 4 cells"),
        ("Date,A,B\n2020-01-01,1,2\n2020-01-02;1;2\n2020-01-03,1,2\n", "line 3: 1 cells"),
        ("Date,A\n2020-01-01,1\n2020-01-02,1\n202", "line 4: 1 cells"),
        ('Date,A,Note\n2020-01-01,1,"a\n2020-01-02,2,b\n', "line 2: a quote is opened"),
        ("Date,A\noops,1\n2020-01-02,2\n", "line 2: cannot read 'oops'"),
        (",A\noops,1\n2020-01-02,2\n", "line 2: cannot read 'oops'"),
        ("Date,A\n2020-01-02,2\noops,1\n", "line 3: cannot read 'oops'"),
        ("Date,A\n2020-01-02,2\n,1\n", "line 3: the date is missing"),
        ("Date,A\n2020-01-02,2\n####,1\n", "line 3: cannot read '####'"),
        ("Date,A,B\n2020-01-01,1,2\nDate,B,A\n2020-01-02,2,1\n", "line 3: cannot read 'Date'"),
        ("Date,A\n13/01/2020,1\n14/01/2020,1\n01/15/2020,1\n", "line 4: .*order of the other rows"),
        ("Date,A\n2020-11-01,1\n2020-12-01,1\n13/01/2020,1\n", "line 2: .*swapped"),
        ('Date,A\n2020-01-01,"1,234"\n', "line 2: '1,234' under A is ambiguous.*decimal=','"),
        ("Date;A\n2020-01-01;1,5\n2020-01-02;1,6\n2020-01-03;1.7\n", "line 4: .*decimal mark"),
        ("Date,A\n2020-01-01,5%\n", "line 2: '5%' under A"),
        (
            "date,tic,close\n2020-01-01,A,1\n2020-01-01,B,2\n2020-01-01,A,3\n",
            "line 4: duplicate date.*line 2",
        ),
        ("date,tic,close\n2020-01-01,A,1\n2020-01-01,,2\n", "line 3: the tic is missing"),
        ("date,tic,close\n2020-01-01,A,1\n2020-01-01,B,0\n", "line 3: the price of B is 0"),
        ("date,x,y,close\n2020-01-01,A,C,1\n2020-01-01,B,D,2\n", "line 1: .*ticker_column='x'"),
        ("Ticker,2020-01-01,2020-01-02,2020-01-03\nA,1,2,3\n", "line 1: .*Transpose"),
        ("<html>\n<body>Sign in</body>\n", "no prices by date"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line_and_cause(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=f"p.csv.*{message}"):
        load_prices(tmp_path / "p.csv")


def test_the_dates_may_stand_anywhere_and_remarks_are_left_out(tmp_path):
    prices = random_prices(5)
    prices.assign(DATE=prices.index, Remarks="checked").to_csv(tmp_path / "p.csv", index=False)
    with pytest.warns(Notice, match="Remarks"):
        assert_same(load_prices(tmp_path / "p.csv"), prices)


@pytest.mark.parametrize(
    "variant",
    [
        lambda table: table.tz_localize("Asia/Tokyo"),
        lambda table: table.reset_index(),
        lambda table: table.set_axis(table.index.date),
        lambda table: table.astype(object).fillna("n/a"),
        lambda table: table.set_axis(table.index.strftime("%Y%m%d").astype(int).rename("date")),
        lambda table: table.rename_axis(columns="Ticker").stack().to_frame("Close"),
        lambda table: pd.concat({"Open": table * 2, "Close": table}, axis=1),
        lambda table: pd.concat({"Close": table * 2, "Adj Close": table}, axis=1).swaplevel(axis=1),
        lambda table: table.to_period("D"),
        lambda table: table.astype("Float64"),
        lambda table: pd.concat([table, table.iloc[:2]]).iloc[::-1],
    ],
)
def test_dataframes_come_in_several_forms_and_stay_untouched(variant):
    prices = random_prices(9, gaps=0.2)
    given_table = variant(prices)
    assert_same(load_prices(given_table), prices)
    pd.testing.assert_frame_equal(given_table, variant(prices))


def test_a_dataframe_needs_dates():
    with pytest.raises(InputError, match="no dates"):
        load_prices(random_prices().reset_index(drop=True))


def test_a_dataframe_gets_the_checks_of_a_file():
    with pytest.raises(InputError, match="prices, row 1: the price of S0 is -2"):
        load_prices(price_table([[1.0], [-2.0]]))


def test_features_have_any_sign_and_keep_every_column(read):
    text = "DATE;Open;Close;Rate\n14.01.2021;0;(1,5);2,5%\n13.01.2021;.;\u22123;\n"
    expected = {"Open": [np.nan, 0], "Close": [-3, -1.5], "Rate": [np.nan, 0.025]}
    assert_same(read(text, load_features), pd.DataFrame(expected, DAYS))
    with pytest.raises(InputError, match=r"line 2: the value of x is inf.*feature_options"):
        read("Date,x\n2021-01-13,inf\n", load_features)


def test_features_by_asset_are_named_for_it(read):
    expected = pd.DataFrame({"A:pb": [2], "A:pe": [-1], "B:pb": [4], "B:pe": [3]}, DAYS[:1])
    long = "date,ticker,pe,pb\n2021-01-13,A,-1,2\n2021-01-13,B,3,4\n"
    assert_same(read(long, load_features), expected)
    levels = pd.MultiIndex.from_tuples([name.split(":")[::-1] for name in expected])
    assert_same(load_features(expected.set_axis(levels, axis=1)), expected)


@pytest.mark.parametrize(
    ("factor", "label"), [(1 / 2, "2-for-1"), (1 / 7, "7-for-1"), (10, "1-for-10")]
)
def test_an_unadjusted_split_is_reported_and_left_as_it_is(factor, label):
    prices = random_prices()
    prices.iloc[60:, 1] *= factor
    with pytest.warns(Notice, match=f"split.*S1 on {prices.index[60]:%F}.*{label}"):
        assert_same(load_prices(prices), prices)


@pytest.mark.parametrize(("factor", "assets"), [(0.67, 1), (0.58, 1), (0.4, 1), (0.5, 4)])
def test_a_crash_is_no_split(factor, assets):
    prices = random_prices()
    prices.iloc[60:, :assets] *= factor
    with warnings.catch_warnings(action="error"):
        assert_same(load_prices(prices), prices)


def test_the_default_prices_raise_no_alarm():
    with warnings.catch_warnings(action="error"):
        assert default_prices().shape == (8313, 20)
