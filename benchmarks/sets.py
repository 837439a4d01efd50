"""SetPolicy's presets beside plain rules and the optimum, on instances that no run has seen.

The tables of tours, shops and knapsacks need OR-Tools. Times are the CPU seconds of one thread.
"""

import io
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import optima
from common import ROOT, SEEDS, print_header, print_row, run_tables, with_range
from stable_baselines3.common.callbacks import BaseCallback

import sb3x
from sb3x.algorithms.rules import RuleAgent
from sb3x.config.resolve import resolve_config
from sb3x.envs import jobshop
from sb3x.envs.tsp import nearest_neighbour
from sb3x.run.agent import Agent
from sb3x.run.build import build_model, threads_for
from sb3x.run.env_source import EnvSource
from sb3x.user_code import find_callable

EXAMPLE = ROOT / "envs" / "knapsack.py"
KNAPSACK = f"{EXAMPLE}:Knapsack"
TEST_SEED = 5_000_000  # A run's own envs are seeded from its seed, and from a million more.
SHOP_RULES = {
    "SPT": jobshop.shortest_processing_time,
    "MWKR": jobshop.most_work_remaining,
    "MOR": jobshop.most_operations_remaining,
}


class TestSet:
    """One instance in each env of a VecEnv."""

    def __init__(self, env: str, size: int, **env_kwargs: int) -> None:
        self.venv: Any = EnvSource(env).make(env_kwargs, size, TEST_SEED)

    def instances(self) -> list[Any]:
        self.venv.seed(TEST_SEED)
        self.venv.reset()
        return [env.unwrapped for env in self.venv.envs]

    def score(self, agent: Any) -> float:
        """The size of the mean return, in greedy play."""
        player = RuleAgent(agent, self.venv) if callable(agent) else agent
        self.venv.seed(TEST_SEED)
        mean, _ = sb3x.evaluate_policy(player, self.venv, self.venv.num_envs)
        assert self.venv.illegal_actions == 0
        return abs(mean)


class FirstAgent(BaseCallback):
    """Keeps a copy of the agent as it is before its first update."""

    def _on_training_start(self) -> None:
        self.model.save(file := io.BytesIO())
        self.agent = replace(Agent.in_training(self.model), model=type(self.model).load(file))

    def _on_step(self) -> bool:
        return True


def train(folder: Path, env: str, seed: int, **more: Any) -> tuple[sb3x.Run, float]:
    start, hyperparams = time.process_time(), {"policy": "SetPolicy"}
    options = {"seed": seed, "run_dir": folder / str(seed), "progress_bar": False, **more}
    run = sb3x.train("maskable_ppo", env, hyperparams=hyperparams, **options)
    return run, time.process_time() - start


def print_agents(folder: Path, env: str, tests: list[TestSet], cell: Any) -> sb3x.Run:
    for seed in SEEDS:
        run, seconds = train(folder, env, seed)
        scores = (cell(index, test.score(run.agent)) for index, test in enumerate(tests))
        print_row(f"SetPolicy, seed {seed}", f"{seconds:.0f}", *scores)
    return run


def tours(folder: Path) -> None:
    tests = [TestSet("TSP-v0", 1000, n_cities=n) for n in (20, 50, 100)]
    print_header("Mean tour", "CPU s", "20 cities", "50", "100")
    best = statistics.mean(optima.shortest_tour(env.cities) for env in tests[0].instances())
    print_row("Optimum", "", f"{best:.3f}", "", "")
    print_row("Nearest neighbour", "", *(f"{test.score(nearest_neighbour):.3f}" for test in tests))
    run = print_agents(folder, "TSP-v0", tests, lambda _, length: f"{length:.3f}")
    result = run.evaluate(episodes=1000, seed=TEST_SEED, best_of=16)
    greedy, sampled = -result["greedy"]["mean_return"], -result["mean_return"]
    print(
        f"\nOn 1,000 more, the best of 16 takes the last model from {greedy:.3f} to {sampled:.3f}."
    )


