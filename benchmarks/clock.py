"""SAC's preset beside SB3's SAC with its defaults, after the same time.

python benchmarks/clock.py [ENV...] [--minutes 15] [--seed 0]

They train side by side, on one thread each. The preset's evaluations count in its time. Each one's
last model then plays the same new episodes.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import gymnasium as gym
import stable_baselines3
import torch as th
from common import print_header, print_row
from stable_baselines3.common.callbacks import BaseCallback

import sb3x

EPISODES, TEST_SEED = 30, 5_000_000


class Deadline(BaseCallback):
    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds

    def _on_training_start(self) -> None:
        self._end = time.perf_counter() + self._seconds

    def _on_step(self) -> bool:
        return time.perf_counter() < self._end


def mean_return(agent: Any, env: str) -> float:
    return sb3x.evaluate_policy(agent, sb3x.make_vec_env(env, 5, TEST_SEED), EPISODES)[0]


def stock(env: str, seconds: float, seed: int) -> tuple[int, float]:
    th.set_num_threads(1)
    model = stable_baselines3.SAC("MlpPolicy", gym.make(env), seed=seed, device="cpu")
    model.learn(10**9, Deadline(seconds))
    return model.num_timesteps, mean_return(model, env)


def preset(env: str, seconds: float, seed: int) -> tuple[int, float, float]:
    """Also gives the return of its best model, which is what `sb3x.load` opens."""
    th.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        options = {"seed": seed, "callback": Deadline(seconds), "progress_bar": False}
        run = sb3x.train("sac", env, run_dir=Path(folder, "run"), **options)
        returns = [mean_return(sb3x.load(run, model), env) for model in ("last", "best")]
        return run.result["timesteps"], *returns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=["HalfCheetah-v5", "Hopper-v5"])
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print_header("Env", "SB3's steps", "Its return", "sb3x's steps", "Last", "Best", "Random")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for env in args.envs:
            sides = [pool.submit(f, env, 60 * args.minutes, args.seed) for f in (stock, preset)]
            figures = [figure for side in sides for figure in side.result()]
            figures.append(mean_return(sb3x.RandomAgent("MlpPolicy", env, seed=args.seed), env))
            print_row(env, *(f"{figure:,.0f}" for figure in figures))


if __name__ == "__main__":
    main()
