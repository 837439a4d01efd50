"""What the team algorithms' presets reach, on test episodes that training never saw.

python benchmarks/teams.py [TABLE...] [--algos NAME...] [--seeds N...]
"""

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from learning import SEEDS, print_header, print_row

import sb3x
from sb3x.config.registry import ALGORITHMS
from sb3x.run.evaluate import evaluate_run
from sb3x.run.resolve import resolve_config
from sb3x.run.train import TrainingRun

SPREAD, PURSUIT = "MPESpread-v0", "MAgent2/adversarial_pursuit-v4"
OVER_SEEDS = ("vdn", "qmix", "owqmix", "mappo", "maddpg")
THE_REST = [a.name for a in ALGORITHMS.values() if a.for_teams and a.name not in OVER_SEEDS]
TEST_SEED = 5_000_000


@contextmanager
def trained(algo: str, env: str, seed: int, **flags: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The run's folder and its result. It is `sb3x train`, without loading torch each time."""
    config = resolve_config([], {"algo": algo, "env": env, "seed": seed, **flags}, dry_run=False)
    with tempfile.TemporaryDirectory() as run:
        yield run, TrainingRun(config, Path(run)).train()


def cost(result: dict[str, Any]) -> tuple[str, str]:
    return f"{result['timesteps']:,}", f"{result['train_seconds']:.0f}"


def on_mpe2(run: str, episodes: int = 200) -> float:
    from mpe2 import simple_spread_v4

    agent = sb3x.load(run)
    kwargs = {"continuous_actions": agent.model.policy.is_continuous}
    venv = sb3x.make_vec_env(simple_spread_v4.parallel_env, 10, TEST_SEED, env_kwargs=kwargs)
    return sb3x.evaluate_policy(agent, venv, episodes)[0]


def spread_rows(algos: list[str], seeds: list[int], **hyperparams: Any) -> None:
    print_header("Algorithm", "Return on mpe2", "By seed", "Steps", "Seconds")
    for algo in algos:
        returns = []
        for seed in seeds:
            with trained(algo, SPREAD, seed, hyperparams=hyperparams) as (run, result):
                returns.append(on_mpe2(run))
        by_seed = ", ".join(f"{value:.1f}" for value in returns)
        print_row(algo, f"{statistics.mean(returns):.1f}", by_seed, *cost(result))


def spread(algos: list[str] | None, seeds: list[int]) -> None:
    spread_rows(algos or list(OVER_SEEDS), seeds)


def spread_first(algos: list[str] | None, seeds: list[int]) -> None:
    """Each stops a little above -20, since an evaluation is noisy."""
    spread_rows(algos or THE_REST, seeds[:1], stop_at_eval_return=-18.5)


def spread_long(algos: list[str] | None, seeds: list[int]) -> None:
    spread_rows(algos or ["maddpg"], seeds[:1], n_timesteps=2_500_000)


def smax(algos: list[str] | None, seeds: list[int]) -> None:
    print_header("Algorithm", "Win rate on SMAX 3m", "Illegal actions", "Steps", "Seconds")
    for algo in algos or ["qmix", "mappo"]:
        with trained(algo, "SMAX/3m-v0", seeds[0]) as (run, result):
            test = evaluate_run(run, episodes=1024, seed=TEST_SEED)
        print_row(algo, f"{test['win_rate']:.1%}", result["illegal_actions"], *cost(result))


def against_random(algo: str, env: str, learner: str, other: str, seed: int, episodes: int) -> None:
    returns = []
    for name, flags in ((algo, {}), ("random", {"n_timesteps": 1})):
        groups = {learner: name, other: "random"}
        with trained(algo, env, seed, groups=groups, **flags) as (run, result):
            test = evaluate_run(run, episodes=episodes, seed=TEST_SEED)
        returns.append((f"{test['group_returns'][learner]:.1f}", cost(result)))
    (learned, spent), (random, _) = returns
    print_row(env, learner, algo, learned, random, *spent)


def contests(algos: list[str] | None, seeds: list[int]) -> None:
    print_header("Env", "Group", "Algorithm", "Its return", "If random", "Steps", "Seconds")
    for algo in algos or ["mappo"]:
        against_random(algo, "MPEPush-v0", "agent", "adversary", seeds[0], 1024)
        against_random(algo, "MPEAdversary-v0", "agent", "adversary", seeds[0], 1024)


def pursuit(algos: list[str] | None, seeds: list[int]) -> None:
    print_header("Env", "Group", "Algorithm", "Its return", "If random", "Steps", "Seconds")
    for algo in algos or ["mfq"]:
        against_random(algo, PURSUIT, "predator", "prey", seeds[0], 4)


def reference(algos: list[str] | None, seeds: list[int]) -> None:
    print_header("Algorithm", "Return on MPEReference-v0", "Steps", "Seconds")
    for algo in [*(algos or ["mappo"]), "random"]:
        flags = {"n_timesteps": 1, "n_envs": 128} if algo == "random" else {}
        with trained(algo, "MPEReference-v0", seeds[0], **flags) as (run, result):
            test = evaluate_run(run, episodes=1024, seed=TEST_SEED)
        print_row(algo, f"{test['mean_return']:.1f}", *cost(result))


def rware(algos: list[str] | None, seeds: list[int]) -> None:
    print_header("Algorithm", "Shelves an episode", "Steps", "Seconds")
    for algo in algos or ["ippo"]:
        stop = {"stop_at_eval_return": 1.5}
        with trained(algo, "rware-tiny-2ag-v2", seeds[0], hyperparams=stop) as (run, result):
            test = evaluate_run(run, episodes=128, seed=TEST_SEED)
        # A shelf pays 1 to one of two agents, and the return is their mean.
        print_row(algo, f"{2 * test['mean_return']:.1f}", *cost(result))


def main() -> None:
    every = (spread, spread_first, spread_long, smax, contests, pursuit, reference, rware)
    tables = {table.__name__: table for table in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--algos", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=list(SEEDS))
    args = parser.parse_args()
    for name in args.tables:
        tables[name](args.algos, args.seeds)


if __name__ == "__main__":
    main()
