"""Folders, workbooks, archives and encodings; the cache, and the limits on size."""

import gzip
import io
import lzma
import os
import zipfile

import numpy as np
import pandas as pd
import pytest

from sb3x import load_prices
from sb3x.errors import InputError, Notice
from sb3x.prices import limits
from tests.prices.tables import assert_same
from tests.toys import random_prices


def test_a_missing_or_binary_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*gone\.csv"):
        load_prices(tmp_path / "gone.csv")
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04\xff\xfe")
    with pytest.raises(InputError, match=r"book\.xlsx is not a CSV"):
        load_prices(tmp_path / "book.xlsx")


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
    with pytest.warns(Notice, match="1251"):
        assert list(load_prices(tmp_path / "p.csv")) == ["Сбербанк", "Газпром"]


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.xz", "csv.bz2", "zip", "xlsx", "parquet"])
def test_a_download_that_broke_off_is_refused(tmp_path, suffix):
    path, prices = tmp_path / f"p.{suffix}", random_prices()
    {"xlsx": prices.to_excel, "parquet": prices.to_parquet}.get(suffix, prices.to_csv)(path)
    assert_same(load_prices(path), prices)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"p.{suffix}"):
        load_prices(path)


def test_an_unchanged_file_is_parsed_once_and_an_edit_is_never_missed(tmp_path, monkeypatch):
    path = tmp_path / "p.csv"
    path.write_text("Date,A,Note\n2021-01-13,1,x\n")
    before = path.stat()
    with pytest.warns(Notice):
        table = load_prices(path)
    table.iloc[0, 0] = 99
    with monkeypatch.context() as patch:
        patch.delattr("sb3x.prices.load.read_text")
        with pytest.warns(Notice):
            assert load_prices(path).iloc[0, 0] == 1
    path.write_text("Date,A,Note\n2021-01-13,2,3\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_prices(path).iloc[0, 0] == 2
    assert load_prices(path, na_values=2, columns="A").isna().iloc[0, 0]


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
