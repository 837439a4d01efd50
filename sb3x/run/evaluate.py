"""Scores an agent on an env, and a stored run on its own."""

import math
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, Literal

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.best_of import best_of
from sb3x.algorithms.evaluation import evaluate_policy
from sb3x.algorithms.imitation import find_expert
from sb3x.algorithms.rules import RandomPlay, RuleAgent
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, listed, notify
from sb3x.games.scores import evaluate_game, score_game
from sb3x.objects import plain_name
from sb3x.run.agent import Agent
from sb3x.run.build import threads_for
from sb3x.run.env_source import EnvSource, task_of
from sb3x.run.folder import ModelChoice
from sb3x.run.groups import team_scores
from sb3x.run.stored import open_model
from sb3x.vec.turns import seats_of
from sb3x.vec.video import RENDER_MODE, UNBATCHED, checked_video_path, filmed, watched
from sb3x.wrappers.stack import MASK_METHOD

# Keeps the evaluation's episodes apart from those of the training envs, at seed + 0, 1, ...
_SEED_OFFSET = 1_000_000

StepHook = Callable[[dict[str, Any]], None]
"""Gets the locals of SB3's `evaluate_policy`, after each env's step."""


class _EndlessEpisode(Exception):
    """Carries the returns and lengths so far."""


def n_eval_envs(config: RunConfig) -> int:
    return min(config.eval_episodes, config.n_envs)


def score(
    agent: Agent | RuleAgent, venv: Any, config: RunConfig, on_step: StepHook | None = None
) -> dict[str, Any]:
    """Play deterministic episodes on one of sb3x's VecEnvs. The same seed gives the same ones."""
    if seats_of(venv):
        return score_game(agent, venv, config, config.seed + _SEED_OFFSET)
    illegal_before = venv.illegal_actions
    venv.seed(config.seed + _SEED_OFFSET)
    last_infos: list[dict[str, Any]] = []
    max_steps = math.inf if task_of(venv).always_ends else config.eval_max_steps
    watch = partial(_watch, max_steps, last_infos, on_step)
    player: Any = agent
    try:
        returns, lengths = evaluate_policy(
            player, venv, config.eval_episodes, callback=watch, return_episode_rewards=True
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
    on_step: StepHook | None,
    step: dict[str, Any],
    _globals: Any,
) -> None:
    if on_step is not None:
        on_step(step)
    if step["done"]:
        last_infos.append(step["info"])
    lengths = step["current_lengths"]
    if lengths[step["i"]] >= max_steps and not step["done"]:
        is_running = (step["episode_counts"] < step["episode_count_targets"]) & (lengths > 0)
        raise _EndlessEpisode(
            [*step["episode_rewards"], *step["current_rewards"][is_running]],
            [*step["episode_lengths"], *lengths[is_running]],
        )


def describe(config: RunConfig, venv: VecEnv, split: str | None) -> dict[str, Any]:
    """What a result is a result of. `split` is the one that was asked of the env, if any."""
    task = task_of(venv)
    names = {"split": task.split or split, "return_name": task.return_name} if task.splits else {}
    return {
        "algo": config.algo,
        "env": config.env,
        **{key: name for key, name in names.items() if name},
        "has_masks": venv.has_attr(MASK_METHOD),
        "seed": config.seed,
    }


def score_baseline(venv: VecEnv, config: RunConfig) -> dict[str, Any]:
    """The env's rule, the user's, and with either random play, on the agent's episodes."""
    if seats_of(venv):  # There the rule and random play are its opponents.
        return {}
    task, players = task_of(venv), dict[str, tuple[str, Any]]()
    if task.baseline is not None:
        players["baseline"] = task.baseline_name, RuleAgent(task.baseline, venv)
    try:
        if callable(rule := find_expert(reference := config.rule or config.imitate)):
            players["rule"] = plain_name(str(reference)).rpartition(":")[2], RuleAgent(rule, venv)
    except InputError as error:  # A run still opens where its rule's file is not.
        notify(f"The run's rule is not scored. {error}")
    if players:
        players["random"] = "random legal play", RandomPlay(venv, config.seed)
    return {key: {"name": name, **score(who, venv, config)} for key, (name, who) in players.items()}


def evaluate_run(
    run: str | os.PathLike[str],
    model: ModelChoice = "best",
    episodes: int | None = None,
    seed: int | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    video: str | os.PathLike[str] | None = None,
    n_tries: int | None = None,
    opponent: Any = None,
    show: Literal["clip", "window", None] = None,
    **names: str,
) -> dict[str, Any]:
    """By default this repeats the evaluation in the run's `result.json`."""
    video_path = None if video is None else checked_video_path(video)
    config, agent, _ = open_model(run, model, **names)
    config = config.with_values(eval_episodes=episodes, seed=seed)
    find_expert(names.get("rule"))  # One that was asked for must be there.
    is_seen = bool(video or show)
    source = EnvSource(config.env, [*config.wrappers, UNBATCHED] if is_seen else config.wrappers)
    rendering = {"render_mode": RENDER_MODE} if is_seen and source.accepts("render_mode") else {}
    kwargs = {**config.env_kwargs, **rendering, **(env_kwargs or {})}
    is_single = show == "window" or (video and config.self_play)  # Each game holds a screen.
    n_envs = 1 if is_single else n_eval_envs(config)
    venv: Any = source.make(kwargs, n_envs, config.seed)
    if held_out := source.arguments_for(task_of(venv), "validation"):
        venv.close()
        kwargs |= {**held_out, **(env_kwargs or {})}
        venv = source.make(kwargs, n_envs, config.seed)
    is_validation = held_out and held_out.keys().isdisjoint(env_kwargs or {})
    with closing(venv), threads_for(venv), ExitStack() as views:
        _require_fit(agent, venv, config.env)
        if show == "window" and seats_of(venv):
            raise InputError("--watch cannot show a turn-based game. Use --video, or sb3x play.")
        if show == "window":
            views.enter_context(watched(venv, config.env))
        if seats_of(venv) or opponent is not None:
            match = agent, venv, config, config.seed + _SEED_OFFSET
            scores = evaluate_game(*match, opponent, video_path, n_tries)
        elif n_tries:
            play = partial(score, venv=venv, config=config)
            scores = best_of(n_tries, agent, venv, play, config.seed)
        else:
            if video_path:
                film = filmed(venv, config.eval_episodes, video_path, config.env, show == "clip")
                views.enter_context(film)
            scores = score(agent, venv, config)
        return {
            **describe(config, venv, "validation" if is_validation else None),
            "timesteps": agent.model.num_timesteps,
            "model": model,
            **scores,
            **({} if is_seen else score_baseline(venv, config)),
        }


def _require_fit(agent: Agent, venv: VecEnv, env: str) -> None:
    agent.require_fit(venv, env)
    trained, given = agent.item_names, task_of(venv).item_names
    if not (trained and given) or trained == given:
        return
    if not agent.is_resizable:
        raise InputError(
            f"The model was trained on {list(trained)}, in that order, but the env now has "
            f"{list(given)}."
        )
    if set(trained) != set(given):
        notify(f"The model was trained on {listed(trained)}, and acts on others here.")
