"""The competing groups of a run, and what is reported of a team."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.run_config import Group, RunConfig
from sb3x.errors import InputError, unknown
from sb3x.multiagent.base import roster_of
from sb3x.multiagent.competition import Competition, group_means


def learners_of_groups(config: RunConfig, venv: VecEnv) -> dict[str, Group] | None:
    """The learner of each group, or None if one learner plays all the agents."""
    given, roster = config.groups, roster_of(venv)
    can_compete = config.algorithm.for_teams or config.algo == "random"
    competes = config.algorithm.for_teams and roster is not None and roster.competitive
    if given == "together" or (given == "auto" and not competes):
        return None
    if roster is None:
        raise InputError(f"groups are set, but {config.env} is not a team, and has none.")
    names = list(roster.groups)
    if isinstance(given, list):
        if len(given) != len(names):
            raise InputError(
                f"{len(given)} learners were given, but the groups of {config.env} are "
                f"{', '.join(names)}."
            )
        return dict(zip(names, given, strict=True))
    named = given if isinstance(given, dict) else {}
    for name in named:
        if name not in names:
            raise unknown(f"{config.env} group", name, names)
    if len(named) < len(names) and not can_compete:
        raise InputError(f"A group needs a multi-agent algorithm or random, not {config.algo}.")
    default = Group(algo=config.algo, hyperparams=config.hyperparams)
    return {name: named.get(name, default) for name in names}


def team_scores(
    model: BaseAlgorithm | None, venv: VecEnv, last_infos: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """From the last `info` of each episode: the win rate, and each competing group's return."""
    roster = roster_of(venv)
    if roster is None or not last_infos:
        return {}
    scores: dict[str, Any] = {}
    if all("is_success" in info for info in last_infos):
        scores["win_rate"] = float(np.mean([info["is_success"] for info in last_infos]))
    is_competition = isinstance(model, Competition)
    if (roster.competitive or is_competition) and "agent_returns" in last_infos[0]:
        returns = np.mean([info["agent_returns"] for info in last_infos], axis=0)
        scores["group_returns"] = group_means(roster, returns)
    if isinstance(model, Competition):
        scores["learning_groups"] = model.learning_groups
    return scores
