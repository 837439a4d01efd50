import gzip
import io
import lzma
import os
import re
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sb3x import load_prices
from sb3x.envs.portfolio.prices import check_prices, default_prices, limits, load_features
from sb3x.errors import InputError, Notice
from tests.toys import price_table, random_prices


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
    assert_same(check_prices(given_table), prices)
    pd.testing.assert_frame_equal(given_table, variant(prices))


def test_a_dataframe_needs_dates():
    with pytest.raises(InputError, match="no dates"):
        check_prices(random_prices().reset_index(drop=True))


@pytest.fixture
def read(tmp_path):
    def read_text(text, loader=load_prices, **options):
        (tmp_path / "p.csv").write_text(text, encoding="utf-8")
        return loader(tmp_path / "p.csv", **options)

    return read_text


def test_a_dataframe_gets_the_checks_of_a_file():
    with pytest.raises(InputError, match="prices, row 1: the price of S0 is -2"):
        load_prices(price_table([[1.0], [-2.0]]))


DAYS = pd.DatetimeIndex(["2021-01-13", "2021-01-14"])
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
        ("Date;A;B\n2021-01-13;0;5\n", ("2021-01-13", "A", np.nan)),
        ("Date;A\n2021-01-12;4\n2021-01-13;halted\n", ("2021-01-13", "A", np.nan)),
        ("Date;Open;High;Low\n2021-01-13;1;2;3\n", ("2021-01-13", "p", 1)),
        ("Date:A\n2021-01-13:5\n", ("2021-01-13", "A", 5)),
    ],
)
def test_the_option_in_a_message_settles_it_from_the_command_line(read, text, expected):
    with pytest.raises(InputError) as refusal:
        read(text)
    options = yaml.safe_load(re.search(r"'price_options=(\{.*?\})'", str(refusal.value))[1])
    assert f"pass {next(iter(options))}=" in str(refusal.value)
    np.testing.assert_equal(read(text, **options).loc[expected[:2]], expected[2])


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


def test_the_files_of_a_folder_settle_each_other(tmp_path):
    (tmp_path / "BRK.B.csv").write_text("Date;Close\n01/02/2021;1,234\n")
    (tmp_path / "NA Historical Data.CSV").write_text("Date;Price\n13/01/2021;1,5\n")
    (tmp_path / "empty.csv").write_text("Date;Close\n")
    for other in ("README.txt", "._NA.csv", "chart.png"):
        (tmp_path / other).write_text("not\nprices")
    with pytest.warns(Notice, match="empty.csv has no rows"):
        table = load_prices(tmp_path)
    expected = {"BRK.B": [np.nan, 1.234], "NA": [1.5, np.nan]}
    assert_same(table, pd.DataFrame(expected, pd.DatetimeIndex(["2021-01-13", "2021-02-01"])))
    (tmp_path / "US.csv").write_text("Date,Close\n01/13/2021,1\n")
    with pytest.raises(InputError, match=r"BRK.B.csv, line 2: .*ambiguous"):
        load_prices(tmp_path)


def test_a_workbook_is_searched_for_its_table(tmp_path):
    prices, path = random_prices(5, 2), tmp_path / "p.xlsx"

    def save(**sheets):
        with pd.ExcelWriter(path) as book:
            notes = pd.DataFrame({"About": ["Saved on"], "My prices": ["2021-05-01"]})
            notes.to_excel(book, sheet_name="Notes", index=False)
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name, startrow=2, startcol=1)

    save(**{name: prices[name].to_frame("Close") for name in prices})
    assert_same(load_prices(path), prices)
    save(Good=prices, Bad=-prices)
    with pytest.raises(InputError, match="sheet_name='Good'"):
        load_prices(path)
    assert_same(load_prices(path, sheet_name="good"), prices)
    with pytest.raises(InputError, match="sheet 'Bad', row 4: the price of S0"):
        load_prices(path, sheet_name="Bad")


def test_text_in_another_code_page_is_read_with_a_notice(tmp_path):
    (tmp_path / "p.csv").write_bytes("Дата;Сбербанк;Газпром\n13.01.2021;1,5;2\n".encode("cp1251"))
    with pytest.warns(Notice, match="cp1251"):
        assert list(load_prices(tmp_path / "p.csv")) == ["Сбербанк", "Газпром"]


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "csv.bz2", "zip", "xlsx", "parquet"])
def test_a_download_that_broke_off_is_refused(tmp_path, suffix):
    path, prices = tmp_path / f"p.{suffix}", random_prices()
    {"xlsx": prices.to_excel, "parquet": prices.to_parquet}.get(suffix, prices.to_csv)(path)
    assert_same(load_prices(path), prices)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"p.{suffix}"):
        load_prices(path)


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


def test_an_unchanged_file_is_parsed_once_and_an_edit_is_never_missed(tmp_path, monkeypatch):
    path = tmp_path / "p.csv"
    path.write_text("Date,A,Note\n2021-01-13,1,x\n")
    before = path.stat()
    with pytest.warns(Notice):
        table = load_prices(path)
    table.iloc[0, 0] = 99
    with monkeypatch.context() as patch:
        patch.delattr("sb3x.envs.portfolio.prices.load.read_text")
        with pytest.warns(Notice):
            assert load_prices(path).iloc[0, 0] == 1
    path.write_text("Date,A,Note\n2021-01-13,2,3\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_prices(path).iloc[0, 0] == 2
    assert load_prices(path, na_values=2).isna().iloc[0, 0]


def test_a_sparse_long_table_is_refused_before_it_is_laid_out():
    dates = pd.date_range("2000-01-01", periods=100_000, freq="h")
    rows = pd.DataFrame({"date": dates, "ticker": np.arange(len(dates)).astype(str), "close": 1.0})
    with pytest.raises(InputError, match="100,000 dates by 100,000 assets pass the limit"):
        load_prices(rows)


def zipped(content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("p.csv", content)
    return stream.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, zipped])
def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    monkeypatch.setattr("sb3x.envs.portfolio.prices.files._MODEST_BYTES", 1000)
    (tmp_path / "p").write_bytes(pack(b"Date,A\n" + b"2021-01-13,1\n" * 700))
    assert load_prices(tmp_path / "p").shape == (1, 1)
    (tmp_path / "p").write_bytes(pack(b"Date,A\n" + b"2021-01-13,1\n" * 800))
    with pytest.raises(InputError, match="too large"):
        load_prices(tmp_path / "p")


def test_a_workbook_with_one_far_cell_is_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "p.xlsx", engine="openpyxl") as book:
        random_prices(5).to_excel(book)
        book.sheets["Sheet1"]["XFD20000"] = "x"
    with pytest.raises(InputError, match="20,000 rows by 16,384 columns"):
        load_prices(tmp_path / "p.xlsx")
