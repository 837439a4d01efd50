"""Scores an agent on an env, and a stored run on its own."""

import math
import os
from collections.abc import Mapping
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.config.run_config import RunConfig, check_config
from sb3x.envs.portfolio.formatting import listed
from sb3x.errors import InputError, notify
from sb3x.run.agent import Agent
from sb3x.run.build import choose_threads
from sb3x.run.env_source import EnvSource
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.groups import team_scores
from sb3x.run.portfolio import held_out_kwargs, portfolio_of
from sb3x.run.significance import Rewards
from sb3x.vec.video import RENDER_MODE, UNBATCHED, checked_video_path, filmed
from sb3x.wrappers.stack import MASK_METHOD

# Keeps the evaluation's episodes apart from those of the training envs, at seed + 0, 1, ...
_SEED_OFFSET = 1_000_000


class _EndlessEpisode(Exception):
    """Carries the returns and lengths so far."""


def n_eval_envs(config: RunConfig) -> int:
    return min(config.eval_episodes, config.n_envs)


def score(
    agent: Agent, venv: Any, config: RunConfig, rewards: Rewards | None = None
) -> dict[str, Any]:
    """Play deterministic episodes on one of sb3x's VecEnvs. The same seed gives the same ones."""
    illegal_before = venv.illegal_actions
    venv.seed(config.seed + _SEED_OFFSET)
    last_infos: list[dict[str, Any]] = []
    max_steps = math.inf if portfolio_of(venv) else config.eval_max_steps
    watch = partial(_watch, max_steps, last_infos, rewards)
    try:
        returns, lengths = evaluate_policy(
            agent, venv, config.eval_episodes, callback=watch, return_episode_rewards=True
        )
    except _EndlessEpisode as cut:
        returns, lengths = cut.args
        notify(
            f"An evaluation was cut short, because an episode reached eval_max_steps="
            f"{config.eval_max_steps}. Raise that, or give {config.env} a time limit."
        )
    return {
        "episodes": np.size(returns),
        "mean_return": float(np.mean(returns)),
        "std_return": float(np.std(returns)),
        "mean_length": float(np.mean(lengths)),
        **team_scores(agent.model, venv, last_infos),
        "illegal_actions": venv.illegal_actions - illegal_before,
    }


def merit(result: Mapping[str, Any]) -> float:
    """What makes one evaluation better than another. Of equals, the later one is kept."""
    learning = result.get("learning_groups")
    if not learning or "group_returns" not in result:
        return float(result["mean_return"])
    # Against an opponent that learns too, a return does not say how good a group is.
    return float(result["group_returns"][learning[0]]) if len(learning) == 1 else -math.inf


def _watch(
    max_steps: float,
    last_infos: list[dict[str, Any]],
    rewards: Rewards | None,
    step: dict[str, Any],
    _globals: Any,
) -> None:
    """`step` is the locals of SB3's `evaluate_policy`."""
    if rewards is not None:
        rewards(step)
    if step["done"]:
        last_infos.append(step["info"])
    lengths = step["current_lengths"]
    if lengths[step["i"]] >= max_steps and not step["done"]:
        is_running = (step["episode_counts"] < step["episode_count_targets"]) & (lengths > 0)
        raise _EndlessEpisode(
            [*step["episode_rewards"], *step["current_rewards"][is_running]],
            [*step["episode_lengths"], *lengths[is_running]],
        )


def describe(config: RunConfig, venv: VecEnv) -> dict[str, Any]:
    """What a result is a result of."""
    portfolio = portfolio_of(venv)
    split = {} if portfolio is None else {"split": portfolio.split}
    return {
        "algo": config.algo,
        "env": config.env,
        **split,
        "has_masks": venv.has_attr(MASK_METHOD),
    }


def evaluate_run(
    run: str | os.PathLike[str],
    model: ModelChoice = "best",
    episodes: int | None = None,
    seed: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    video: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """By default this repeats the evaluation in the run's `result.json`."""
    film = None if video is None else checked_video_path(video)
    folder = RunFolder(run)
    stored = folder.read_config()
    given = {"eval_episodes": episodes, "seed": seed}
    config = check_config(stored.model_dump() | {k: v for k, v in given.items() if v is not None})
    agent = Agent.read(folder.model(model), config.algorithm, device="cpu")
    source = EnvSource(config.env, [*config.wrappers, UNBATCHED] if film else config.wrappers)
    rendering = {"render_mode": RENDER_MODE} if film and source.accepts("render_mode") else {}
    kwargs = {**config.env_kwargs, **rendering, **(env_kwargs or {})}
    venv: Any = source.make(kwargs, n_eval_envs(config), config.seed)
    if held_out := held_out_kwargs(source, venv, "validation"):
        venv.close()
        venv = source.make(
            {**kwargs, **held_out, **(env_kwargs or {})}, n_eval_envs(config), config.seed
        )
    with closing(venv):
        _require_fit(agent, venv, config.env)
        choose_threads(venv)
        with filmed(venv, config.eval_episodes, film, config.env) if film else nullcontext():
            scores = score(agent, venv, config)
        return {
            **describe(config, venv),
            "seed": config.seed,
            "timesteps": agent.model.num_timesteps,
            "model": model,
            **scores,
        }


def _require_fit(agent: Agent, venv: VecEnv, env: str) -> None:
    agent.require_fit(venv, env)
    portfolio = portfolio_of(venv)
    if not (portfolio and agent.assets) or portfolio.assets == agent.assets:
        return
    if not agent.trades_any_assets:
        raise InputError(
            f"The model was trained on the assets {list(agent.assets)}, in that order, but these "
            f"prices have {list(portfolio.assets)}."
        )
    if set(portfolio.assets) != set(agent.assets):
        notify(f"The model was trained on {listed(agent.assets)}, and trades other assets here.")
