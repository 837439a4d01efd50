"""What every sb3x algorithm shares: it finds the env's masks, and `predict` takes them."""

import copy
import inspect
import io
import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partialmethod, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import gymnasium as gym
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.finite import require_finite_step
from sb3x.algorithms.league import with_league
from sb3x.buffers.steps import for_device
from sb3x.envs.team.spaces import slots_of
from sb3x.envs.turns.env import as_gymnasium
from sb3x.errors import InputError, MaskError, notify
from sb3x.fast.bfloat16 import Choice, is_wanted, turned_on
from sb3x.fast.gate import Gate
from sb3x.fast.numpy import numpy_runner
from sb3x.files import written_aside
from sb3x.networks.optimization import Descent
from sb3x.networks.sets.base import SetBase
from sb3x.signatures import spell_out
from sb3x.state.named import Stateful, state_keys
from sb3x.types import Masks, Observation, State
from sb3x.vec.dependence import dependence_of
from sb3x.vec.factory import vectorize
from sb3x.vec.foreign import make_seedable
from sb3x.vec.lazy_infos import LazyInfos
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.monitor import monitored
from sb3x.vec.row_moments import share_over_rows
from sb3x.vec.vector import GymVecEnv
from sb3x.wrappers.dependent_masks import (
    AnyMasks,
    DependentMasks,
    NextMask,
    cannot_obey,
    given_masks,
)
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.mask_source import MASK_KEY, observes_masks
from sb3x.wrappers.stack import NEXT_MASK_METHOD
from sb3x.wrappers.zero_based import action_start

_OWN_TO_A_COPY = ("_gate", "_runner", "_runs_in_torch", "_view")

COMMON_STATE = state_keys(
    *("num_timesteps", "exploration_rate", "learning_starts", "trained_with_masks"),
    *("replay_buffer", "action_noise", "ep_info_buffer", "ep_success_buffer"),
    n_updates="_n_updates",
    n_calls="_n_calls",
    episode_num="_episode_num",
    last_obs="_last_obs",
    last_original_obs="_last_original_obs",
    last_episode_starts="_last_episode_starts",
    progress_remaining="_current_progress_remaining",
    action_space_rng="action_space.np_random.bit_generator.state",
)
"""What training changes in SB3's own classes, but for nets and optimizers."""


def stock_arguments(stock: Callable[..., Any], given: dict[str, Any]) -> dict[str, Any]:
    """Those of a method's `locals()` that the stock class, or its method, takes."""
    names = inspect.signature(stock).parameters
    return {name: given[name] for name in names if name in given}


def with_defaults(base: Any, **defaults: Any) -> Any:
    """The constructor of a subclass that only changes some defaults."""
    return partialmethod(base.__init__, **defaults)


class _ClassOnly(classmethod):
    """For `load`, which looks as if it would change the model that it is called on."""

    def __get__(self, model: Any, owner: Any = None) -> Any:
        load = super().__get__(model, owner)

        @wraps(load)
        def warned(*args: Any, **kwargs: Any) -> Any:
            notify(
                "load() returns a new model, and leaves the one that it is called on as it was. "
                f"Write model = {type(model).__name__}.load(path), or model.set_parameters(path)."
            )
            return load(*args, **kwargs)

        return load if model is None else warned


