"""Training speed of sb3x against the stock classes, side by side.

python benchmarks/speed.py [--threads N] [--repeats N]
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import sb3_contrib
import stable_baselines3
import torch as th
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env

import sb3x

sys.path.insert(0, str(Path(__file__).parents[1] / "envs"))
from warehouse import Warehouse

N_ENVS, N_STEPS = 16, 128
SETTINGS = {"n_steps": N_STEPS, "batch_size": 256, "n_epochs": 4, "device": "cpu", "seed": 0}
SECONDS_PER_RUN = 3.0

CASES = [
    ("MaskablePPO, Portfolio-v0", "Portfolio-v0", sb3_contrib.MaskablePPO, sb3x.MaskablePPO),
    ("MaskablePPO, envs/warehouse.py", Warehouse, sb3_contrib.MaskablePPO, sb3x.MaskablePPO),
    ("PPO, CartPole-v1", "CartPole-v1", stable_baselines3.PPO, sb3x.PPO),
]


def training_speed(algorithm: Any, make_vec_env: Callable[..., Any], env: Any) -> float:
    """Steps/s over whole rollouts and their updates, after one to warm up."""
    venv = make_vec_env(env, n_envs=N_ENVS, seed=0)
    model = algorithm("MlpPolicy", venv, policy_kwargs={"net_arch": [64, 64]}, **SETTINGS)
    model.learn(N_ENVS * N_STEPS)
    warm_up_steps, start = model.num_timesteps, time.perf_counter()
    while (seconds := time.perf_counter() - start) < SECONDS_PER_RUN:
        model.learn(N_ENVS * N_STEPS, reset_num_timesteps=False)
    venv.close()
    return (model.num_timesteps - warm_up_steps) / seconds


def single_env_speed(steps: int = 20_000) -> float:
    """Steps/s through `gym.make`, counting the mask and the draw of a random legal action."""
    env: Any = gym.make("Portfolio-v0")
    env.reset(seed=0)
    draws = np.random.default_rng(0).random((steps, len(env.unwrapped.assets), 3))
    start = time.perf_counter()
    for draw in draws:
        action = (draw * env.unwrapped.action_masks().reshape(-1, 3)).argmax(axis=1)
        if env.step(action)[3]:
            env.reset()
    return steps / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="torch threads, for both sides")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    th.set_num_threads(args.threads)

    print(
        "| Case | Stock, steps/s | sb3x, steps/s | Ratio (lowest to highest) |\n|---|---|---|---|"
    )
    for name, env, stock_class, our_class in CASES:
        stock, ours = [], []
        for _ in range(args.repeats):  # In turns, so that a busy machine slows both alike.
            stock.append(training_speed(stock_class, stock_make_vec_env, env))
            ours.append(training_speed(our_class, sb3x.make_vec_env, env))
        ratios = np.divide(ours, stock)
        print(
            f"| {name} | {statistics.median(stock):,.0f} | {statistics.median(ours):,.0f} | "
            f"{statistics.median(ratios):.1f}x ({ratios.min():.1f} to {ratios.max():.1f}) |",
            flush=True,
        )
    alone = statistics.median(single_env_speed() for _ in range(args.repeats))
    print(f"\nOne Portfolio-v0 env: {alone:,.0f} steps/s")


if __name__ == "__main__":
    main()
