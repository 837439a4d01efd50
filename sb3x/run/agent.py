"""A trained model, with what it needs to act in the user's own env."""

import copy
import json
import os
import pickle
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import check_for_correct_spaces
from stable_baselines3.common.vec_env import VecEnv

from sb3x.config.algorithm import Algorithm
from sb3x.config.run_config import Wrapper
from sb3x.errors import InputError, MaskError, notify
from sb3x.files import written_aside
from sb3x.multiagent.competition import Competition
from sb3x.run.env_source import wrap
from sb3x.run.folder import ModelChoice, RunFolder
from sb3x.run.normalization import ObservationScaler
from sb3x.run.portfolio import portfolio_of
from sb3x.run.stored_layouts import adaptation_from_json, adaptation_to_json, same_structure
from sb3x.vec.adaptation import Adaptation
from sb3x.wrappers.action_layout import ActionLayout, BoxLayout
from sb3x.wrappers.stack import MASK_METHOD

# Inside the model's zip, where SB3 ignores it, so that the two cannot get out of step.
_MEMBER = "sb3x.json"
_FORMAT_VERSION = 2


@dataclass
class Agent:
    """Takes the env's raw observations, and gives the env's own actions."""

    model: BaseAlgorithm
    scaler: ObservationScaler | None = None
    adaptation: Adaptation = field(default_factory=Adaptation)
    assets: tuple[str, ...] | None = None
    """A portfolio's assets, in the order of the observations and actions."""
    decodes_with_masks: bool = False
    """Whether masks steered the decoding of its flat Box in training."""
    wrappers: Sequence[Wrapper] = ()
    _resized: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @classmethod
    def in_training(cls, model: BaseAlgorithm) -> Self:
        """The model with its env's normalisation as it stands now."""
        assert model.env is not None
        scaler = ObservationScaler.of(model.get_vec_normalize_env())
        portfolio = portfolio_of(model.env)
        assets = None if portfolio is None else portfolio.assets
        adaptation = Adaptation.of(model.env)
        is_masked = isinstance(adaptation.actions, BoxLayout) and model.env.has_attr(MASK_METHOD)
        return cls(model, scaler, adaptation, assets, is_masked)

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
    def trades_any_assets(self) -> bool:
        """Whether it is a portfolio agent that has no weights of any one asset's own."""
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
        """SB3's `predict`, for one observation or a batch. Nested actions come in a list."""
        agent = self
        if self.trades_any_assets and np.ndim(observation):
            agent = self._for_portfolio(np.shape(observation)[-1], self.model.policy.lot_size)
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
        elif layout is not None and self.decodes_with_masks and not self.masks_its_box:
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
        """The agent without the flattening that `venv` does by itself, and on its assets."""
        if self.trades_any_assets and (shape := venv.observation_space.shape):
            policy: Any = self.model.policy
            lot_size = policy.read_env(venv).get("lot_size", policy.lot_size)
            return self._for_portfolio(shape[-1], lot_size)
        ours, theirs = self.adaptation, Adaptation.of(venv)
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
        return replace(self, adaptation=left)

    def _for_portfolio(self, size: int, lot_size: Any) -> Self:
        """The agent for observations of that size."""
        if (size, lot_size) not in self._resized:
            model: Any = copy.copy(self.model)
            if (policy := model.policy.for_observations(size, lot_size)) is None:
                return self
            model.policy = policy
            model.observation_space, model.action_space = (
                policy.observation_space,
                policy.action_space,
            )
            self._resized[size, lot_size] = replace(self, model=model, assets=None)
        return self._resized[size, lot_size]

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
            "assets": self.assets,
            "decodes_with_masks": self.decodes_with_masks,
            "is_competition": isinstance(self.model, Competition),
            **adaptation_to_json(self.adaptation),
        }
        with written_aside(path) as draft:
            self.model.save(draft)
            with zipfile.ZipFile(draft, "a") as archive:
                archive.writestr(_MEMBER, json.dumps(extras))

    @classmethod
    def read(cls, path: Path, algorithm: Algorithm, device: str) -> Self:
        try:
            with zipfile.ZipFile(path) as archive:
                extras = json.loads(archive.read(_MEMBER))
            if extras["format_version"] > _FORMAT_VERSION:
                raise InputError("it needs a newer sb3x")
            adaptation = adaptation_from_json(extras)
            kind = Competition if extras.get("is_competition") else algorithm.load_class()
            model = kind.load(path, device=device)
        except (OSError, KeyError, ValueError, zipfile.BadZipFile, pickle.PickleError) as error:
            raise InputError(f"Cannot load {path}: {error}.") from error
        normalization = extras["normalization"]
        return cls(
            model,
            None if normalization is None else ObservationScaler.from_json(normalization),
            adaptation,
            None if extras["assets"] is None else tuple(extras["assets"]),
            extras.get("decodes_with_masks", False),
        )

    def _flat_masks(self, layout: ActionLayout, masks: Any, observation: Any) -> np.ndarray:
        """A row for each observation of a batch, or one flat mask."""
        if layout.masks is None:
            raise MaskError(f"Actions in {layout.space} cannot be masked.")
        is_batch = self.model.policy.obs_to_tensor(observation)[1]
        rows = masks if is_batch else [masks]
        rows = layout.masks.stack(rows, len(rows), "The caller of predict()")
        return rows if is_batch else rows[0]


def _decoded(layout: ActionLayout, actions: np.ndarray, masks: np.ndarray | None) -> Any:
    if np.shape(actions) == layout.flat_space.shape:
        return layout.decode(actions, masks)
    if masks is not None and len(masks) != len(actions):
        raise MaskError(f"predict() got {len(masks)} masks for {len(actions)} observations.")
    rows = [None] * len(actions) if masks is None else masks
    decoded = [layout.decode(action, mask) for action, mask in zip(actions, rows, strict=True)]
    return decoded if isinstance(layout.space, spaces.Dict | spaces.Tuple) else np.array(decoded)


def load(run: str | os.PathLike[str], model: ModelChoice = "best", device: str = "cpu") -> Agent:
    """Open a run's best or last model. A model file can run code: load only those you trust."""
    folder = RunFolder(run)
    config = folder.read_config()
    agent = Agent.read(folder.model(model), config.algorithm, device)
    return replace(agent, wrappers=config.wrappers)
