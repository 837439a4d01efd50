"""What a portfolio run adds: its splits, and its test result beside equal weight."""

from typing import Any

import numpy as np
from stable_baselines3.common.type_aliases import PolicyPredictor
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.envs.portfolio.env import BasePortfolioEnv
from sb3x.envs.portfolio.formatting import format_date
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import equal_weight_returns, measure, rows_per_year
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


def data_seen(training: BasePortfolioEnv, validation: BasePortfolioEnv) -> dict[str, Any]:
    """What a back-test must know of a run's data, which may have changed or gone by then."""
    market = training.market
    periods = {
        name: [format_date(market.dates[env.rules.days[end]]) for end in (0, -1)]
        for name, env in (("train", training), ("validation", validation))
    }
    return {
        **periods,
        "rows_per_year": rows_per_year(market.dates, training.rules.days),
        "features": list(market.feature_names),
    }


def compare_with_equal_weight(agent: PolicyPredictor, venv: VecEnv) -> dict[str, Any]:
    """Play one episode, and equal weight over the same days at the same costs."""
    env = portfolio_of(venv)
    assert env is not None
    journal = Journal(env.simulator)
    evaluate_policy(agent, venv, n_eval_episodes=1)
    dates = journal.dates
    years = (len(dates) - 1) / rows_per_year(env.market.dates, journal.days)
    returns = {
        "agent": np.log1p(journal.returns),
        "equal_weight": equal_weight_returns(env.market, env.rules, journal.days),
    }
    return {
        "start": f"{dates[0]:%Y-%m-%d}",
        "end": f"{dates[-1]:%Y-%m-%d}",
        **{name: measure(each, years, journal.interest) for name, each in returns.items()},
    }