class MaskedAlgorithm(BaseAlgorithm, Stateful):
    """List it before the stock class. Its subclasses inherit these entries.

    :param cuda_graph: on a GPU, replay each gradient step as a CUDA graph.
    :param bfloat16: work out the updates' convolutions and wide products in bfloat16. "auto" does
        so where the device has it, and is silent where it has not.
    :param overlap: update while the envs step in other processes or threads, and not after.
    :param part_credit: give each part of the action its own advantage, by what the env's
        `info["reward_parts"]` says that it earned.
    :param team_reward: whether each agent learns from the team's reward, in place of its own.
    :param _init_setup_model: whether to build the networks now. `load` leaves that for later.
    :param max_grad_norm: a longer gradient is scaled down to this norm.
    :param exploration_fraction: the share of the run over which epsilon falls.
    :param exploration_initial_eps: epsilon, the share of random actions, at the start.
    :param exploration_final_eps: epsilon once it has fallen.
    """

    trained_with_masks: bool | None = None
    """None until training begins, and in a zip that a stock class saved."""

    choice_starts: list[int] | None = None
    """If its env's choices depend on each other, the env's number for each one's first option."""

    obeys_dependence = False
    """Whether it can make its choices in order, each under a mask that follows from the others."""

    cuda_graph = False
    """Whether updates replay as CUDA graphs. It belongs to the machine, and is not saved."""

    bfloat16: Choice = False

    _masks: MaskReader | None = None
    _masks_in_force: Masks | None = None
    """Those of the step that a subclass's `predict` is being asked about."""
    _last_obs: Any
    _runner: Any = None
    _require_finite = require_finite_step
    _STATE = COMMON_STATE
    _UNSAVED: Any = (*_OWN_TO_A_COPY, "_masks", "_masks_in_force", "_descend", "cuda_graph")
    """What a zip must not hold. A subclass lists only its own."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("sb3x."):
            spell_out(cls)

    @abstractmethod
    def _choose(
        self,
        observation: Observation,
        state: State | None,
        episode_start: np.ndarray | None,
        deterministic: bool,
        masks: Any,
    ) -> tuple[np.ndarray, State | None]:
        """`predict`, given checked masks for each env, or None. It counts from 0."""

    def predict(
        self,
        observation: Observation,
        state: State | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: AnyMasks | NextMask | Sequence[Any] | Mapping[str, Any] | None = None,
    ) -> tuple[np.ndarray, State | None]:
        """SB3's `predict`, among the actions that `action_masks` allows.

        That is a flat or a nested mask, or the env's method `action_masks_after`.
        """
        if isinstance(observation, tuple) and isinstance(observation[-1], dict):
            raise InputError(
                "predict() got (observation, info), which comes of mixing Gym API and VecEnv API. "
                "Pass the observation alone."
            )
        if isinstance(policy := self.policy, SetBase):
            space = policy.layout.space_for(self.observation_space, observation)
            if space is not self.observation_space:
                arguments = observation, state, episode_start, deterministic, action_masks
                return MaskedAlgorithm.predict(self.for_space(space), *arguments)
        if action_masks is None:
            action_masks = self._masks_in_force
        if action_masks is None:
            action_masks = self._observed_masks(observation)
        if action_masks is not None:
            action_masks = self._checked_masks(action_masks, observation)
        self._vet_masks(action_masks)
        self._check_gate()
        actions, state = self._choose(
            for_device(observation, self.device), state, episode_start, deterministic, action_masks
        )
        start = action_start(self.action_space)
        return actions if start is None else actions + start, state

    def for_space(self, observation_space: gym.Space[Any]) -> Self:
        """A view of a model with a `SetPolicy`, with the same weights, that acts on other rows.

        :param observation_space: like the model's own, but for its numbers of rows.
        """
        policy = self.policy
        if not (
            isinstance(policy, SetBase)
            and policy.layout.fits(self.observation_space, observation_space)
        ):
            raise InputError(
                f"The model reads {self.observation_space}, and cannot read {observation_space}."
            )
        # Choosing a view's paths takes longer than a step, so the last one is kept.
        key = policy, self.num_timesteps, observation_space
        if (kept := vars(self).get("_view")) is None or kept[0] != key:
            view = copy.copy(self)
            view.policy, view._descend = policy.for_space(observation_space), Descent()
            view.observation_space, view.action_space = observation_space, view.policy.action_space
            kept = self._view = key, view
        return kept[1]

    def set_env(self, env: GymEnv, force_reset: bool = True) -> None:
        super().set_env(env, force_reset)
        self._note_dependence()
        self._fit_normalizer()

    def _fit_normalizer(self) -> None:
        if isinstance(self.policy, SetBase) and self._vec_normalize_env is not None:
            share_over_rows(self._vec_normalize_env, self.policy.layout)

    def save(
        self,
        path: str | Path | io.BufferedIOBase,
        exclude: Iterable[str] | None = None,
        include: Iterable[str] | None = None,
    ) -> None:
        """SB3's `save`, but a failure leaves the earlier file as it was."""
        bases = (base for base in type(self).__mro__ if base.__module__.startswith("sb3x."))
        self.saved_by = next(bases).__name__  # So that the zip opens with no more said.
        if (file := _file_to_replace(path)) is None:
            super().save(path, exclude, include)
            return
        with written_aside(file) as draft, draft.open("wb") as opened:
            super().save(opened, exclude, include)

    @classmethod
    def _load(cls, *args: Any, **kwargs: Any) -> Self:
        return super().load(*args, **kwargs)

    if not TYPE_CHECKING:  # To a type checker it stays SB3's.

        @_ClassOnly
        @wraps(BaseAlgorithm.load.__func__)
        def load(cls: type[Self], *args: Any, **kwargs: Any) -> Self:
            return cls._load(*args, **kwargs)

    def set_random_seed(self, seed: int | None = None) -> None:
        if self.env is not None:
            make_seedable(self.env)
        super().set_random_seed(seed)

    def __getstate__(self) -> dict[str, Any]:
        """A copy chooses its own paths, since these read the original's memory."""
        return {k: v for k, v in vars(self).items() if k not in _OWN_TO_A_COPY}

    @cached_property
    def _descend(self) -> Descent:
        return Descent()

    @cached_property
    def _gate(self) -> Gate:
        return Gate()

    @property
    def _is_fast(self) -> bool:
        return self._gate.is_open

    def _check_gate(self) -> None:
        """Call it before using the policy, whenever a user's code may have run."""
        if self._gate.has_changed(self):
            try:
                self._choose_paths()
            except BaseException:
                self._gate.reset()
                raise

    def _choose_paths(self) -> None:
        """Make anew all that rests on the policy's layers, or on their being stock."""
        self._descend.start_afresh(self.policy)
        in_torch = self._make_runner()
        self._runner = (self._is_fast and numpy_runner(self, in_torch)) or in_torch
        self._runs_in_torch = self._runner is in_torch

    def _precision(self) -> AbstractContextManager[Any]:
        """What an update runs under."""
        is_reduced = is_wanted(self.bfloat16, self.device)
        return turned_on(self._runs_in_torch) if is_reduced else nullcontext()

    def _make_runner(self) -> Any:
        """What runs the policy in torch, if the algorithm does not call it itself."""

    def _break_episodes(self) -> None:
        """Called when a run has resumed on envs that had to be reset."""

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.vector.VectorEnv):
            env = GymVecEnv(env)
        if not isinstance(env, gym.Env | VecEnv):
            env = as_gymnasium(env)
        if isinstance(env, gym.Env):
            needs_monitor = monitor_wrapper and not is_wrapped(env, Monitor)
            env = vectorize(monitored(env) if needs_monitor else env)
        venv = BaseAlgorithm._wrap_env(env, verbose, monitor_wrapper)
        # In a flat Box the decoder obeys them, for an algorithm that leaves masks to it.
        takes_masks = MaskLayout.of(venv.action_space) or getattr(cls, "masks_its_box", False)
        if takes_masks and not cls.obeys_dependence and dependence_of(venv):
            raise cannot_obey(cls.__name__)
        return venv

    def _note_dependence(self) -> None:
        """A zip keeps this, so that `predict` can speak to the env's method in its own numbers."""
        if self.env is not None and self.obeys_dependence:
            found = dependence_of(self.env)
            self.choice_starts = None if found is None else found.layout.starts.tolist()

    def _excluded_save_params(self) -> list[str]:
        own = (name for base in type(self).__mro__ for name in vars(base).get("_UNSAVED", ()))
        return [*super()._excluded_save_params(), *own]

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[int, BaseCallback]:
        if self.env is None:
            raise InputError("This model has no env. Pass env= to load(), or call set_env().")
        callback = with_league(self, callback)
        self._gate.reset()
        if reset_num_timesteps or self._last_obs is None:  # Then SB3 resets the env.
            self._masks = None
        setup = super()._setup_learn(
            total_timesteps, callback, reset_num_timesteps, *args, **kwargs
        )
        self._require_finite(self._last_obs)
        self._check_gate()
        return setup

    def _update_info_buffer(self, infos: Any, dones: np.ndarray | None = None) -> None:
        if isinstance(infos, LazyInfos) and dones is not None:
            infos, dones = [infos[env] for env in dones.nonzero()[0].tolist()], dones[dones]
        super()._update_info_buffer(infos, dones)

    def _on_missing_masks(self, env_name: str) -> None:
        """Called when training starts on an env that has no masks."""

    def _mask_reader(self, env: VecEnv) -> MaskReader:
        if self._masks is None or self._masks.venv is not env:
            self._masks = MaskReader(env, self._last_obs, getattr(self, "masks_its_box", False))
            metadata = getattr(env.unwrapped, "metadata", None) or {}
            if not (self._masks.has_masks or metadata.get("all_actions_legal")):
                self._on_missing_masks(self._masks.name)
        return self._masks

    def _mask_layout(self) -> MaskLayout | None:
        return MaskLayout.of(self.action_space)

    def _observed_masks(self, observation: Any) -> Masks | None:
        """Those under the observation's `action_mask` key, as a team's are."""
        if (slots := slots_of(self.observation_space, self.action_space)) is not None:
            return np.asarray(observation[MASK_KEY])[..., slots] > 0
        is_there = observes_masks(self.observation_space, self._mask_layout())
        return np.asarray(observation[MASK_KEY]) > 0 if is_there else None

    def _checked_masks(self, masks: Any, observation: Observation) -> AnyMasks:
        if (layout := self._mask_layout()) is None:
            raise MaskError(f"Actions in {self.action_space} cannot be masked.")
        if self.choice_starts and any(self.choice_starts):
            layout = MaskLayout(layout.space, layout.sizes, self.choice_starts)
        return given_masks(layout, masks, self._batch_size_of(observation))

    def _vet_masks(self, masks: Any) -> None:
        """Whether those that `predict` has, or None, are enough for a legal action."""
        if isinstance(masks, DependentMasks):
            if not self.obeys_dependence:
                raise cannot_obey(type(self).__name__)
        elif self.choice_starts is not None and self._mask_layout():
            notify(
                "This model's choices depend on each other, so its action may be illegal unless "
                f"predict() gets action_masks=env.{NEXT_MASK_METHOD}, which is the method itself. "
                "sb3x.evaluate_policy and sb3x.EvalCallback see to that."
            )
        elif masks is None and self.trained_with_masks and not self._leaves_masks_to_decoder:
            notify(
                "This model was trained with action masks, but predict() got none, so its action "
                "may be illegal. Pass action_masks=, or use sb3x.evaluate_policy or "
                "sb3x.EvalCallback."
            )

    @property
    def _leaves_masks_to_decoder(self) -> bool:
        """Whether `predict` gives a flat Box, which the env's decoder reads as a legal action."""
        return isinstance(self.action_space, gym.spaces.Box) and not hasattr(self, "predict_flat")

    def _batch_size_of(self, observation: Observation) -> int | None:
        """None for a single observation."""
        if not self.policy.is_vectorized_observation(_as_arrays(observation)):
            return None
        part = next(iter(observation.values())) if isinstance(observation, dict) else observation
        return len(part)

    def _nan_error(self) -> FloatingPointError:
        # Choosing by NaN would pick an action regardless of its mask.
        return FloatingPointError(
            f"The policy gave NaN after {self.num_timesteps} steps. Look for a NaN or an "
            "infinity in the observations and rewards, or lower the learning rate."
        )


def has_user_code(callback: BaseCallback) -> bool:
    """False for what SB3 puts in the place of no callback."""
    return type(callback) is not ConvertCallback or callback.callback is not None


def _file_to_replace(path: Any) -> Path | None:
    """Where SB3 would save. None for what cannot be swapped: an open file, a pipe or a folder."""
    if not isinstance(path, str | os.PathLike):
        return None
    file = (Path(path) if Path(path).suffix else Path(f"{Path(path)}.zip")).resolve()
    return file if file.is_file() or not file.exists() else None


def _as_arrays(observation: Any) -> Any:
    if isinstance(observation, dict):
        return {key: np.asarray(part) for key, part in observation.items()}
    return np.asarray(observation)
