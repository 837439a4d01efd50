"""What the on-policy algorithms reach with their presets, and their speed against stock.

python benchmarks/on_policy.py [cartpole] [memory] [presets] [speed]
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import sb3_contrib
import stable_baselines3
import torch as th
from learning import SEEDS, print_header, print_row, sb3x, train
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env

from sb3x import A2C, RecurrentPPO, make_vec_env

RECALL = f"{Path(__file__).parents[1]}/tests/probes.py:Recall"
PRESETS = [("ppo", "Pendulum-v1"), ("a2c", "Acrobot-v1"), ("pg", "Acrobot-v1")]


def scores(
    folder: Path, algo: str, env: str, *flags: str, seeds: tuple[int, ...] = SEEDS
) -> tuple[str, str, int]:
    """The steps, each seed's mean over 100 episodes that no run has seen, and illegal actions."""
    means, illegal_actions = [], 0
    for seed in seeds:
        result = train(run := folder / f"{algo}-{env[-6:]}-{seed}", algo, env, seed, *flags)
        test = json.loads(sb3x("evaluate", run, "--episodes", 100, "--seed", 100 + seed, "--json"))
        means.append(f"{test['mean_return']:.4g}")
        illegal_actions += result["illegal_actions"] + test["illegal_actions"]
    return f"{result['timesteps']:,}", ", ".join(means), illegal_actions


def cartpole(folder: Path) -> None:
    print_header("CartPole-v1", "Steps", "Mean return, by seed")
    for algo in ("ppo", "a2c", "ppg", "pg"):
        print_row(algo, *scores(folder, algo, "CartPole-v1")[:2])


def memory(folder: Path) -> None:
    print_header(
        "Recall (1/3 without a memory)", "Steps", "Mean return, by seed", "Illegal actions"
    )
    for name, algo, flags in [
        ("recurrent_ppo, LSTM", "recurrent_ppo", []),
        ("recurrent_ppo, GRU", "recurrent_ppo", ["--hyperparams", "policy_kwargs={rnn_type: gru}"]),
        ("ppo", "ppo", []),
    ]:
        print_row(name, *scores(folder / name, algo, RECALL, "-n", "50000", *flags))


def presets(folder: Path) -> None:
    print_header("Algorithm", "Env", "Steps", "Mean return, seed 0")
    for algo, env in PRESETS:
        print_row(algo, env, *scores(folder, algo, env, seeds=(0,))[:2])


def _steps_per_second(cls: Any, factory: Any, policy: str, steps: int, settings: Any) -> float:
    model = cls(policy, factory("CartPole-v1", 8), seed=0, device="cpu", **settings)
    start = time.process_time()
    return model.learn(steps).num_timesteps / (time.process_time() - start)


def speed(_folder: Path, repeats: int = 3) -> None:
    th.set_num_threads(1)
    print_header("CartPole-v1, 8 envs", "Stock, steps per CPU second", "sb3x over stock")
    for name, stock_class, our_class, *run in [
        ("A2C, defaults", stable_baselines3.A2C, A2C, "MlpPolicy", 8000, {}),
        ("A2C, n_steps=32", stable_baselines3.A2C, A2C, "MlpPolicy", 8000, {"n_steps": 32}),
        (
            "RecurrentPPO, defaults",
            sb3_contrib.RecurrentPPO,
            RecurrentPPO,
            "MlpLstmPolicy",
            1024,
            {},
        ),
    ]:
        stock, ratios = [], []
        for _ in range(repeats):  # In turns, so that a busy machine slows both alike.
            stock.append(_steps_per_second(stock_class, stock_make_vec_env, *run))
            ratios.append(_steps_per_second(our_class, make_vec_env, *run) / stock[-1])
        print_row(name, f"{statistics.median(stock):,.0f}", f"{statistics.median(ratios):.1f}x")


def main() -> None:
    tables = {table.__name__: table for table in (cartpole, memory, presets, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; by default all")
    for name in parser.parse_args().tables or tables:
        with tempfile.TemporaryDirectory() as folder:
            tables[name](Path(folder))


if __name__ == "__main__":
    main()
