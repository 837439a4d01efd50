"""Steps/s of sb3x's teams through a VecEnv, against each package's own env in a bare loop.

python benchmarks/team_envs.py [--seconds S] [--repeats N]
"""

import argparse
import itertools
import time
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from learning import print_header, print_row
from magent2.environments import adversarial_pursuit_v4
from mpe2 import simple_adversary_v3, simple_push_v3, simple_reference_v3, simple_spread_v4

import sb3x

N_DRAWS = 101  # Actions are drawn beforehand, so that neither side pays for that.
Stepper = Callable[[], Any]


def ours(env_id: str, n_envs: int) -> Stepper:
    venv = sb3x.make_vec_env(env_id, n_envs, seed=0)
    venv.reset()
    counts = venv.action_space.nvec
    draws = itertools.cycle(
        np.random.default_rng(0).integers(counts, size=(N_DRAWS, n_envs, len(counts)))
    )
    return lambda: venv.step(next(draws))


def parallel(module: Any, reads_state: bool = False) -> Stepper:
    env = module.parallel_env()
    env.reset(seed=0)
    rng = np.random.default_rng(0)
    counts = {agent: env.action_space(agent).n for agent in env.agents}
    draws = itertools.cycle(
        [{agent: int(rng.integers(n)) for agent, n in counts.items()} for _ in range(N_DRAWS)]
    )

    def step() -> None:
        env.step(next(draws))
        if reads_state:
            env.state()
        if not env.agents:
            env.reset()

    return step


def warehouse(env_id: str) -> Stepper:
    env = gym.make(f"rware:{env_id}", disable_env_checker=True).unwrapped
    env.reset(seed=0)
    draws = itertools.cycle(np.random.default_rng(0).integers(5, size=(N_DRAWS, env.n_agents)))
    return lambda: env.step(next(draws))[2] and env.reset()


def calls_per_second(step: Stepper, seconds: float) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        step()
        calls += 1
    return calls / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each timing")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    cases = [
        ("MPESpread-v0", 128, parallel(simple_spread_v4)),
        ("MPESpread-v0", 16, parallel(simple_spread_v4)),
        ("MPEPush-v0", 128, parallel(simple_push_v3)),
        ("MPEAdversary-v0", 128, parallel(simple_adversary_v3)),
        ("MPEReference-v0", 128, parallel(simple_reference_v3)),
        ("rware-tiny-2ag-v2", 16, warehouse("rware-tiny-2ag-v2")),
        ("MAgent2/adversarial_pursuit-v4", 1, parallel(adversarial_pursuit_v4, reads_state=True)),
    ]
    print_header(
        "Env", "Envs", "Its package, steps/s", "sb3x, steps/s", "Ratio (lowest to highest)"
    )
    for env_id, n_envs, own_step in cases:
        steps = own_step, ours(env_id, n_envs)
        # In turns, so that a busy machine slows both alike.
        rates = [[calls_per_second(s, args.seconds) for s in steps] for _ in range(args.repeats)]
        speeds = np.multiply(rates, (1, n_envs))
        ratios = speeds[:, 1] / speeds[:, 0]
        print_row(
            env_id,
            n_envs,
            *(f"{speed:,.0f}" for speed in np.median(speeds, axis=0)),
            f"{np.median(ratios):.1f}x ({ratios.min():.1f} to {ratios.max():.1f})",
        )


if __name__ == "__main__":
    main()
