"""How long load_prices takes and how much memory, beside pandas' plain reader on the same files.

python benchmarks/prices.py [wide] [german] [gzip] [parquet] [long] [folder]

Each reading has a process of its own. Times are CPU seconds, and leave out imports.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row

from sb3x import load_prices

DAYS = 30 * 252
ASSET_COUNTS = (50, 500)


def random_prices(assets: int) -> pd.DataFrame:
    moves = np.random.default_rng(0).normal(0, 0.01, (DAYS, assets))
    dates = pd.bdate_range("1995-01-02", periods=DAYS, name="Date")
    return pd.DataFrame(100 * np.exp(moves.cumsum(axis=0)), dates).round(4).add_prefix("S")


def write_long(prices: pd.DataFrame, path: Path) -> None:
    days = prices.set_axis(prices.index.astype(str))
    rows = days.rename_axis(columns="Ticker").stack().rename("Close").reset_index()
    rows.assign(Volume=1_000_000).to_csv(path, index=False)


def write_folder(prices: pd.DataFrame, path: Path) -> None:
    path.mkdir()
    days = prices.set_axis(prices.index.strftime("%m/%d/%Y"))
    for ticker, closes in days.items():
        closes.rename("Close").to_frame().assign(Volume=1_000_000).to_csv(path / f"{ticker}.csv")


def read_folder(path: Path) -> list[pd.DataFrame]:
    return [pd.read_csv(file) for file in path.iterdir()]


def read_german(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep=";", decimal=",")


def write_german(prices: pd.DataFrame, path: Path) -> None:
    prices.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y")


# Each form's file name, its writer, and pandas' reader, which checks and pivots nothing.
FORMS = {
    "wide": ("wide.csv", pd.DataFrame.to_csv, pd.read_csv),
    "german": ("german.csv", write_german, read_german),
    "gzip": ("wide.csv.gz", pd.DataFrame.to_csv, pd.read_csv),
    "parquet": ("wide.parquet", pd.DataFrame.to_parquet, pd.read_parquet),
    "long": ("long.csv", write_long, pd.read_csv),
    "folder": ("folder", write_folder, read_folder),
}


def peak_megabytes() -> float:
    """From Linux's /proc, since getrusage counts the parent's peak too."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(read: Callable[[Path], object], path: Path) -> tuple[float, float, float]:
    """The first reading's seconds and added peak memory, and the second's seconds."""
    base, start = peak_megabytes(), time.process_time()
    read(path)
    middle, peak = time.process_time(), peak_megabytes()
    read(path)
    return middle - start, peak - base, time.process_time() - middle


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forms", nargs="*", help=f"any of {', '.join(FORMS)}; by default all")
    forms = parser.parse_args().forms or FORMS
    print_header("Form", "Assets", "Seconds", "pandas", "Ratio", "Again", "Peak MB", "pandas")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for form in forms:
            name, write, read = FORMS[form]
            for assets in ASSET_COUNTS:
                with tempfile.TemporaryDirectory() as folder:
                    write(random_prices(assets), path := Path(folder) / name)
                    ours, our_peak, again = pool.apply(measure, (load_prices, path))
                    theirs, their_peak, _ = pool.apply(measure, (read, path))
                seconds = (f"{value:.2f}" for value in (ours, theirs, ours / theirs, again))
                print_row(form, assets, *seconds, round(our_peak), round(their_peak))


if __name__ == "__main__":
    main()
