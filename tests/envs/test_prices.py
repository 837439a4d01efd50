import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3x import load_prices
from sb3x.envs.portfolio.prices import check_prices
from sb3x.errors import InputError, Notice
from tests.toys import random_prices


def assert_same(table, expected):
    assert list(table.columns) == list(expected.columns)
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected, rtol=1e-12)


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
        ("My prices,,\nDate,A,B\n2020-01-01,1,2\n", "no name"),
        ("Date,A,A\n2020-01-01,1,2\n", "2 columns are named 'A'"),
        ("Date,Open,Close,Volume\n2020-01-01,1,2,3\n", "fields of a quote"),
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


def test_a_missing_or_binary_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv"):
        load_prices(tmp_path / "gone.csv")
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\xff\xfe")
    with pytest.raises(InputError, match=r"book\.xlsx is not a CSV"):
        load_prices(tmp_path / "book.xlsx")


@pytest.mark.parametrize(
    "variant",
    [
        lambda table: table.tz_localize("Asia/Tokyo"),
        lambda table: table.reset_index(),
        lambda table: table.set_axis(table.index.date),
        lambda table: table.to_period("D"),
        lambda table: table.astype("Float64"),
        lambda table: pd.concat([table, table.iloc[:2]]).iloc[::-1],
    ],
)
def test_dataframes_come_in_several_forms_and_stay_untouched(variant):
    prices = random_prices(9, gaps=0.2)
    given_table = variant(prices)
    assert_same(check_prices(given_table), prices)
    pd.testing.assert_frame_equal(given_table, variant(prices))


def test_a_dataframe_needs_dates():
    with pytest.raises(InputError, match="no dates"):
        check_prices(random_prices().reset_index(drop=True))
