"""Finds where a stopped run can go on from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces

from sb3x.algorithms.finite import require_finite_weights
from sb3x.config.fields import linear_ends
from sb3x.config.resume import allowed_changes, asks_for_more
from sb3x.config.run_config import RunConfig
from sb3x.errors import InputError, notify
from sb3x.files import remove_drafts
from sb3x.run.agent import Agent
from sb3x.run.checkpoint.learner import (
    Progress,
    copy_normalization,
    copy_weights,
    random_state_kept,
    restore_from_model,
    restore_state,
)
from sb3x.run.checkpoint.origin import Origin
from sb3x.run.checkpoint.store import Checkpoint, DamageError, checkpoints_of
from sb3x.run.folder import RunFolder, numbered
from sb3x.run.stored import load


@dataclass
class Start:
    """By default, that of a new run."""

    progress: Progress
    steps: int = 0
    facts: dict[str, Any] = field(default_factory=dict)
    """A checkpoint's, if it starts from one."""
    is_over: bool = False
    """Whether training had ended, and only the result is still to be written."""
    state: Path | None = None
    saved: Agent | None = None
    """If there is no state, but only a model."""
    changed: set[str] = field(default_factory=set)
    """The settings that the checkpoint had otherwise."""

    def restore(self, model: BaseAlgorithm, others: dict[str, Any], origin: Origin) -> None:
        if self.state is not None:
            restore_state(self.state, model, others, origin, self.changed)
        elif self.saved is not None:
            restore_from_model(self.saved, model)


def find_start(run: RunFolder, config: RunConfig, model: BaseAlgorithm) -> Start:
    """The newest whole checkpoint, or else the newest model. `model` gets its weights."""
    damaged: list[Path] = []
    checkpoints = checkpoints_of(run)
    start = _from_checkpoint(checkpoints, config, model, damaged)
    if start is None:
        bare = [each for each in checkpoints if not each.holds_state]
        start = _from_model([run, *bare], config, model, damaged)
    if start is None and damaged:
        raise InputError(
            f"{run.path} cannot resume, since all that it saved is damaged. To start it again from "
            f"step 0, delete {', '.join(map(str, damaged))}."
        )
    if start is None:
        notify(f"{run.path} stopped before its first checkpoint, so it starts again from step 0.")
        start = Start(Progress(config.n_timesteps))
    if config.n_timesteps <= start.steps and config.n_timesteps != run.read_config().n_timesteps:
        raise InputError(
            f"{run.path} has done {start.steps} steps, so -n must be larger than that. It counts "
            "from the start of the run."
        )
    _report_spent_rates(config, start, model)
    for path in damaged:
        if path.is_dir():  # So that it does not count among those kept, and is there to look at.
            path.replace(numbered(run.checkpoints, f"damaged-{path.name}-"))
    remove_drafts(run.path)
    remove_drafts(run.checkpoints)
    return start


def take_from_another_run(run: str, model: BaseAlgorithm) -> None:
    """Its best model's weights and normalisation. Optimizers and schedules start anew."""
    with random_state_kept(model):
        saved = load(run)
    if saved.scaler and not Agent.in_training(model).scaler:
        raise InputError(f"{run} learnt on normalised observations, so this run needs them too.")
    try:
        copy_weights(saved.model, model, with_optimizers=False)
    except RuntimeError as error:
        raise InputError(
            f"This run cannot start from {run}, whose nets are for {saved.model.observation_space} "
            f"and {saved.model.action_space}, or of another shape. {' '.join(str(error).split())}"
        ) from error
    copy_normalization(saved, model)


def _from_checkpoint(
    checkpoints: list[Checkpoint], config: RunConfig, model: BaseAlgorithm, damaged: list[Path]
) -> Start | None:
    while any(each.holds_state for each in checkpoints):
        checkpoint, *checkpoints = checkpoints
        try:
            facts = checkpoint.read_facts()
        except DamageError as error:
            notify(f"The checkpoint {checkpoint.path} is damaged, and is passed over: {error}.")
            damaged.append(checkpoint.path)
            continue
        before, steps = checkpoint.read_config(), facts["timesteps"]
        changed = set(allowed_changes(before, config))
        saved = Agent.read(checkpoint.last_model, config.algorithm, "cpu")
        _take_weights(saved, model, checkpoint.last_model)
        progress = Progress(**facts["progress"]).extended(steps, config.n_timesteps)
        is_over = facts["is_over"] and not asks_for_more(before, config)
        return Start(progress, steps, facts, is_over, checkpoint.state, changed=changed)
    return None


def _from_model(
    folders: list[RunFolder], config: RunConfig, model: BaseAlgorithm, damaged: list[Path]
) -> Start | None:
    """`folders` are the run, and then its checkpoints from the newest."""
    found = []
    for folder in folders:
        if folder.path in damaged or not (path := folder.last_model).is_file():
            continue
        try:
            saved = Agent.read(path, config.algorithm, "cpu")
            require_finite_weights(saved.model)
        except (InputError, FloatingPointError) as error:
            notify(f"{path} is damaged, and is passed over. {error}")
            damaged.append(folder.path if isinstance(folder, Checkpoint) else path)
            continue
        found.append((path, saved))
        if isinstance(folder, Checkpoint):
            break
    if not found:
        return None
    path, saved = max(found, key=lambda pair: pair[1].model.num_timesteps)
    _take_weights(saved, model, path)
    notify(
        f"There is no whole checkpoint, so the run goes on from {path}, with its weights, "
        "optimizers and counters. Episodes and replay start afresh."
    )
    steps, remaining = int(saved.model.num_timesteps), saved.model._current_progress_remaining
    return Start(Progress(config.n_timesteps, steps, max(remaining, 0.0)), steps, saved=saved)


def _take_weights(saved: Agent, model: BaseAlgorithm, path: Path) -> None:
    assert model.env is not None
    try:
        if saved.item_names != (names := Agent.in_training(model).item_names):
            raise ValueError(f"It was trained on {saved.item_names}, and not {names}.")
        check_for_correct_spaces(model.env, saved.model.observation_space, saved.model.action_space)
        copy_weights(saved.model, model)
    except (RuntimeError, ValueError) as error:
        raise InputError(f"{path} does not fit the run's env as it is now. {error}") from error


def _report_spent_rates(config: RunConfig, start: Start, model: BaseAlgorithm) -> None:
    if start.progress.remaining_at_start > 0 or start.steps >= config.n_timesteps:
        return
    if (
        callable(rate := model.learning_rate)
        and not rate(0.0)
        and not linear_ends(config.hyperparams.get("learning_rate"))
    ):
        notify(
            "The learning_rate's function has run down to 0, and stays there, so more steps teach "
            "nothing. To go on learning, resume with another learning_rate."
        )
    for name, value in config.hyperparams.items():
        if (ends := linear_ends(value)) and not ends[1] and name.endswith(("rate", "clip_range")):
            notify(
                f"{name}={value} has run down to 0, and stays there, so more steps teach nothing. "
                f"To go on learning, resume with, say, --hyperparams {name}={ends[0] / 10:.3g}"
            )
