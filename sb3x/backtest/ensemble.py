"""What a back-test or an order is of: one run's agent, or a sweep's seeds as one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.run_config import RunConfig
from sb3x.envs.portfolio.orders import HOLD
from sb3x.errors import InputError, notify
from sb3x.experiments.compare.runs import group_runs, read_runs
from sb3x.run.agent import Agent
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.stored import open_model


class Member(NamedTuple):
    name: str
    folder: RunFolder
    config: RunConfig
    agent: Agent


@dataclass
class Ensemble:
    """Agents that decide together, on one portfolio. One alone decides as it would."""

    members: Sequence[Member]
    trials: Sequence[Member] = ()
    """Of a sweep: all its runs, of which the members are those of one setting."""

    @property
    def first(self) -> Member:
        return self.members[0]

    def for_vec_env(self, venv: VecEnv) -> Self:
        fitted = [each._replace(agent=each.agent.for_vec_env(venv)) for each in self.members]
        return replace(self, members=fitted)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        answers = [
            member.agent.predict(observation, own, episode_start, deterministic, action_masks)
            for member, own in zip(self.members, state or [None] * len(self.members), strict=True)
        ]
        actions, states = zip(*answers, strict=True)
        return agree(np.array(actions), self.first.agent.action_space), states


def agree(actions: np.ndarray, space: spaces.Space[Any]) -> np.ndarray:
    """From `[agent, env, ...]`. The result is legal if all of those are."""
    if isinstance(space, spaces.Box):
        return actions.mean(axis=0)
    if isinstance(space, spaces.Discrete):
        return np.array([Counter(votes).most_common(1)[0][0] for votes in actions.T])
    return HOLD + np.trunc(np.median(actions, axis=0) - HOLD).astype(int)


def open_ensemble(path: Path, model: ModelChoice) -> Ensemble:
    """Of a sweep with several settings, it is the one that did best on the validation split."""
    if RunFolder(path).config.exists() or not path.is_dir():
        return Ensemble([_open("agent", path, model)])
    runs = read_runs([path])
    finished = [run for run in runs if "data" in run.result]
    if not finished:
        raise InputError(f"{path} holds no finished run on a portfolio.")
    if len(finished) < len(runs):
        notify(f"{len(runs) - len(finished)} runs are left out: unfinished, or on other envs.")
    groups = group_runs(finished)
    best = max(groups, key=lambda group: fmean(run.score(model) for run in group.runs))
    if len(groups) > 1:
        notify(f"The ensemble is of {best.name} on {best.env}, which did best on validation.")
    trials, counts = {}, Counter[str]()
    for group in groups:
        for run in sorted(group.runs, key=lambda run: run.config.seed):
            name = f"seed_{run.config.seed}"
            name = f"{group.env}: {group.name}, seed {run.config.seed}" if len(groups) > 1 else name
            counts[name] += 1
            name += f" ({counts[name]})" if counts[name] > 1 else ""
            trials[run.path] = _open(name, run.path, model)
    members = [member for path, member in trials.items() if path in {run.path for run in best.runs}]
    return Ensemble(members, list(trials.values()))


def _open(name: str, path: Path, model: ModelChoice) -> Member:
    folder = RunFolder(path)
    folder.read_config()  # A plain zip has no splits and no assets.
    config, agent, _ = open_model(path, model)
    if agent.item_names is None:
        raise InputError(
            f"Only a portfolio run can be back-tested or give orders, and {path} trained on "
            f"{config.env}. Use `sb3x evaluate`."
        )
    return Member(name, folder, config, agent)
