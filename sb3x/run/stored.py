"""Opens a stored model: a run's, or a plain zip from `model.save`."""

import json
import os
import re
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sb3x.config.registry import ALGORITHMS, BY_CLASS_NAME
from sb3x.config.resolve import resolve_config
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, notify
from sb3x.run.agent import EXTRAS, Agent
from sb3x.run.build import import_policy_code
from sb3x.run.env_source import EnvSource
from sb3x.run.folder import ModelChoice, RunFolder


class StoredModel(NamedTuple):
    config: RunConfig
    agent: Agent
    path: Path


def load(run: str | os.PathLike[str], model: ModelChoice = "best", device: str = "cpu") -> Agent:
    """Open a run's model. A model file can run code: load only those that you trust.

    :param run: a run folder, or one of its checkpoints.
    :param model: `best` or `last`.
    :param device: where the model runs.
    """
    return open_model(run, model, device=device).agent


def open_model(
    run: str | os.PathLike[str], model: ModelChoice, device: str = "cpu", **names: str
) -> StoredModel:
    """`names` are an `env`, an `algo` and a `rule`, in place of the run's own."""
    path = Path(run).expanduser()
    if path.is_file():
        return _open_zip(path, names)
    folder = RunFolder(path)
    config = folder.read_config()
    if "env" in names:  # The run's arguments and wrappers are taken to suit it too.
        names["env"] = resolve_config([], {"algo": "random", "env": names["env"]}, False).env
    config = config.with_values(**names)
    import_policy_code(config)
    agent = Agent.read(path := folder.model(model), config.algorithm, device)
    return StoredModel(config, replace(agent, wrappers=config.wrappers), path)


def _open_zip(path: Path, names: dict[str, str]) -> StoredModel:
    try:
        with zipfile.ZipFile(path) as archive:
            data, is_plain = json.loads(archive.read("data")), EXTRAS not in archive.namelist()
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is neither a run folder nor a model's zip: {error}.") from error
    if "env" not in names:
        raise InputError(f"{path} does not say which env it is for. Pass --env, or a run folder.")
    config = resolve_config([], {"algo": _saved_by(data), "preset": False, **names}, False)
    agent = Agent.read(path, config.algorithm, "cpu")
    scaled, raw = agent.model._last_obs, agent.model._last_original_obs
    if is_plain and raw is not None and not _are_alike(scaled, raw):
        notify(
            f"{path} seems to have trained under VecNormalize, whose statistics a plain zip lacks, "
            "so it may act wrongly here. sb3x.train keeps them."
        )
    return StoredModel(config, agent, path)


def on_env(stored: StoredModel, env_kwargs: dict[str, Any]) -> Agent:
    """A plain zip does not say how its env's spaces were flattened, so this asks the env."""
    agent, config = stored.agent, stored.config
    with zipfile.ZipFile(stored.path) as archive:
        if EXTRAS in archive.namelist():
            return agent
    with closing(EnvSource(config.env).make(env_kwargs, 1, config.seed)) as venv:
        return (
            Agent.on(agent.model, venv) if agent.model.action_space == venv.action_space else agent
        )


def _saved_by(data: dict[str, Any]) -> str:
    """A stock zip names no class, so it is the one whose arguments and policy fit best."""
    if (name := data.get("saved_by")) in BY_CLASS_NAME:
        return BY_CLASS_NAME[name].name
    home = re.split(r"[._]", data.get("policy_class", {}).get("__module__", ""))

    def likeness(name: str) -> tuple[bool, int]:
        arguments = ALGORITHMS[name].arguments.keys()
        return name.split("_")[0] in home, len(arguments & data.keys()) - len(
            arguments - data.keys()
        )

    return max(ALGORITHMS, key=likeness)


def _are_alike(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return all(_are_alike(first[key], second[key]) for key in first)
    return np.array_equal(np.sort(first, None), np.sort(second, None))  # Images may be transposed.
