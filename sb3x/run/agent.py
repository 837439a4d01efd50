"""A trained model, with what it needs to act in the user's own env."""

import json
import os
import pickle
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm

from sb3x.config.algorithm import Algorithm
from sb3x.errors import InputError
from sb3x.run.folder import ModelChoice, RunFolder, written_aside
from sb3x.run.normalization import ObservationScaler
from sb3x.run.portfolio import portfolio_of
from sb3x.vec.factory import removed_action_start

# Inside the model's zip, where SB3 ignores it, so that the two cannot get out of step.
_MEMBER = "sb3x.json"
_FORMAT_VERSION = 1


@dataclass
class Agent:
    """Takes the env's raw observations, and gives the env's own actions."""

    model: BaseAlgorithm
    scaler: ObservationScaler | None = None
    action_start: np.ndarray | None = None
    """What the env's actions start at, where `make_vec_env` numbered them from 0."""
    assets: tuple[str, ...] | None = None
    """A portfolio's assets, in the order of the observations and actions."""

    @classmethod
    def in_training(cls, model: BaseAlgorithm) -> Self:
        """The model with its env's normalisation as it stands now."""
        assert model.env is not None
        scaler = ObservationScaler.of(model.get_vec_normalize_env())
        portfolio = portfolio_of(model.env)
        assets = None if portfolio is None else portfolio.assets
        return cls(model, scaler, removed_action_start(model.env), assets)

    @property
    def action_space(self) -> spaces.Space[Any]:
        space = self.model.action_space
        if self.action_start is not None and isinstance(space, spaces.Discrete):
            return spaces.Discrete(space.n, start=int(self.action_start))
        if self.action_start is not None and isinstance(space, spaces.MultiDiscrete):
            return spaces.MultiDiscrete(space.nvec, start=self.action_start)
        return space

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[np.ndarray, Any]:
        """SB3's `predict`, for one observation or a batch."""
        if self.scaler is not None:
            observation = self.scaler(observation)
        masks = {} if action_masks is None else {"action_masks": action_masks}
        actions, state = self.model.predict(
            observation, state, episode_start, deterministic, **masks
        )
        return actions if self.action_start is None else actions + self.action_start, state

    def save(self, path: Path) -> None:
        extras = {
            "format_version": _FORMAT_VERSION,
            "normalization": None if self.scaler is None else self.scaler.to_json(),
            "action_start": None if self.action_start is None else self.action_start.tolist(),
            "assets": self.assets,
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
            model = algorithm.load_class().load(path, device=device)
        except (OSError, KeyError, ValueError, zipfile.BadZipFile, pickle.PickleError) as error:
            raise InputError(f"Cannot load {path}: {error}.") from error
        normalization, start = extras["normalization"], extras["action_start"]
        return cls(
            model,
            None if normalization is None else ObservationScaler.from_json(normalization),
            None if start is None else np.array(start),
            None if extras["assets"] is None else tuple(extras["assets"]),
        )


def load(run: str | os.PathLike[str], model: ModelChoice = "best", device: str = "cpu") -> Agent:
    """Open a run's best or last model. A model file can run code: load only those you trust."""
    folder = RunFolder(run)
    algorithm = folder.read_config().algorithm
    return Agent.read(folder.model(model), algorithm, device)
