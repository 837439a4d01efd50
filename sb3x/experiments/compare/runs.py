"""Finds run folders, reads them, and groups those that differ in their seed alone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, notify, unreadable
from sb3x.experiments import settings
from sb3x.experiments.jobs.store import SET_ASIDE
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.report import EVALUATION, STEPS, TRAINING


@dataclass(frozen=True)
class Run:
    path: Path
    config: RunConfig
    result: dict[str, Any]
    curves: dict[str, np.ndarray]
    """By metric, rows of steps and a value."""

    def score(self, model: ModelChoice) -> float:
        last = self.curves[EVALUATION][-1:, 1]
        score = self.result.get("mean_return") if model == "best" else next(iter(last), None)
        if not isinstance(score, int | float) or not math.isfinite(score):
            raise InputError(f"{self.path} has finished, but its {model} model has no score.")
        return float(score)


@dataclass(frozen=True)
class Group:
    env: str
    name: str
    """The algorithm, and the settings that tell the group from the others on its env."""
    runs: list[Run]


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """Each path is a run folder, or has some below it."""
    folders: dict[Path, Path] = {}
    for path in paths:
        if not path.expanduser().exists():
            raise InputError(f"{path} does not exist.")
        found = list(_run_folders(path.expanduser()))
        if not found and path.is_file():  # As `runs/*` may give.
            notify(f"{path} is not a folder, and is left out.")
        elif not found:
            notify(f"{path} holds no run, and is left out.")
        folders |= {folder.resolve(): folder for folder in found}
    if not folders:
        raise InputError("There are no runs to compare. A run folder has a config.yaml.")
    return [_read_run(RunFolder(folder)) for folder in folders.values()]


def group_runs(runs: Sequence[Run]) -> list[Group]:
    by_env = defaultdict(list)
    for run in runs:
        by_env[run.config.env].append(run)
    short_names = _brief_names(by_env)
    groups = []
    for env, env_runs in by_env.items():
        by_name = defaultdict(list)
        for run, name in zip(env_runs, _names(env_runs), strict=True):
            by_name[name].append(run)
        groups += [Group(short_names[env], name, members) for name, members in by_name.items()]
    return groups


def _names(runs: Sequence[Run]) -> list[str]:
    """Algorithms differ in most settings, so only those of the env count between them."""
    flat = [settings.that_matter(run.config) for run in runs]
    of_env = [key for key in settings.differing(flat) if key.startswith("env_kwargs.")]
    by_algo = defaultdict(list)
    for run, values in zip(runs, flat, strict=True):
        by_algo[run.config.algo].append(values)
    keys = {algo: [*settings.differing(members), *of_env] for algo, members in by_algo.items()}
    names, algos = [], _brief_names(by_algo)
    for run, values in zip(runs, flat, strict=True):
        shown = {key: values[key] for key in keys[run.config.algo] if key in values}
        names.append(f"{algos[run.config.algo]} {settings.describe(shown)}".rstrip())
    return names


def _brief_names(references: Iterable[str]) -> dict[str, str]:
    """Unless two would then be alike."""
    names = {each: settings.brief(each) for each in references}
    return names if len(set(names.values())) == len(names) else {each: each for each in names}


def _run_folders(path: Path) -> Iterator[Path]:
    try:
        if RunFolder(path).config.is_file():
            yield path
        elif path.is_dir():
            for child in sorted(path.iterdir()):
                is_set_aside = child.name in SET_ASIDE and not RunFolder(child).config.exists()
                if not (child.name.startswith(".") or is_set_aside):
                    yield from _run_folders(child)
    except OSError as error:
        raise unreadable(path, error) from error


def _read_run(folder: RunFolder) -> Run:
    try:
        config = folder.read_config()
    except InputError as error:
        raise InputError(f"Cannot compare {folder.path}: {error}") from error
    progress = folder.read_progress().reindex(columns=[STEPS, TRAINING, EVALUATION])
    progress = progress.apply(pd.to_numeric, errors="coerce").replace([np.inf, -np.inf], np.nan)
    curves = {
        metric: progress[[STEPS, metric]].dropna().to_numpy(float)
        for metric in (TRAINING, EVALUATION)
    }
    return Run(folder.path, config, folder.read_result(), curves)
