"""A trained model, with what it needs to act in the user's own env."""

import copy
import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from pickle import PickleError
from typing import Any, Self
from zipfile import BadZipFile

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from sb3x.config.algorithm import Algorithm
from sb3x.config.run_config import Call
from sb3x.errors import InputError, MaskError, notify
from sb3x.files import written_aside
from sb3x.multiagent.competition import Competition
from sb3x.networks.sets.base import SetBase
from sb3x.run.env_source import task_of, wrap
from sb3x.run.normalization import ObservationScaler
from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers.action_layout import ActionLayout, BoxLayout
from sb3x.wrappers.dependent_masks import AnyMasks, given_masks
from sb3x.wrappers.set_layout import by_key
from sb3x.wrappers.space_json import same_structure
from sb3x.wrappers.stack import MASK_METHOD

# Inside the model's zip, where SB3 ignores it, so that the two cannot get out of step.
EXTRAS = "sb3x.json"
_FORMAT_VERSION = 2
_UNLOADABLE = (OSError, KeyError, ValueError, ImportError, RuntimeError, BadZipFile, PickleError)


@dataclass
class Agent:
    """Takes the env's raw observations, and gives the env's own actions."""

    model: BaseAlgorithm
    scaler: ObservationScaler | None = None
    adaptation: Adaptation = field(default_factory=Adaptation)
    item_names: tuple[str, ...] | None = None
    """What its env's `Task` calls the columns of its observations, such as assets."""
    decodes_with_masks: bool = False
    """Whether masks steered the decoding of its flat Box in training."""
    wrappers: Sequence[Call] = ()
    return_variance: float | None = None
    """What `VecNormalize` scaled its rewards by, and so its values."""
    _resized: dict[int, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    assets = property(attrgetter("item_names"))

    @classmethod
    def in_training(cls, model: BaseAlgorithm) -> Self:
        """The model with its env's normalisation as it stands now."""
        assert model.env is not None
        return cls.on(model, model.env)

    @classmethod
    def on(cls, model: BaseAlgorithm, venv: VecEnv) -> Self:
        normalizer, adaptation = unwrap_vec_normalize(venv), Adaptation.of(venv)
        is_masked = isinstance(adaptation.actions, BoxLayout) and venv.has_attr(MASK_METHOD)
        variance = float(normalizer.ret_rms.var) if normalizer and normalizer.norm_reward else None
        scaler, names = ObservationScaler.of(normalizer), task_of(venv).item_names
        return cls(model, scaler, adaptation, names, is_masked, return_variance=variance)

    @property
    def action_start(self) -> np.ndarray | None:
        """What the env's actions start at, where `make_vec_env` numbered them from 0."""
        return self.adaptation.action_start

    @property
    def action_space(self) -> spaces.Space[Any]:
        space = self.model.action_space
        if self.action_start is not None and isinstance(space, spaces.Discrete):
            return spaces.Discrete(space.n, start=int(self.action_start))
        if self.action_start is not None and isinstance(space, spaces.MultiDiscrete):
            return spaces.MultiDiscrete(space.nvec, start=self.action_start)
        return self.adaptation.actions.space if self.adaptation.actions else space

    @property
    def masks_its_box(self) -> bool:
        """Whether the model takes masks on the choices in a flat Box, as P-DQN does."""
        return getattr(self.model, "masks_its_box", False)

    @property
    def _asks_for_masks(self) -> bool:
        """Whether the model itself gives a notice if it gets none for its Box."""
        is_dependent = self.masks_its_box and getattr(self.model, "choice_starts", None)
        return bool(is_dependent) or hasattr(self.model, "predict_flat")

    @property
    def is_resizable(self) -> bool:
        """Whether its weights suit any number of items, as `TiltPolicy`'s do."""
        return hasattr(self.model.policy, "for_observations")

    def wrap(self, env: gym.Env) -> gym.Env:
        """The env under the run's `wrappers`, whose observations `predict` needs."""
        return wrap(env, self.wrappers)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, Any]:
        """SB3's `predict`. Returns the action, or one for each of a batch, and the next state.

        :param observation: as the env gives it, or a batch of those.
        :param state: what the last call returned, for a recurrent policy.
        :param episode_start: for each of the batch, whether its state starts anew.
        :param deterministic: take the best action, and not one drawn from the policy.
        :param action_masks: which actions are legal, flat or in the action's own structure; or
            the env's method `action_masks_after`.
        """
        agent = self
        if self.is_resizable and np.ndim(observation):
            if (size := np.shape(observation)[-1]) not in self._resized:
                self._resized[size] = self._resize(size)
            agent = self._resized[size]
        try:
            return agent._predict(observation, state, episode_start, deterministic, action_masks)
        except (AssertionError, ValueError) as error:
            if self.wrappers:
                error.add_note("This run has wrappers: take observations from agent.wrap(env).")
            raise

    def _predict(
        self,
        observation: Any,
        state: Any,
        episode_start: Any,
        deterministic: bool,
        action_masks: Any,
    ) -> tuple[Any, Any]:
        if self.adaptation.observations is not None:
            observation = self.adaptation.observations(observation)
        if self.scaler is not None:
            observation = self.scaler(observation)
        layout = self.adaptation.actions
        if layout is not None and action_masks is not None:
            action_masks = self._flat_masks(layout, action_masks, observation)
        elif layout is not None and self.decodes_with_masks and not self._asks_for_masks:
            notify(
                "This model was trained with action masks, but predict() got none, so its action "
                "may be illegal. Pass action_masks=."
            )
        is_for_model = self.masks_its_box or not isinstance(layout, BoxLayout)
        masks = {"action_masks": action_masks} if is_for_model and action_masks is not None else {}
        predict = getattr(self.model, "predict_flat", self.model.predict)
        actions, state = predict(observation, state, episode_start, deterministic, **masks)
        if layout is not None:
            return _decoded(layout, actions, action_masks), state
        return actions if self.action_start is None else actions + self.action_start, state

    def for_vec_env(self, venv: VecEnv) -> Self:
        """The agent without the flattening that `venv` does by itself, and on its items."""
        if self.is_resizable and (shape := venv.observation_space.shape):
            return self._resize(shape[-1], venv)
        agent = self.on_rows_of(venv)
        ours, theirs = agent.adaptation, Adaptation.of(venv)
        for name in ("actions", "observations"):
            trained, given = getattr(ours, name), getattr(theirs, name)
            if trained and given and not same_structure(trained.space, given.space):
                raise InputError(
                    f"The model was trained on the {name} {trained.space}, but the env has "
                    f"{given.space}."
                )
        is_flat = ours.actions and ours.actions.flat_space == venv.action_space
        left = replace(
            ours,
            actions=None if is_flat else ours.actions,
            observations=None if theirs.observations else ours.observations,
        )
        return replace(agent, adaptation=left)

    def on_rows_of(self, venv: VecEnv) -> Self:
        """With a `SetPolicy`, the agent for as many rows as that env has."""
        model: Any = self.model
        is_same = venv.observation_space == model.observation_space
        if is_same or not isinstance(model.policy, SetBase):
            return self
        view = model.for_space(venv.observation_space)
        return replace(self, model=view, adaptation=Adaptation.of(venv))

    def _resize(self, size: int, venv: VecEnv | None = None) -> Self:
        """The agent for observations of that size."""
        model: Any = copy.copy(self.model)
        if (policy := model.policy.for_observations(size, venv)) is None:
            return self
        model.policy, model.action_space = policy, policy.action_space
        model.observation_space = policy.observation_space
        return replace(self, model=model, item_names=None)

    def require_fit(self, venv: VecEnv, env: str) -> None:
        layout = Adaptation.of(venv).actions
        # Runs from before integer Boxes were flattened have the env's own space.
        is_unflattened = layout is not None and layout.space == self.model.action_space
        try:
            model = self.for_vec_env(venv).model
            action_space = venv.action_space if is_unflattened else model.action_space
            check_for_correct_spaces(model._wrap_env(venv), model.observation_space, action_space)
        except ValueError as error:
            raise InputError(f"The model does not fit {env} as it is set now. {error}") from error

    def save(self, path: Path) -> None:
        extras = {
            "format_version": _FORMAT_VERSION,
            "normalization": None if self.scaler is None else self.scaler.to_json(),
            "assets": self.item_names,
            "return_variance": self.return_variance,
            "decodes_with_masks": self.decodes_with_masks,
            "is_competition": isinstance(self.model, Competition),
            **self.adaptation.to_json(),
        }
        with written_aside(path) as draft:
            self.model.save(draft)
            with zipfile.ZipFile(draft, "a") as archive:
                archive.writestr(EXTRAS, json.dumps(extras))

    @classmethod
    def read(cls, path: Path, algorithm: Algorithm, device: str) -> Self:
        """A plain zip, from `model.save`, has none of the extras."""
        try:
            with zipfile.ZipFile(path) as archive:
                extras = json.loads(archive.read(EXTRAS)) if EXTRAS in archive.namelist() else {}
            if extras.get("format_version", 0) > _FORMAT_VERSION:
                raise InputError("it needs a newer sb3x")
            adaptation = Adaptation.from_json(extras)
            kind = Competition if extras.get("is_competition") else algorithm.load_class()
            model = kind.load(path, device=device)
        except _UNLOADABLE as error:
            raise InputError(f"Cannot load {path} as {algorithm.name}: {error}.") from error
        normalization, names = extras.get("normalization"), extras.get("assets")
        return cls(
            model,
            normalization and ObservationScaler.from_json(normalization),
            adaptation,
            None if names is None else tuple(names),
            extras.get("decodes_with_masks", False),
            return_variance=extras.get("return_variance"),
        )

    def _flat_masks(self, layout: ActionLayout, masks: Any, observation: Any) -> AnyMasks:
        """As a batch, even for one observation."""
        if layout.masks is None:
            raise MaskError(f"Actions in {layout.space} cannot be masked.")
        seen, is_batch = self.model.policy.obs_to_tensor(observation)
        n_envs = len(next(iter(by_key(seen).values()))) if is_batch else None
        return given_masks(layout.masks, masks, n_envs)


def _decoded(layout: ActionLayout, actions: np.ndarray, masks: AnyMasks | None) -> Any:
    rows = repeat(None) if masks is None else iter(layout.masks_for(actions, masks))
    if np.shape(actions) == layout.flat_space.shape:
        return layout.decode(actions, next(rows))
    decoded = [layout.decode(action, mask) for action, mask in zip(actions, rows, strict=False)]
    return decoded if isinstance(layout.space, spaces.Dict | spaces.Tuple) else np.array(decoded)
