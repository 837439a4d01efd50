"""How `learning.py` scores a finished run. Each score uses the best model, unless it says not."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import sb3x
from sb3x.config.run_config import RunConfig
from sb3x.run.env_source import EnvSource
from sb3x.run.evaluate import evaluate_run

_TEAM_SEED = 5_000_000


class Run(NamedTuple):
    folder: Path
    config: RunConfig
    result: dict[str, Any]

    def test(self, episodes: int, seed: int) -> dict[str, Any]:
        """As `sb3x evaluate`. Its illegal actions join those of the run."""
        test = evaluate_run(self.folder, episodes=episodes, seed=seed)
        self.result["illegal_actions"] += test["illegal_actions"]
        return test

    def mean_return(self, agent: Any, venv: Any, episodes: int) -> float:
        with closing(venv):
            mean, _ = sb3x.evaluate_policy(agent, venv, episodes)
        self.result["illegal_actions"] += venv.illegal_actions
        return mean


class Score(NamedTuple):
    name: str
    form: str
    of: Callable[[Run], float]


def _last_model(run: Run) -> float:
    venv = EnvSource(run.config.env).make({}, 100, 1000 * (run.config.seed + 1))
    return run.mean_return(sb3x.load(run.folder, "last"), venv, 100)


def _on_mpe2(run: Run) -> float:
    from mpe2 import simple_spread_v4

    agent = sb3x.load(run.folder)
    kwargs = {"continuous_actions": agent.model.policy.is_continuous}
    venv = sb3x.make_vec_env(simple_spread_v4.parallel_env, 10, _TEAM_SEED, env_kwargs=kwargs)
    return run.mean_return(agent, venv, 200)


def _sharpe_over_equal_weight(run: Run) -> float:
    test = run.result["test"]
    return test["agent"]["sharpe"] - test["equal_weight"]["sharpe"]


def _share_of_the_way(run: Run) -> float:
    agent = run.result.get("model") or sb3x.load(run.folder, "last")
    return share_of_the_way(lambda seen: agent.predict(seen, None, None, True)[0])


def share_of_the_way(policy: Callable[[np.ndarray], np.ndarray]) -> float:
    """On `Sampling-v0`, from random settings to the best."""
    env = sb3x.envs.SamplingEnv()
    env.action_space.seed(0)
    random = _on_prompts(lambda _: env.action_space.sample())
    optimal = _on_prompts(lambda seen: env.action_for(env.best_settings(seen)))
    return (_on_prompts(policy) - random) / (optimal - random)


def _on_prompts(policy: Callable[[np.ndarray], np.ndarray]) -> float:
    """The same ones for every policy, with seeds that no training uses."""
    env = gym.make("Sampling-v0")
    rewards = [env.step(policy(env.reset(seed=seed)[0]))[1] for seed in range(10_000, 11_000)]
    return float(np.mean(rewards, dtype=np.float64))


def _successes(run: Run) -> float:
    """Where the goal pays 1, and nothing else pays."""
    config = run.config
    with closing(EnvSource(config.env).make(config.env_kwargs, 4, _TEAM_SEED)) as venv:
        returns, _ = sb3x.evaluate_policy(
            sb3x.load(run.folder), venv, 100, return_episode_rewards=True
        )
    return float(np.mean(np.greater(returns, 0)))


def group_return(group: str, episodes: int) -> Score:
    return Score(
        f"the {group} group's return, {episodes:,} episodes",
        ".1f",
        lambda run: run.test(episodes, _TEAM_SEED)["group_returns"][group],
    )


BEST = Score(
    "return, 100 episodes",
    ".1f",
    lambda run: run.test(100, 100 * (run.config.seed + 1))["mean_return"],
)
SUCCESSES = Score("successes, 100 episodes", ".0%", _successes)
LAST = Score("the last model's return, 100 episodes", ".4g", _last_model)
PLATFORM = Score(
    "return, 200 episodes",
    ".3f",
    lambda run: run.test(200, 1000 + 100 * run.config.seed)["mean_return"],
)
SAMPLING = Score("the last model, from random to optimal, 1,000 prompts", ".1%", _share_of_the_way)
SHARPE = Score("test Sharpe ratio less equal weight's", "+.2f", _sharpe_over_equal_weight)
ON_MPE2 = Score("return on mpe2's env, 200 episodes", ".1f", _on_mpe2)
TEAM = Score("return, 1,024 episodes", ".1f", lambda run: run.test(1024, _TEAM_SEED)["mean_return"])
WINS = Score("won, 1,024 episodes", ".1%", lambda run: run.test(1024, _TEAM_SEED)["win_rate"])
# A shelf pays 1 to one of two agents, and the return is their mean.
SHELVES = Score(
    "shelves, 128 episodes", ".1f", lambda run: 2 * run.test(128, _TEAM_SEED)["mean_return"]
)
