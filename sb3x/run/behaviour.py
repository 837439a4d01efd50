"""What a portfolio agent has learned to do, from one episode on its validation split."""

from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.envs.portfolio.journal import Journal
from sb3x.envs.portfolio.performance import equal_weight_returns, rows_per_year
from sb3x.envs.portfolio.spaces import PRICE_BLOCKS
from sb3x.networks.tilt import Tilt
from sb3x.run.agent import Agent
from sb3x.run.portfolio import portfolio_of

# Rows times assets in one pass through the net.
_MOST_ENTRIES = 100_000


def behaviour(agent: Agent, venv: VecEnv) -> dict[str, Any]:
    """Means over the episode's rows, and what equal weight returns over the same ones."""
    env = portfolio_of(venv)
    assert env is not None
    journal, seen = Journal(env.simulator, with_positions=True), []
    evaluate_policy(agent, venv, 1, callback=lambda step, _: seen.append(step["observations"]))
    weights = np.array(journal.weights[1:])
    traded = np.divide(journal.traded, journal.wealth)[1:]
    facts = {
        "assets": len(env.assets),
        "names_held": float(np.count_nonzero(weights, axis=1).mean()),
        "largest_weight": float(weights.max(axis=1).mean()),
        "cash": float(1.0 - weights.sum(axis=1).mean()),
        "turnover": float(traded.mean() * rows_per_year(env.market.dates, journal.days)),
        "equal_weight_return": float(
            equal_weight_returns(env.market, env.rules, journal.days).sum()
        ),
    }
    if not isinstance(tilt := getattr(agent.model.policy, "mlp_extractor", None), Tilt):
        return facts
    names = [*PRICE_BLOCKS, *(f"the feature {name!r}" for name in env.market.feature_names)]
    stride = 1 + weights.size // _MOST_ENTRIES
    effects = _effects(tilt, th.from_numpy(np.concatenate(seen[::stride])))
    return facts | {"inputs": {names[block]: effect for block, effect in effects.items()}}


@th.no_grad()
def _effects(tilt: Tilt, observations: th.Tensor) -> dict[int, float]:
    """The share of wealth whose target changes when a block is replaced by its mean."""
    targets, effects = tilt.targets(observations), {}
    for block in tilt.features:
        blind = observations.clone()
        columns = blind[:, block * tilt.n_assets : (block + 1) * tilt.n_assets]
        columns.fill_(columns.mean())
        change = tilt.targets(blind) - targets
        effects[block] = float((change.abs().sum(dim=1) + change.sum(dim=1).abs()).mean() / 2)
    return effects
