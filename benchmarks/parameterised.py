"""P-DQN, its variants and flattened PPO on Platform-v0, each with the same number of steps.

python benchmarks/parameterised.py [mpdqn] [pdqn] [spdqn] [ppo]
"""

import argparse
import json
import os
import tempfile
from pathlib import Path
from statistics import mean

from learning import SEEDS, print_header, print_row, sb3x, train

from sb3x.config.layers import with_preset

ENV = "Platform-v0"
ALGORITHMS = ("mpdqn", "pdqn", "spdqn", "ppo")
EPISODES = 200


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(algo: str, steps: int, folder: Path) -> None:
    scores: dict[str, list[float]] = {"best": [], "last": []}
    seconds = []
    for seed in SEEDS:
        start = cpu_seconds()
        train(run := folder / str(seed), algo, ENV, seed, "-n", str(steps))
        seconds.append(cpu_seconds() - start)
        for model, returns in scores.items():
            flags = "--model", model, "--episodes", EPISODES, "--seed", 1000 + 100 * seed, "--json"
            returns.append(json.loads(sb3x("evaluate", run, *flags))["mean_return"])
    cells = [f"{mean(r):.3f} ({', '.join(f'{x:.3f}' for x in r)})" for r in scores.values()]
    print_row(algo, f"{steps:,}", *cells, round(mean(seconds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algos", nargs="*", help=f"any of {', '.join(ALGORITHMS)}; by default all")
    algos = parser.parse_args().algos or ALGORITHMS
    steps = with_preset({"algo": "mpdqn", "env": ENV}, ENV).n_timesteps
    print(f"The mean return over {EPISODES} new episodes, and in brackets that of each seed.")
    print_header("Algorithm", "Steps", "Best model", "Last model", "CPU seconds a seed")
    for algo in algos:
        with tempfile.TemporaryDirectory() as folder:
            measure(algo, steps, Path(folder))


if __name__ == "__main__":
    main()
