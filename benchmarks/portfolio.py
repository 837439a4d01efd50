"""The portfolio's figures: the default run's back-test, false claims of an edge, and scale.

python benchmarks/portfolio.py [default_run] [noise] [scale]
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, random_walks, run_tables, sb3x, train

from sb3x.backtest import summary
from sb3x.backtest.baselines import baselines
from sb3x.backtest.edge import edge
from sb3x.envs import PortfolioEnv
from sb3x.envs.portfolio.targets import follow

NOISE_SEEDS = 50


def default_run(folder: Path) -> None:
    agents = {}
    for seed in range(5):
        train(run := folder / str(seed), "maskable_ppo", "Portfolio-v0", seed)
        result = json.loads(sb3x("backtest", run, "--json"))
        agents[f"agent, seed {seed}"] = result.pop("agent")
    agents["their ensemble"] = json.loads(sb3x("backtest", folder, "--json"))["ensemble"]
    header, *rows = summary.figures(agents | result)  # The baselines are the same for every seed.
    print_header(*header)
    for row in rows:
        print_row(*row)
    print_header(
        "Agent", "Sharpe less equal weight's", "95% interval", "Verdict", "Illegal actions"
    )
    for seed, agent in agents.items():
        _, lead, interval = summary.intervals({"agent": agent})[1]
        print_row(seed, lead, interval, agent["edge"]["verdict"], agent["illegal_actions"])


def noise(_folder: Path) -> None:
    print_header("Rows", "Strategy", f"Claims of an edge in {NOISE_SEEDS} seeds")
    for rows in (61, 250, 1250):
        verdicts = pd.DataFrame([_verdicts(seed, rows) for seed in range(NOISE_SEEDS)])
        for name, claims in (verdicts == "better").sum().items():
            print_row(rows, summary.strategy_name(name), claims)


def _verdicts(seed: int, rows: int) -> dict[str, str]:
    env = PortfolioEnv(random_walks(seed, 250 + rows, 10), "all")
    days = env.rules.days[250:]
    strategies = baselines(env.market, days)
    strategies["one_asset"] = lambda day, held: np.arange(len(held)) == 0
    journals = {name: follow(s, env.market, env.rules, days) for name, s in strategies.items()}
    equal_weight = journals.pop("equal_weight")
    return {name: edge(journal, equal_weight)["verdict"] for name, journal in journals.items()}


def scale(folder: Path, steps: int = 40_960) -> None:
    """Thirty years of days from a CSV file, with the preset."""
    print_header("Assets", "Steps/s", "Training, peak MB", "Back-test, CPU s", "Back-test, peak MB")
    for assets in (50, 500):
        prices, run = folder / f"{assets}.csv", folder / str(assets)
        random_walks(0, 30 * 252, assets).to_csv(prices, float_format="%.6g")
        flags = "--env-kwargs", f"prices={prices}", "-n", steps, "--run-dir", run
        _, training_mb = _measured(
            "train", "--algo", "maskable_ppo", "--env", "Portfolio-v0", *flags
        )
        # The first entries, from before any evaluation has taken its time.
        rate = pd.read_csv(run / "progress.csv")["time/fps"].dropna().iloc[3]
        seconds, backtest_mb = _measured("backtest", run)
        print_row(assets, f"{rate:,.0f}", training_mb, seconds, backtest_mb)


def _measured(*arguments: object) -> tuple[int, int]:
    """The CPU seconds and the peak megabytes of one command, on Linux."""
    command = [sys.executable, "-m", "sb3x", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return round(usage.ru_utime + usage.ru_stime), usage.ru_maxrss // 1024


if __name__ == "__main__":
    run_tables(__doc__, default_run, noise, scale)