def shops(folder: Path) -> None:
    """The larger shops take too long to solve, so only the first 20 are."""
    sizes = (100, 10), (100, 15), (20, 15)
    tests = [TestSet("JobShop-v0", size, n_jobs=n, n_machines=n) for size, n in sizes]
    bounds = {}
    for index, seconds in (0, 60), (2, 10):
        solved = (
            optima.makespan_bounds(x.machines, x.durations, seconds)
            for x in tests[index].instances()
        )
        bounds[index] = np.array(list(solved))

    def with_gap(index: int, makespan: float) -> str:
        if index not in bounds:
            return f"{makespan:.1f}"
        gaps = dict.fromkeys(f"{makespan / bound - 1:.1%}" for bound in bounds[index].mean(0)[::-1])
        return f"{makespan:.1f} ({' to '.join(gaps)})"

    print_header("Mean makespan (gap)", "CPU s", "10 by 10", "15 by 15", "Its first 20")
    for column, name in enumerate(("CP-SAT's lower bound", "CP-SAT's best")):
        print_row(
            name, "", f"{bounds[0][:, column].mean():.1f}", "", f"{bounds[2][:, column].mean():.1f}"
        )
    for name, rule in SHOP_RULES.items():
        print_row(name, "", *(with_gap(i, test.score(rule)) for i, test in enumerate(tests)))
    print_agents(folder, "JobShop-v0", tests, with_gap)
    print("\nProven optimal:", [int((np.ptp(each, axis=1) == 0).sum()) for each in bounds.values()])


def knapsacks(folder: Path) -> None:
    test = TestSet(KNAPSACK, 1000)
    best = statistics.mean(optima.best_packing(env.items, env.capacity) for env in test.instances())

    def with_gap(_: int, value: float) -> str:
        return f"{value:.3f} ({1 - value / best:.2%})"

    print_header("Mean value (gap)", "CPU s", "50 items")
    print_row("Optimum", "", f"{best:.3f}")
    print_row("Best ratio", "", with_gap(0, test.score(find_callable(f"{EXAMPLE}:best_ratio"))))
    print_agents(folder, KNAPSACK, [test], with_gap)


def imitation(folder: Path) -> None:
    cases = [
        ("TSP-v0", 1000, nearest_neighbour, 100_000),
        ("JobShop-v0", 100, jobshop.most_work_remaining, 500_000),
        (KNAPSACK, 1000, find_callable(f"{EXAMPLE}:best_ratio"), 50_000),
    ]
    print_header("Env", "Rule", "Its score", "At the start", "Steps", "At the end", "CPU s")
    for env, size, rule, n_steps in cases:
        test, first = TestSet(env, size), FirstAgent()
        options = {"imitate": rule, "n_timesteps": n_steps, "callback": first}
        run, seconds = train(folder / rule.__name__, env, 0, **options)
        players = rule, first.agent, sb3x.load(run, "last")
        own, start, end = (f"{test.score(player):.3f}" for player in players)
        name = env.rpartition(":")[2]
        print_row(name, rule.__name__, own, start, f"{n_steps:,}", end, f"{seconds:.0f}")


def rows(_: Path) -> None:
    """A step of training is the env's, the policy's and its share of the updates."""
    sizes = 20, 50, 100, 200
    print_header("Microseconds a step", *(f"{size} rows" for size in sizes), "200 over 20")
    for env, argument, encoder in (
        (KNAPSACK, "n_items", "pooled"),
        ("TSP-v0", "n_cities", "pooled"),
        (KNAPSACK, "n_items", "attention"),
    ):
        options = {"policy": "SetPolicy", "policy_kwargs": {"encoder": encoder}}
        config = resolve_config([], {"algo": "ppo", "env": env, "hyperparams": options}, False)
        venvs = [EnvSource(env).make({argument: size}, config.n_envs, 0) for size in sizes]
        with threads_for(venvs[0]):
            models = [build_model(config, venv) for venv in venvs]
            n_rounds = 5 if encoder == "pooled" else 1
            costs = np.array([[step_cost(model) for model in models] for _ in range(1 + n_rounds)])[
                1:
            ]
        cells = (f"{cost:.0f}" for cost in np.median(costs, axis=0))
        ratio = with_range(costs[:, -1] / costs[:, 0], "x", 1)
        print_row(f"{env.rpartition(':')[2]}, {encoder}", *cells, ratio)


def step_cost(model: Any) -> float:
    start, n_steps = time.process_time(), model.n_steps * model.n_envs
    model.learn(n_steps, reset_num_timesteps=False)
    return 1e6 * (time.process_time() - start) / n_steps


if __name__ == "__main__":
    run_tables(__doc__, tours, shops, knapsacks, imitation, rows)
