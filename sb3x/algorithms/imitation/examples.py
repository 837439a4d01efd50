"""Steps with the expert's actions, from a rule in the model's env or from a record."""

import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv, VecTransposeImage

from sb3x.algorithms.base import MaskedAlgorithm
from sb3x.algorithms.rules import RuleAgent
from sb3x.envs.task import Rule
from sb3x.errors import InputError, MaskError, unknown, unreadable
from sb3x.vec.adaptation import Adaptation, action_layout_of
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.raw_view import RawView
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.set_layout import WHOLE, by_key

_COLUMNS = ("observations", "actions", "action_masks", "episode_starts")
_FORMS = (
    "The expert is a function of an observation and its mask; a list of steps, each (observation, "
    "action) or (observation, action, mask); or a dict or an .npz file of observations and actions."
)
# A round waits for its episodes to end, but no more than this many times its own length.
_LONGEST_WAIT = 10


class Examples(NamedTuple):
    """Each episode's steps are in a row. All is in the model's spaces, but not yet normalised."""

    observations: dict[str, np.ndarray]
    actions: np.ndarray
    """Choices count from 0."""
    masks: np.ndarray | None
    starts: np.ndarray
    """True where a step does not follow from the one before it."""

    def joined(self, other: "Examples") -> "Examples":
        def join(first: Any, second: Any) -> Any:
            if isinstance(first, dict):
                return {key: join(first[key], second[key]) for key in first}
            return None if first is None else np.concatenate([first, second])

        return Examples(*map(join, self, other))


def play(model: MaskedAlgorithm, rule: Rule, n_steps: int, follows_rule: bool) -> Examples:
    """The rule labels every step, whether it plays or the model does."""
    venv: Any = model.env
    seen, state = venv.reset(), None
    expert, view = RuleAgent(rule, venv), RawView(venv)
    reader = MaskReader(venv, seen, through_box=True)
    takes_masks = model._mask_layout() is not None
    model.trained_with_masks = takes_masks and reader.has_masks
    steps: list[Any] = []
    starts, n_ended = np.ones(venv.num_envs, bool), 0
    while (done := len(steps) * venv.num_envs) < n_steps or (
        n_ended < venv.num_envs and done < _LONGEST_WAIT * n_steps
    ):
        raw, masks = view.observations(seen), reader.read()
        actions = labels = expert.predict(_channels_last(venv, raw), masks)[0]
        masks = masks if takes_masks else None
        met = _masks_along(labels, masks, venv) if isinstance(masks, DependentMasks) else masks
        steps.append((by_key(raw), _checked(labels, met, venv, "The rule"), met, starts))
        if not follows_rule:
            actions, state = model.predict(seen, state, starts, action_masks=masks)
        reader.expect(actions)
        seen, _, starts, infos = venv.step(actions)
        reader.observe(infos)
        n_ended += starts.sum()
    observations, *columns = zip(*steps, strict=True)
    parts = {key: _env_by_env([each[key] for each in observations]) for key in observations[0]}
    return Examples(parts, *map(_env_by_env, columns))


def recorded(model: MaskedAlgorithm, record: Any) -> Examples:
    """`record` is in the env's own spaces."""
    venv: Any = model.env
    columns, adaptation = _columns(record), Adaptation.of(venv)
    observations, actions, masks, starts = map(columns.get, _COLUMNS)
    if observations is None or actions is None or not len(actions):
        raise InputError(f"The record has no observations, or no actions. {_FORMS}")
    if isinstance(observations, Mapping):
        rows = zip(*observations.values(), strict=False)
        observations = [dict(zip(observations, row, strict=True)) for row in rows]
    lengths = {len(each) for each in (observations, actions, masks, starts) if each is not None}
    if len(lengths) > 1:
        raise InputError(f"The record's columns differ in length: {sorted(lengths)}.")
    if adaptation.observations is not None:
        observations = map(adaptation.observations, observations)
    flat = list(map(by_key, observations))
    try:
        parts = {
            key: _as_part([each[key] for each in flat], part, _is_transposed(venv, key))
            for key, part in by_key(venv.observation_space).items()
        }
        actions = _as_part([adaptation.encode(each) for each in actions], venv.action_space)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The record does not fit the env's {venv.observation_space} and {venv.action_space}: "
            f"{error!r}"
        ) from error
    layout = MaskLayout.of(venv.action_space)
    masks = layout.stack(masks, len(masks), "The record") if layout and masks is not None else None
    starts = np.zeros(len(actions), bool) if starts is None else np.array(starts, bool)
    starts[0] = True
    return Examples(parts, _checked(actions, masks, venv, "The record"), masks, starts)


