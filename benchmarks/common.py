"""What the benchmarks share: Markdown tables, the command line, and made-up prices."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
SEEDS = (0, 1, 2)


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def with_range(
    values: Sequence[float], unit: str, digits: int = 2, middle: float | None = None
) -> str:
    """`middle` is by default their median."""
    middle = statistics.median(values) if middle is None else middle
    return f"{middle:.{digits}f}{unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def parse_tables(parser: argparse.ArgumentParser, names: Sequence[str]) -> argparse.Namespace:
    """The command line, whose positional arguments are any of `names`."""
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(names)}")
    args = parser.parse_args()
    if unknown := [name for name in args.tables if name not in names]:
        parser.error(f"{unknown[0]} is not one of {', '.join(names)}")
    return args


def run_tables(description: str, *printers: Callable[[Path], None]) -> None:
    """Print the tables that the command line names, or all, each with a scratch folder."""
    tables = {table.__name__: table for table in printers}
    args = parse_tables(argparse.ArgumentParser(description=description), list(tables))
    for name in args.tables or tables:
        with tempfile.TemporaryDirectory() as folder:
            tables[name](Path(folder))


def sb3x(*arguments: object) -> str:
    command = [sys.executable, "-m", "sb3x", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def train(run: Path, algo: str, env: str, seed: int, *more: object) -> dict[str, Any]:
    """The run's result, with the `seconds` of the whole command."""
    start = time.perf_counter()
    sb3x("train", "--algo", algo, "--env", env, "--seed", seed, "--run-dir", run, *more)
    seconds = time.perf_counter() - start
    return {**json.loads((run / "result.json").read_text()), "seconds": seconds}


def random_walks(seed: int, days: int, assets: int) -> pd.DataFrame:
    """Independent returns with a mean of 0 and a deviation of 2%: there is nothing to learn."""
    returns = np.random.default_rng(seed).normal(0, 0.02, (days, assets))
    dates = pd.bdate_range("1990-01-01", periods=days)
    return pd.DataFrame(100 * np.cumprod(1 + returns, axis=0), dates).add_prefix("S")
