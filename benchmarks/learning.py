"""What the presets reach, and how long the whole command takes.

python benchmarks/learning.py [main_command] [trends]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

SEEDS = (0, 1, 2)


def sb3x(*arguments: object) -> str:
    command = [sys.executable, "-m", "sb3x", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def train(run: Path, algo: str, env: str, seed: int, *more: str) -> dict[str, Any]:
    start = time.perf_counter()
    sb3x("train", "--algo", algo, "--env", env, "--seed", seed, "--run-dir", run, *more)
    seconds = time.perf_counter() - start
    return {**json.loads((run / "result.json").read_text()), "seconds": seconds}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def main_command(folder: Path) -> None:
    print_header("Seed", "Seconds", "Illegal actions")
    for seed in SEEDS:
        result = train(folder / str(seed), "maskable_ppo", "Portfolio-v0", seed)
        print_row(seed, round(result["seconds"]), result["illegal_actions"])


def planted_trends(seed: int, days: int = 4000, assets: int = 20) -> pd.DataFrame:
    """Drifts of 0.2% a day, up or down, that turn about every 100 days, under 1% of noise."""
    rng = np.random.default_rng(seed)
    turns = np.where(rng.random((days, assets)) < 0.01, -1, 1)
    drift = 0.002 * turns.cumprod(axis=0) * rng.choice([-1, 1], assets)
    prices = 100 * np.exp(rng.normal(drift, 0.01).cumsum(axis=0))
    return pd.DataFrame(prices, pd.bdate_range("2000-01-03", periods=days)).add_prefix("S")


def trends(folder: Path) -> None:
    print_header("Env", "Policy", "Sharpe over equal weight, by seed")
    for seed in SEEDS:
        planted_trends(100 + seed).to_csv(folder / f"{seed}.csv")
    for algo, env, policy in [
        ("maskable_ppo", "Portfolio-v0", "PerAssetPolicy"),
        ("maskable_ppo", "Portfolio-v0", "MlpPolicy"),
        ("maskable_ppo", "PortfolioDiscrete-v0", "PerAssetPolicy"),
        ("ppo", "PortfolioContinuous-v0", "PerAssetPolicy"),
    ]:
        edges = []
        for seed in SEEDS:
            flags = (
                "--env-kwargs",
                f"prices={folder}/{seed}.csv",
                "--hyperparams",
                f"policy={policy}",
            )
            test = train(folder / f"{env}-{policy}-{seed}", algo, env, seed, *flags)["test"]
            edges.append(test["agent"]["sharpe"] - test["equal_weight"]["sharpe"])
        print_row(env, policy, ", ".join(f"{edge:+.1f}" for edge in edges))


def run_tables(description: str, *printers: Callable[[Path], None]) -> None:
    """Print the tables that the command line names, each with a scratch folder."""
    tables = {table.__name__: table for table in printers}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    for name in parser.parse_args().tables or tables:
        with tempfile.TemporaryDirectory() as folder:
            tables[name](Path(folder))


if __name__ == "__main__":
    run_tables(__doc__, main_command, trends)
