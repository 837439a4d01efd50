"""Actions with structure: mixed ones, dependent choices, and a team of unlike agents.

python benchmarks/actions.py [mixed] [dependent] [dependent_mlp] [team]

Each run is scored on episodes that neither its training nor its choice of a model saw.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import scores
from common import ROOT, SEEDS, print_header, print_row, run_tables
from gymnasium import spaces

import sb3x
from sb3x.config.presets import preset_for
from sb3x.config.registry import find_algorithm
from sb3x.errors import Notice

sys.path.insert(0, str(ROOT))
from envs.dispatcher import Dispatcher

TEST_SEED = 7_000_000
TEAM = f"{ROOT}/tests/team_probes.py:Delivery"


class GaussianPPO(sb3x.PPO):
    """With one Gaussian over the whole Box, as a stock algorithm has."""

    _stays_plain = True


class Knobs(gym.ActionWrapper):
    """`Sampling-v0`, declared as the Dict that it is, so that `best_of` is known for an integer."""

    def __init__(self) -> None:
        super().__init__(env := sb3x.envs.SamplingEnv())
        self.action_space = env._layout.space

    def action(self, action: Any) -> np.ndarray:
        return self.env.action_for(action)


class Flattened(gym.Env):
    """The dispatcher with one choice among all the pairs, as one would write it by hand."""

    def __init__(self) -> None:
        self.plant = plant = Dispatcher()
        self.action_space = spaces.Discrete(plant.action_space.nvec.prod())
        # As a vector, so that a policy for sets still knows which machine is which.
        machines = spaces.flatten_space(plant.observation_space["machines"])
        self.observation_space = spaces.Dict({**plant.observation_space, "machines": machines})

    def action_masks(self) -> np.ndarray:
        plant = self.plant
        return ((plant.sizes[:, None] > 0) & (plant.paces.T[plant.kinds] > 0)).ravel()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        seen, info = self.plant.reset(seed=seed)
        return seen | {"machines": seen["machines"].ravel()}, info

    def step(self, action: int) -> Any:
        seen, *rest = self.plant.step(divmod(action, len(self.plant.paces)))
        return seen | {"machines": seen["machines"].ravel()}, *rest


def on_episodes(count: int) -> Callable[[sb3x.Run], dict[str, Any]]:
    return lambda run: run.evaluate(episodes=count, seed=TEST_SEED)


def on_prompts(run: sb3x.Run) -> dict[str, Any]:
    """The share of the way from random settings to the best."""
    env, agent = sb3x.envs.SamplingEnv(), sb3x.load(run.path, "last")

    def act(seen: np.ndarray) -> np.ndarray:
        action, _ = agent.predict(seen, deterministic=True)
        return env.action_for(action) if isinstance(action, dict) else action

    return {"mean_return": scores.share_of_the_way(act), "illegal_actions": 0}


def measure(
    folder: Path,
    name: str,
    test: Callable[[sb3x.Run], dict[str, Any]],
    **settings: Any,
) -> dict[str, Any]:
    """Prints a row, and returns the last seed's test."""
    tests, seconds, illegal = [], [], 0
    for seed in SEEDS:
        start, path = time.process_time(), folder / f"{name}-{seed}"
        run = sb3x.train(seed=seed, run_dir=path, progress_bar=False, **settings)
        seconds.append(time.process_time() - start)
        tests.append(test(run))
        illegal += run.result["illegal_actions"] + tests[-1]["illegal_actions"]
    returns = [each["mean_return"] for each in tests]
    by_seed = ", ".join(f"{each:.3f}" for each in returns)
    steps, mean = f"{run.result['timesteps']:,}", f"{statistics.mean(returns):.3f}"
    print_row(name, steps, mean, by_seed, round(max(seconds)), illegal)
    return tests[-1]


def header() -> None:
    print_header("Case", "Steps", "Mean", "By seed", "CPU seconds", "Illegal actions")


def print_rules(test: dict[str, Any]) -> None:
    for rule in (test["baseline"], test["random"]):
        print_row(rule["name"], "", f"{rule['mean_return']:.3f}", "", "", rule["illegal_actions"])


def mixed(folder: Path) -> None:
    header()
    measure(folder, "Platform-v0", on_episodes(200), algo="ppo", env="Platform-v0")
    measure(folder, "one Gaussian", on_episodes(200), algo=GaussianPPO, env="Platform-v0")
    measure(folder, "Sampling-v0", on_prompts, algo="ppo", env="Sampling-v0")
    preset = preset_for(find_algorithm("ppo"), "Sampling-v0")
    hyperparams = preset.pop("hyperparams") | preset | {"normalize": False}
    measure(
        folder, "Sampling-v0 as a Dict", on_prompts, algo="ppo", env=Knobs, hyperparams=hyperparams
    )


def dependent(folder: Path) -> None:
    header()
    test, settings = on_episodes(512), {"algo": "ppo", "n_timesteps": 200_000}
    in_order = {"policy": "SetPolicy"}
    last = measure(folder, "in order", test, env=Dispatcher, hyperparams=in_order, **settings)
    by_job = in_order | {"policy_kwargs": {"per_row": 10}}
    measure(folder, "flattened", test, env=Flattened, hyperparams=by_job, **settings)
    print_rules(last)


def dependent_mlp(folder: Path) -> None:
    header()
    test, settings = on_episodes(512), {"algo": "ppo", "n_timesteps": 100_000}
    last = measure(folder, "in order", test, env=Dispatcher, **settings)
    measure(folder, "flattened", test, env=Flattened, **settings)
    print_rules(last)


def team(folder: Path) -> None:
    header()
    for algo, steps in (("mappo", 40_000), ("random", 1)):
        measure(folder, algo, on_episodes(512), algo=algo, env=TEAM, n_envs=16, n_timesteps=steps)


if __name__ == "__main__":
    warnings.simplefilter("ignore", Notice)
    run_tables(__doc__, mixed, dependent, dependent_mlp, team)
