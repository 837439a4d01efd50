"""Where the check's observations come from: the run's env, or else the spaces alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.random_agent import UniformPolicy
from sb3x.config.run_config import RunConfig
from sb3x.envs.team.spaces import Roster
from sb3x.errors import InputError, notify
from sb3x.export.actors import actor_for
from sb3x.multiagent.base import roster_of
from sb3x.run.agent import Agent
from sb3x.run.env_source import EnvSource
from sb3x.vec.adaptation import Adaptation
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.observations import parts_of
from sb3x.vec.video import UNBATCHED
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.dependent_masks import DependentMasks
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.set_layout import by_key

# A deterministic policy can stay in one state for ever, so this share of the steps is random.
_RANDOM_SHARE = 0.2
_DRAWN_EPISODE_LENGTH = 20


class Sample(NamedTuple):
    observation: Any
    mask: Any
    """Flat, or `DependentMasks`, or None."""
    is_start: bool


class Sampler(ABC):
    source: str
    agent: Agent
    """The one that fits these observations."""
    observation_space: spaces.Space[Any]
    mask_layout: MaskLayout | None
    """None unless the graph is to take masks."""
    is_dependent = False
    """Whether each choice's mask follows from the choices before it."""
    roster: Roster | None = None

    @abstractmethod
    def observe(self) -> Sample:
        """The observation is as a VecEnv of one env gives it."""

    @abstractmethod
    def advance(self, action: Any) -> None:
        """`action` is the policy's, in the env's own form."""


class _EnvSampler(Sampler):
    source = "env"

    def __init__(self, agent: Agent, venv: VecEnv, seed: int) -> None:
        self.agent = agent = agent.on_rows_of(venv)
        self._venv, self._adaptation = venv, Adaptation.of(venv)
        self._observation, self._is_start = venv.reset(), True
        reads_box = agent.masks_its_box or isinstance(agent.adaptation.actions, BoxLayout)
        self._reader = MaskReader(venv, through_box=reads_box)
        self._rng = np.random.default_rng(seed)
        self._uniform = UniformPolicy(venv.observation_space, venv.action_space)
        self.observation_space = venv.observation_space
        self.mask_layout = _mask_layout(agent, self._reader.has_masks)
        self.is_dependent, self.roster = self._reader.is_dependent, roster_of(venv)

    def observe(self) -> Sample:
        self._masks = self._reader.read()
        mask: Any = self._masks if isinstance(self._masks, DependentMasks) else None
        if mask is None and self.mask_layout is not None:
            mask = np.ones(self.mask_layout.width, bool) if self._masks is None else self._masks[0]
        return Sample(self._observation, mask, self._is_start)

    def advance(self, action: Any) -> None:
        if self._rng.random() < _RANDOM_SHARE:
            actions = self._uniform.draw(1, self._masks)
        else:
            actions = np.array([self._adaptation.encode(action)])
        self._reader.expect(actions)
        self._observation, _, dones, _ = self._venv.step(actions)
        self._is_start = bool(dones[0])


class _SpaceSampler(Sampler):
    source = "random"

    def __init__(self, agent: Agent, seed: int) -> None:
        self.agent, layout = agent, agent.adaptation.observations
        self.observation_space = layout.flat_space if layout else agent.model.observation_space
        self.observation_space.seed(seed)
        self.mask_layout = _mask_layout(agent, env_has_masks=False)
        self.is_dependent = getattr(agent.model, "choice_starts", None) is not None
        self._scaler, self._rng, self._steps = agent.scaler, np.random.default_rng(seed), 0

    def observe(self) -> Sample:
        parts = {key: self._draw(key, part) for key, part in by_key(self.observation_space).items()}
        mask = None
        if layout := self.mask_layout:
            mask = self._rng.random(layout.width) < 0.5
            mask[layout.offsets + self._rng.integers(layout.sizes)] = True
        return Sample(parts.get("", parts), mask, self._steps % _DRAWN_EPISODE_LENGTH == 0)

    def advance(self, action: Any) -> None:
        self._steps += 1

    def _draw(self, key: str, space: Any) -> np.ndarray:
        if space.dtype.kind != "f":
            return np.array([space.sample()])
        values = self._rng.normal(size=(1, *space.shape))  # Bounds are often ±3e38.
        if self._scaler is not None and key in self._scaler.means:
            values = self._scaler.means[key] + values * self._scaler.deviations[key]
        return values.clip(space.low, space.high)


def open_sampler(
    agent: Agent, config: RunConfig, env_kwargs: Mapping[str, Any], closer: ExitStack
) -> Sampler:
    """The env, if it can be made here and the model fits it. `closer` gets to close it."""
    try:
        arguments = {**config.env_kwargs, **env_kwargs}, 1, config.seed
        venv = EnvSource(config.env, config.wrappers).make(*arguments)
        if venv.num_envs > 1:  # A vector env of a fixed size.
            venv.close()
            venv = EnvSource(config.env, [UNBATCHED]).make(*arguments)
        closer.callback(venv.close)
        agent.require_fit(venv, config.env)
    except InputError as error:
        if env_kwargs:
            raise
        sampler = _SpaceSampler(agent, config.seed)
        has_pictures = any(map(is_image_space, parts_of(sampler.observation_space)))
        is_guess = has_pictures and agent.adaptation.observations is None
        notify(
            f"The export is checked on random observations, as {config.env} cannot be played here"
            + (", and it takes pictures with their channels first" if is_guess else "")
            + f". {error}"
        )
        return sampler
    return _EnvSampler(agent, venv, config.seed)


def _mask_layout(agent: Agent, env_has_masks: bool) -> MaskLayout | None:
    had_masks = agent.decodes_with_masks or getattr(agent.model, "trained_with_masks", False)
    if not (env_has_masks or had_masks):
        return None
    layout = agent.adaptation.actions
    return layout.masks if layout else actor_for(agent.model).mask_layout
