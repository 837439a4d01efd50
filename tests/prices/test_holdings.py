"""Brokers' exports and typed lists of assets and shares."""

import csv
import io

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sb3x.errors import InputError, Notice
from sb3x.prices.holdings import load_holdings

HELD = {"ALFA": 1200, "BETA": -7.5}


@pytest.mark.parametrize(
    "text",
    [
        "ALFA,1200\nBETA,-7.5\n",
        "1200\tALFA\n7.5-\tBETA",
        "ALFA   1200\nBETA -7.5\n",
        "ALFA: 1,200\nBETA: -7.5\n",
        "# mine\nALFA: 1200\nBETA = -7.5\n",
        "What,How many\nALFA,1200 shares\nBETA,-7.5\n",
        "Depot 4711\n\nName;Kürzel;Stück;Kurs\nAlfa AG;ALFA;1.200;4,5\nBeta;BETA;-7,5;3\n",
        'Symbol,Qty (Quantity),Price\nALFA,"1,200",$4.50\nBETA,(7.5),$3\n\n"Not advice, at all."\n',
        "ticker,shares\nALFA,1000\nBETA,-7.5\nticker,shares\nalfa,200\n",
        "Side,Position,Instrument\nLong,1200,ALFA\nShort,7.5,BETA\n",
    ],
)
def test_what_people_export_or_type(read, text):
    assert list(read(text, load_holdings).items()) == list(HELD.items())


@given(
    held=st.dictionaries(
        st.sampled_from(["NA", "TRUE", "0700", "BRK.B", "Münch, A", "TOT"]),
        st.integers(-(10**8), 10**8).map(lambda cents: cents / 100),
        min_size=1,
    ),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", "."), (",", "\xa0"), (".", "'")]),
    top=st.sampled_from([[], [["TICKER", "qty"]], [["My account"], [], ["Asset", "Shares"]]]),
    encoding=st.sampled_from(["utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_saved_list_reads_back(tmp_path_factory, held, separator, marks, top, encoding):
    spelling = dict(zip(b".,", marks, strict=True))
    rows = [[asset, f"{shares:,.2f}".translate(spelling)] for asset, shares in held.items()]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([*top, *rows])
    path = tmp_path_factory.mktemp("holdings") / "h.csv"
    path.write_bytes(text.getvalue().encode(encoding))
    assert load_holdings(path).to_dict() == held


def test_cash_and_totals_are_left_out_with_one_notice(read):
    text = "Symbol,Name,Shares\nALFA,Alfa,5\nCash & Cash Investments,,--\n,Total,5\n"
    with pytest.warns(Notice, match=r"Cash.*line 3.*Total.*line 4") as caught:
        assert read(text, load_holdings).to_dict() == {"ALFA": 5}
    assert len(caught) == 1


def test_a_mapping_a_series_and_a_workbook_give_the_same(tmp_path):
    expected = pd.Series({"A": 1.234, "B": -2.0}, name="shares").rename_axis("asset")
    expected.to_excel(tmp_path / "h.xlsx", startrow=2)
    for source in ({"A": 1.234, "B": -2}, expected, tmp_path / "h.xlsx"):
        pd.testing.assert_series_equal(load_holdings(source), expected)


def test_nothing_may_be_held(read):
    assert load_holdings({}).empty
    assert read("Symbol,Shares\n", load_holdings).empty


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows"),
        ("Symbol;Shares\nA;1.200\n", "line 2: .*ambiguous.*without a thousands mark"),
        ('A,"1,200"\n', "line 1: .*ambiguous"),
        ("Symbol,Shares\nA,1,200\n", "line 2: more cells"),
        ("A,1,200\nB,3\n", "line 1: cannot tell"),
        ("Symbol,Shares\nA,1\nB,\n", "line 3: B has no number"),
        ("Symbol,Shares\nA,1\n,2\n", "line 3: the asset is missing"),
        ("Symbol,Shares\nA,1\nB,ten\n", "line 3: 'ten' under B is not a number"),
        ("A,1O\nB,2\n", "line 1: '1O' under A"),
        ("Symbol,Weight\nA,0.5\n", "line 1: 'Weight' may not count shares"),
        ("A 1,200\nB 3\n", "line 1: it is ambiguous where the name ends"),
        ("A,NaN\nB,2\n", "line 1: A has no number"),
        ("A,\nB,2\n", "line 1: A has no number"),
        ("A,$500\n", "line 1: .* is money"),
    ],
)
def test_a_wrong_list_is_refused_with_its_line_and_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text, load_holdings)


@pytest.mark.parametrize("source", [{"A": float("nan")}, {"A": None}, {"A": "many"}, 5])
def test_a_wrong_mapping_is_refused(source):
    with pytest.raises(InputError, match="holdings"):
        load_holdings(source)
