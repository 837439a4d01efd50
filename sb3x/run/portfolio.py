"""What a portfolio run adds: its splits, and its test result beside equal weight."""

from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import PolicyPredictor
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.envs.portfolio.env import BasePortfolioEnv
from sb3x.envs.portfolio.performance import equal_weight_returns, measure
from sb3x.run.env_source import EnvSource


def portfolio_of(venv: VecEnv) -> BasePortfolioEnv | None:
    env = venv.get_attr("unwrapped", 0)[0]
    return env if isinstance(env, BasePortfolioEnv) else None


def held_out_kwargs(source: EnvSource, venv: VecEnv, split: str) -> dict[str, Any]:
    """The arguments that put a portfolio env on the whole of `split`. Other envs have none."""
    if portfolio_of(venv) is None or not source.accepts("split"):
        return {}
    return {
        "split": split,
        **({"episode_length": None} if source.accepts("episode_length") else {}),
    }


def compare_with_equal_weight(agent: PolicyPredictor, venv: VecEnv) -> dict[str, Any]:
    """Play one episode, and equal weight over the same days at the same costs."""
    dates, wealth = [], [1.0]

    def record(step: dict[str, Any], _globals: dict[str, Any]) -> None:
        dates.append(step["info"]["date"])
        wealth.append(step["info"]["wealth"])

    evaluate_policy(agent, venv, n_eval_episodes=1, callback=record)
    env = portfolio_of(venv)
    assert env is not None
    days = range(env.market.dates.index(dates[0]) - 1, env.market.dates.index(dates[-1]) + 1)
    first, last = env.market.dates[days[0]], env.market.dates[days[-1]]
    years = (last - first).total_seconds() / (365.25 * 24 * 3600)
    return {
        "start": f"{first:%Y-%m-%d}",
        "end": f"{last:%Y-%m-%d}",
        "agent": measure(np.diff(np.log(wealth)), years),
        "equal_weight": measure(equal_weight_returns(env.market, env.rules, days), years),
    }
