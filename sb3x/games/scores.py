"""An agent's results against fixed opponents, and which of two such results is the better."""

import math
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.league import League, plays_itself
from sb3x.algorithms.significance import STANDARD_ERRORS
from sb3x.config.run_config import RunConfig
from sb3x.envs.turns.game import Game
from sb3x.envs.turns.match import OUTCOMES, Result, by_seat, play_match, summarise
from sb3x.envs.turns.players import RANDOM, ModelPlayer, Player, as_player
from sb3x.errors import InputError, notify
from sb3x.games.film import game_filmed
from sb3x.page import Table
from sb3x.vec.turns import require_same_view, seats_of

_CLEAR_RATING_GAP = 50.0


def seat_opponents(config: RunConfig, venv: VecEnv, eval_env: VecEnv) -> None:
    """Give a run's `opponent` to its games, and let each play, so that a fault shows now."""
    seats = [*seats_of(venv), *seats_of(eval_env)]
    if not seats and (config.opponent or config.self_play):
        raise _not_a_game(config)
    if seats and config.preset and not config.self_play:
        notify(f"{config.env} is a turn-based game. With --opponent self it gets their preset.")
    for seat in seats if config.opponent else ():
        seat.opponent = config.opponent
        seat.share_opponents(seats[0])
    for player in fixed_opponents(eval_env, config).values() if seats else ():
        play(eval_env, as_player(RANDOM), player, len(seats[0].seats), seed=0)


def league_of(config: RunConfig, venv: Any) -> dict[str, League]:
    """A run's callback for self-play, if it needs one, by its name in a checkpoint."""
    settings = config.self_play.model_dump() if config.self_play else {}
    return {"league": League(**settings)} if plays_itself(seats_of(venv)) else {}


def fixed_opponents(venv: VecEnv, config: RunConfig) -> dict[str, Player]:
    """Random play, those that the run trains against, and its `rule`, by distinct names."""
    players = [as_player(RANDOM), *filter(None, seats_of(venv)[0].players)]
    if config.rule:
        players.append(as_player(config.rule))
    named: dict[str, Player] = {}
    for player in players:
        if not (player.name == RANDOM and named):
            named[player.name + "'" * sum(n.rstrip("'") == player.name for n in named)] = player
    return named


def score_game(
    agent: Any,
    venv: VecEnv,
    config: RunConfig,
    seed: int,
    opponent: Any = None,
    watch: Callable[[Game], None] | None = None,
) -> dict[str, Any]:
    """`eval_episodes` games against each fixed opponent, or against `opponent` alone."""
    if opponent is None:
        opponents = fixed_opponents(venv, config)
    else:
        given = ModelPlayer(agent, "itself") if opponent == "self" else as_player(opponent)
        opponents = {given.name: given}
    for seat in seats_of(venv):
        seat.game.max_moves = config.eval_max_steps
    results = {}
    for name, other in opponents.items():
        # Two models that both took their best moves would play one game over and over.
        own = ModelPlayer(agent, "The agent", deterministic=not isinstance(other, ModelPlayer))
        results[name] = play(venv, own, other, config.eval_episodes, seed, watch)
        watch = None
    every = [result for games in results.values() for result in games]
    scores = {name: summarise(games) | {"seats": by_seat(games)} for name, games in results.items()}
    rating = {"rating": agent.model.rating} if hasattr(agent.model, "rating") else {}
    return {
        **summarise(every),
        **rating,
        "opponents": scores,
        "findings": [_table(scores)],
        "illegal_actions": 0,  # One would have been an error.
    }


def evaluate_game(
    agent: Any,
    venv: VecEnv,
    config: RunConfig,
    seed: int,
    opponent: Any,
    video: Path | None,
    n_tries: int | None,
) -> dict[str, Any]:
    """`score_game` for a stored run."""
    if not (seats := seats_of(venv)):
        raise _not_a_game(config)
    if n_tries:
        raise InputError("--best-of is for problems without an opponent.")
    if opponent is None and config.opponent:
        seats[0].opponent = config.opponent
    with game_filmed(venv, video) as watch:
        return score_game(agent, venv, config, seed, opponent, watch)


def play(
    venv: Any,
    player: Player,
    opponent: Player,
    n_games: int,
    seed: int,
    watch: Callable[[Game], None] | None = None,
) -> list[Result]:
    """A match on the VecEnv's games, which the same seed repeats."""
    seats = seats_of(venv)
    require_same_view(venv)
    with _seeded(seed):
        games = [seat.game for seat in seats]
        return play_match(games, player, opponent, seats[0].seats, n_games, seed, watch)


def is_ahead(result: Mapping[str, Any], other: Mapping[str, Any], clearly: bool = False) -> bool:
    """The fixed opponents decide where they tell the two apart, and else the rating does.

    Good agents all beat random play, so those results alone would pick among them by luck.
    """
    gap = result["mean_return"] - other["mean_return"]
    variance = sum(each["std_return"] ** 2 / each["episodes"] for each in (result, other))
    if abs(gap) > STANDARD_ERRORS * math.sqrt(variance):
        return bool(gap > 0)
    if "rating" in result and "rating" in other:
        return bool(result["rating"] > other["rating"] + clearly * _CLEAR_RATING_GAP)
    return gap > 0 and not clearly


def logged(result: Mapping[str, Any]) -> dict[str, float]:
    """By their names in the run's log."""
    metrics: dict[str, float] = {}
    for name, scores in result.get("opponents", {}).items():
        parts = {name: scores} | {f"{name}/{seat}": s for seat, s in scores["seats"].items()}
        for part, figures in parts.items():
            keys = (*(f"{outcome}_rate" for outcome in OUTCOMES), "mean_return")
            metrics |= {f"versus/{part}/{key}": figures[key] for key in keys}
    return metrics


def _not_a_game(config: RunConfig) -> InputError:
    return InputError(f"{config.env} is not a turn-based game, so it has no opponent.")


def _table(scores: Mapping[str, Any]) -> Table:
    rows = [["Against", "Games", "Won", "Drawn", "Lost", "Return"]]
    for name, whole in scores.items():
        seats = {f"{name}, as {seat}": figures for seat, figures in whole["seats"].items()}
        for label, figures in ({name: whole} | seats).items():
            rates = (f"{figures[f'{outcome}_rate']:.1%}" for outcome in OUTCOMES)
            rows.append([label, str(figures["episodes"]), *rates, f"{figures['mean_return']:.3g}"])
    return rows


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Models and users' functions draw from the global generators, which training uses too."""
    states = random.getstate(), np.random.get_state()
    with th.random.fork_rng(range(th.cuda.device_count()) if th.cuda.is_initialized() else []):
        random.seed(seed)
        np.random.seed(seed)
        th.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
