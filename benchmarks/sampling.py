"""How far PPO and stock SAC get on Sampling-v0, from random (0%) to optimal (100%).

python benchmarks/sampling.py [ppo] [sac]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import stable_baselines3
import torch as th
from learning import SEEDS, print_header, print_row, train

import sb3x

EPISODES = 1000
SAC_STEPS = 5_000

Policy = Callable[[np.ndarray], np.ndarray]


def mean_return(policy: Policy) -> float:
    """On the same episodes for every policy, with seeds that no training uses."""
    env, total = gym.make("Sampling-v0"), 0.0
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=10_000 + episode)
        total += float(env.step(policy(observation))[1])
    return total / EPISODES


def ppo(seed: int) -> Any:
    """`sb3x train` with its preset."""
    with tempfile.TemporaryDirectory() as folder:
        train(Path(folder), "ppo", "Sampling-v0", seed)
        return sb3x.load(folder, "last")


def sac(seed: int) -> Any:
    """Stock SB3, with its default settings."""
    return stable_baselines3.SAC("MlpPolicy", gym.make("Sampling-v0"), seed=seed).learn(SAC_STEPS)


def main() -> None:
    learners = {learner.__name__: learner for learner in (ppo, sac)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", help="ppo, sac or both; by default both")
    names = parser.parse_args().learners or learners
    th.set_num_threads(1)

    env = sb3x.envs.SamplingEnv()
    env.action_space.seed(0)
    random = mean_return(lambda _: env.action_space.sample())
    optimal = mean_return(lambda observation: env.action_for(env.best_settings(observation)))
    print(f"Random scores {random:.2f}, and optimal {optimal:.2f}, over {EPISODES} episodes.")
    print_header("Learner", "Seed", "Steps", "Return", "Of the way", "Seconds")
    for name in names:
        for seed in SEEDS:
            start = time.perf_counter()
            agent = learners[name](seed)
            seconds = round(time.perf_counter() - start)
            score = mean_return(lambda seen, agent=agent: agent.predict(seen, None, None, True)[0])
            steps = getattr(agent, "model", agent).num_timesteps
            share = f"{(score - random) / (optimal - random):.1%}"
            print_row(name, seed, steps, f"{score:.2f}", share, seconds)


if __name__ == "__main__":
    main()
