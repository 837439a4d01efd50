"""Runs of one turn-based game, each against each."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from itertools import combinations
from typing import Any

from sb3x.envs.turns.match import Result, summarise
from sb3x.envs.turns.players import ModelPlayer
from sb3x.errors import InputError
from sb3x.experiments.compare.runs import Group, Run
from sb3x.games.scores import play
from sb3x.run.build import threads_for
from sb3x.run.env_source import EnvSource
from sb3x.run.folder import ModelChoice
from sb3x.run.stored import load

_GAMES_A_RUN, _LEAST_GAMES_A_PAIR = 600, 24  # Two, three, four or six seats share these evenly.
_BOARDS = 60


def round_robins(groups: Sequence[Group], model: ModelChoice) -> dict[str, list[Any]]:
    """One for each game, with its arguments, that has two finished runs or more."""
    by_game = defaultdict(list)
    for group in groups:
        for run in group.runs:
            if "opponents" in run.result:
                by_game[group.env, repr(sorted(run.config.env_kwargs.items()))].append(run)
    tables, notes = [], []
    for (env, _), runs in by_game.items():
        try:
            tables += [{"env": env, "runs": _standings(runs, model)}] if len(runs) > 1 else []
        except InputError as error:
            notes.append(f"The runs on {env} play no round robin. {error}")
    return {"round_robins": tables, "notes": notes}


def _standings(runs: Sequence[Run], model: ModelChoice) -> list[dict[str, Any]]:
    """The best first, by its mean return. `against` has its results against each other run."""
    players = [ModelPlayer(load(run.path, model), str(run.path)) for run in runs]
    n_games = max(_GAMES_A_RUN // (len(runs) - 1) // 12 * 12, _LEAST_GAMES_A_PAIR)
    config, results = runs[0].config, defaultdict[str, dict[str, list[Result]]](dict)
    venv = EnvSource(config.env).make(config.env_kwargs, _BOARDS, seed=0)
    with closing(venv), threads_for(venv):
        for pair in combinations(players, 2):
            # With three seats or more, one against the rest is not the same match both ways.
            for own, other in (pair, pair[::-1]):
                results[own.name][other.name] = play(venv, own, other, n_games, seed=0)
    rows = [
        {
            "run": name,
            **summarise([result for games in matches.values() for result in games]),
            "against": {other: summarise(games) for other, games in matches.items()},
        }
        for name, matches in results.items()
    ]
    return sorted(rows, key=lambda row: -row["mean_return"])