def _masks_along(actions: np.ndarray, masks: DependentMasks, venv: VecEnv) -> np.ndarray:
    if layout := action_layout_of(venv):
        return layout.masks_for(actions, masks)
    return masks.along(actions - getattr(venv.action_space, "start", 0))


def _columns(record: Any) -> dict[str, Any]:
    if isinstance(record, str | os.PathLike):
        record = _read_npz(Path(record).expanduser())
    is_steps = isinstance(record, Sequence) and all(isinstance(x, tuple | list) for x in record)
    if is_steps and set(map(len, record)) in ({2}, {3}):
        named = zip(_COLUMNS, zip(*record, strict=True), strict=False)
        return {name: each for name, each in named if each[0] is not None}
    if not isinstance(record, Mapping):
        raise InputError(_FORMS)
    columns: dict[str, Any] = {}
    for key, values in record.items():
        name, _, part = key.partition("/")
        if name not in _COLUMNS:
            raise unknown("column of the record", name, _COLUMNS)
        columns[name] = {**columns.get(name, {}), part: values} if part else values
    return columns


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except OSError as error:
        raise unreadable(path, error) from error
    except (EOFError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not an .npz file of plain arrays. {_FORMS}") from error


def _as_part(values: list[Any], space: Any, is_transposed: bool = False) -> np.ndarray:
    array = np.asarray_chkfinite(values).astype(space.dtype)
    array = VecTransposeImage.transpose_image(array) if is_transposed else array
    if array.ndim > 2 and array.shape[1:] != space.shape:
        raise ValueError(f"a step has the shape {array.shape[1:]}")
    return array.reshape(len(values), *space.shape)


def _checked(actions: np.ndarray, masks: np.ndarray | None, venv: Any, source: str) -> np.ndarray:
    space = venv.action_space
    if isinstance(space, spaces.Box):
        return actions.clip(space.low, space.high)
    layout: Any = MaskLayout.of(space)
    picks = actions.reshape(len(actions), -1) - layout.start
    if (is_wrong := ((picks < 0) | (picks >= layout.sizes)).any(1)).any():
        raise InputError(f"{source} gives the action {actions[is_wrong][0]}, outside {space}.")
    is_legal = masks is None or np.take_along_axis(masks, picks + layout.offsets, 1).all(1)
    if not np.all(is_legal):
        wrong = actions[np.argmin(is_legal)]
        raise MaskError(f"{source} gives the action {wrong}, which its mask forbids.")
    return picks.reshape(actions.shape)


def _is_transposed(venv: VecEnv, key: str) -> bool:
    """SB3 puts a picture's channels first, above the env that a rule or a record knows."""
    is_on = isinstance(venv, VecTransposeImage) and not venv.skip
    return is_on and key in getattr(venv, "image_space_keys", [WHOLE])


def _channels_last(venv: VecEnv, observations: Any) -> Any:
    parts = by_key(observations).items()
    own = {k: part.transpose(0, 2, 3, 1) if _is_transposed(venv, k) else part for k, part in parts}
    return own.get(WHOLE, own)


def _env_by_env(steps: Sequence[Any]) -> Any:
    return None if steps[0] is None else np.stack(steps, 1).reshape(-1, *steps[0].shape[1:])
