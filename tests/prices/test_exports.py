"""Tables as vendors and spreadsheets write them, and the options that settle a doubt."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

from sb3x.errors import InputError, Notice
from tests.prices.tables import DAYS, assert_same
from tests.toys import random_prices

EXPORTS = {
    "yahoo": "Date,Open,High,Low,Close,Adj Close,Volume\n2021-01-13,9,9,9,9,1200.5,7\n"
    "2021-01-14,9,9,9,9,1210,7\n",
    "no adjusted": "Date,Close,Adj Close\n2021-01-13,1200.5,null\n2021-01-14,1210,null\n",
    "stooq": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>,<VOL>\np,D,20210113,000000,9,1200.5,7\n"
    "p,D,20210114,000000,9,1210,7\n",
    "polish": "Data,Otwarcie,Zamkniecie,Wolumen\n2021-01-13,9,1200.5,7\n2021-01-14,9,1210,7\n",
    "investing": '"Date","Price","Open","High","Low","Vol.","Change %"\n'
    '"Jan 14, 2021","1,210.00","9","9","9","1.2M","-0.5%"\n'
    '"Jan 13, 2021","1,200.50","9","9","9","","1%"\n\n"Highest:1,210","Lowest:9","","","","",""\n',
    "nasdaq": "Date, Close/Last, Volume\n01/14/2021, $1210, 7\n01/13/2021, $1200.5, N/A\n",
    "french excel": "sep=;\nCours du 13/01/2021\nDate;Ouverture;Clôture (EUR)\n"
    "mer. 13 janv. 2021;9;1\u202f200,50 €\njeu. 14 janv. 2021;9;1\xa0210,00 €\n"
    "Moyenne;9;1 205,25\n",
    "swiss": "Datum\tp\n13.01.21\tCHF 1'200.50\n14.01.21\tCHF 1'210.00\n",
    "pandas index": ",Date,p\n0,2021-01-13,1200.5\n1,2021-01-14,1210\n",
    "pandas index twice": ",Unnamed: 0,Date,p\n0,5,2021-01-13,1200.5\n1,6,2021-01-14,1210\n",
    "alpha vantage": "date,1. open,4. close,5. adjusted close\n2021-01-13,9,9,1200.5\n"
    "2021-01-14,9,9,1210\n",
    "quantmod": '"Index" "p.Open" "p.Close" "p.Adjusted"\n'
    "2021-01-13 9 9 1200.5\n2021-01-14 9 9 1210\n",
    "crsp": "PERMNO,date,TICKER,PRC,CFACPR\n10107,20210113,p,2401,2\n10107,20210114,p,1210,1\n",
    "binance": "1610496000000,9,9,9,1200.5,7,1610582399999,1,1,1,1,0\n"
    "1610582400000000,9,9,9,1210,7,1610668799999999,1,1,1,1,0\n",
    "tradingview": "time,open,close\n1610496000,9,1200.5\n1610582400,9,1210\n",
    "excel serials": "Date,p\n44209,1200.5\n44210,1210\n",
    "dated titles": "Date:,2021-02-01\nFrom,2021-01-13\n\nDate,p\n,USD\n2021-01-13,1200.5\n"
    "# checked, 2\nDate,p\n2021-01-14,1210\n2 rows\nSource: me,as of today\n",
    "margins": ",,,\n,My prices,,\n,When,p,\n,2021-01-13,1200.5,\n,2021-01-14,1210,\n",
    "bloomberg": "Start Date,1/4/2021,\n,p,p\n,Last Price,Open\nDates,PX_LAST,PX_OPEN\n"
    "1/13/2021,1200.5,9\n1/14/2021,1210,9\n",
    "yfinance reset": "Price,Date,Close,Open\nTicker,,p,p\n0,2021-01-13,1200.5,9\n"
    "1,2021-01-14,1210,9\n",
    "units": "when,price,volume\n,$,-\n2021-01-13,1200.5,7\n2021-01-14,1210,7\n",
    "melted": "Date,variable,value\n2021-01-13,p,1200.5\n2021-01-14,p,1210\n",
}


@pytest.mark.parametrize("vendor", EXPORTS)
def test_what_people_export(read, vendor):
    assert_same(read(EXPORTS[vendor]), pd.DataFrame({"p": [1200.5, 1210]}, DAYS))


@pytest.mark.parametrize(
    "text",
    [
        "2021/1/13 16:05",
        "20210113T160500",
        "1/13/2021 4:05 PM",
        "13-JAN-21 16:05:00.000",
        "13JAN2021 16:05",
        "Wednesday, January 13th, 2021 4:05 p.m.",
        "Mi, 13. Januar 2021 16:05 Uhr",
        "13 de enero de 2021 16:05",
        "2021年1月13日 16:05",
        "2021.01.13 16:05",
        "Wed, 13 Jan 2021 16:05:00 GMT",
        "Wed Jan 13 2021 16:05:00 GMT-0500 (Eastern Standard Time)",
        "2021-01-13T16:05:00+05:30",
        "2021-01-13 16:05:00 EST",
        "1610553900000000000",
    ],
)
def test_date_spellings(read, text):
    assert list(read(f'Date,A\n"{text}",1\n').index) == [pd.Timestamp("2021-01-13 16:05")]


@pytest.mark.parametrize("names", [["OPEN", "LOW", "A"], ["SYM", "NAV", "DAY"], ["7203", "0700"]])
@pytest.mark.parametrize("label", ["Date", None])
def test_tickers_that_look_like_something_else_stay_assets(read, names, label):
    prices = random_prices(5, len(names)).set_axis(names, axis=1).rename_axis(label)
    assert_same(read(prices.to_csv()), prices)


@pytest.mark.parametrize("separator", ";\t|")
def test_decimal_commas_are_not_taken_for_separators(read, separator):
    rows = [[f"{day:%d.%m.%Y}", "48,02", "1.325,14", "7,48"] for day in random_prices().index]
    table = read("\n".join(map(separator.join, [["Datum", "A", "B", "C"], *rows])))
    assert table.drop_duplicates().to_numpy().tolist() == [[48.02, 1325.14, 7.48]]


def test_each_asset_may_have_its_own_column_of_dates(read):
    text = "A,,,B,\nDate,Close,,Date,Close\n1/13/2021,1,,1/14/2021,3\n1/14/2021,2,,,\n"
    assert_same(read(text), pd.DataFrame({"A": [1, 2], "B": [np.nan, 3]}, DAYS))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Date;A\n01/02/2021;5\n", ("2021-02-01", "A", 5)),
        ("Date;A\n2021-01-13;1,234\n", ("2021-01-13", "A", 1.234)),
        ("Date;A\n21/01/13;5\n", ("2021-01-13", "A", 5)),
        ("Date;A\n2021-01-12;4\n2021-01-13;0\n", ("2021-01-13", "A", np.nan)),
        ("Date;A\n2021-01-12;4\n2021-01-13;halted\n", ("2021-01-13", "A", np.nan)),
        ("Date;Open;High;Low\n2021-01-13;1;2;3\n", ("2021-01-13", "p", 1)),
        ("Date:A\n2021-01-13:5\n", ("2021-01-13", "A", 5)),
        ("Date;A\n21-01-13 16:05;5\n", ("2021-01-13 16:05", "A", 5)),
        ("Date;A\n99/01/13;5\n", ("1999-01-13", "A", 5)),
        ("Date;A\n2021-01-11;4\n2021-01-12;0\n2021-01-13;-1\n", ("2021-01-13", "A", np.nan)),
        ("Date;A\n2021-01-11;4\n2021-01-12;x\n2021-01-13;y\n", ("2021-01-13", "A", np.nan)),
        ("Date;A\n2021-01-11;-1\n2021-01-12;-2\n2021-01-13;3\n", ("2021-01-11", "A", 0.99)),
        ("Date;A\n2021-01-11;-.01\n2021-01-12;-.02\n2021-01-13;0\n", ("2021-01-11", "A", 0.99)),
        ("Date;A\n2021-01-11;5%\n2021-01-12;2%\n2021-01-13;3%\n", ("2021-01-11", "A", 1.05)),
        ("Date;A\n2021-01-01;1\n2021-01-02;2\n13/01/2021;3\n", ("2021-01-13", "A", 3)),
        ("Date;tic;kind;close\n2021-01-13;A;EQ;1\n2021-01-13;A;N;2\n", ("2021-01-13", "A", 1)),
        ("Date;x;y;close\n2021-01-13;A;C;1\n2021-01-13;B;D;2\n", ("2021-01-13", "B", 2)),
    ],
)
def test_the_option_in_a_message_settles_it_from_the_command_line(read, text, expected):
    with pytest.raises(InputError) as refusal:
        read(text)
    options = yaml.safe_load(re.search(r"'price_options=(\{.*\})'", str(refusal.value))[1])
    assert f"pass {next(iter(options))}=" in str(refusal.value)
    np.testing.assert_allclose(read(text, **options).loc[expected[:2]], expected[2])


def test_columns_are_chosen_by_name(read):
    text = "When,Who,Mid,Close\n13x01x2021,A,1,9\n13x01x2021,B,-2,9\n13x01x2021,C,3,9\n"
    names = {"date_column": "when", "ticker_column": "who", "price_column": "mid"}
    table = read(text, date_format="%dx%mx%Y", columns=["C", "a"], **names)
    assert_same(table, pd.DataFrame({"C": [3], "A": [1]}, DAYS[:1]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"day_first": True}, "Did you mean 'dayfirst'"),
        ({"decimal": ";"}, "decimal cannot be ';'"),
        ({"sep": ";;"}, "one ASCII character"),
        ({"encoding": "klingon"}, "Unknown encoding"),
        ({"timezone": "Mars/Base"}, "Unknown timezone"),
        ({"columns": ["ALFE"]}, "Did you mean 'ALFA'"),
        ({"date_column": "Dte"}, "Did you mean 'Date'"),
        ({"price_column": "Mid"}, "Unknown price_column"),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read("Date,ALFA\n2021-01-13T10:00Z,1\n", **options)


@pytest.mark.parametrize(
    ("text", "notice", "expected"),
    [
        ("Date;A\n2021-01-13;1.234\n", "read as decimals", {"A": [1.234]}),
        ("Date,A,B\n2021-01-13,1\n2021-01-14,1\n2021-01-15,1,2\n", "fewer", {"A": [1, 1, 1]}),
        ("date,tic,close\n2021-01-13,A,1\n2021-01-14,a,2\n", "one asset", {"A": [1, 2]}),
        ("PERMNO,date,PRC\n10107,20210113,-5\n", "midpoint", {"10107": [5]}),
        ("PERMNO,date,TICKER,PRC\n7,20210113,FB,5\n7,20210114,META,6\n", "PERMNO", {"7": [5, 6]}),
        ("date,tic,close\n2021-01-13 16:00,A,1\n2021-01-13 17:30,B,2\n", "times", {"B": [2]}),
        ("Date,A\n2021-11-07 01:30-04:00,1\n2021-11-07 01:30-05:00,2\n", "UTC", {"A": [1, 2]}),
    ],
)
def test_a_judgement_comes_with_a_notice(read, text, notice, expected):
    with pytest.warns(Notice, match=notice):
        assert read(text)[list(expected)].to_dict("list") == expected


def test_times_can_be_given_in_one_zone(read):
    table = read("Date,A\n2021-01-13T05:00Z,1\n1610600400,2\n", timezone="America/New_York")
    assert list(table.index) == list(DAYS)
