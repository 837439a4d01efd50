"""What the replay learners' presets reach, on 100 test episodes that training never saw.

python benchmarks/presets.py [cartpole] [pendulum] [lander] [--algos NAME...] [--seeds N...]
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from learning import SEEDS, print_header, print_row

from sb3x.run.evaluate import evaluate_run
from sb3x.run.resolve import resolve_config
from sb3x.run.train import TrainingRun

DQNS = ("dqn", "double_dqn", "dueling_dqn", "noisy_dqn", "prioritized_dqn", "c51", "qrdqn")
TABLES = {
    "cartpole": [(algo, "CartPole-v1") for algo in (*DQNS, "rainbow", "discrete_sac")],
    "pendulum": [(algo, "Pendulum-v1") for algo in ("sac", "td3", "ddpg")],
    "lander": [("rainbow", "LunarLander-v3"), ("sac", "LunarLanderContinuous-v3")],
}


def measure(algo: str, env: str, seeds: list[int], device: str) -> None:
    """It does what `sb3x train` and `sb3x evaluate` do, without loading torch each time."""
    returns, seconds = [], []
    for seed in seeds:
        flags = {"algo": algo, "env": env, "seed": seed, "device": device}
        config = resolve_config([], flags, dry_run=False)
        with tempfile.TemporaryDirectory() as run:
            seconds.append(TrainingRun(config, Path(run)).train()["train_seconds"])
            returns.append(evaluate_run(run, episodes=100, seed=100 * (seed + 1))["mean_return"])
            print(f"{algo}, seed {seed}: {returns[-1]:.1f} in {seconds[-1]:.0f} s", file=sys.stderr)
    by_seed = ", ".join(f"{value:.0f}" for value in returns)
    mean = f"{statistics.mean(returns):.0f}"
    print_row(env, algo, f"{config.n_timesteps:,}", mean, by_seed, f"{max(seconds):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--algos", nargs="+", help="by default all")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    print_header("Env", "Algorithm", "Steps", "Mean return", "By seed", "Seconds, at most")
    for table in args.tables:
        for algo, env in TABLES[table]:
            if args.algos is None or algo in args.algos:
                measure(algo, env, args.seeds, args.device)


if __name__ == "__main__":
    main()
