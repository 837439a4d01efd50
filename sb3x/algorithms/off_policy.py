"""The collection loop and the replay of sb3x's off-policy algorithms."""

import math
from abc import abstractmethod
from contextlib import nullcontext
from typing import Any, ClassVar, Self, cast

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common import buffers
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import ActionNoise, VectorizedActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.type_aliases import (
    MaybeCallback,
    PyTorchObs,
    RolloutReturn,
    TrainFreq,
    TrainFrequencyUnit,
)
from stable_baselines3.common.utils import should_collect_more_steps
from stable_baselines3.common.vec_env import VecEnv, VecNormalize
from stable_baselines3.her import HerReplayBuffer

from sb3x.algorithms.base import MaskedAlgorithm, has_user_code, stock_arguments
from sb3x.algorithms.finite import require_finite_loss
from sb3x.algorithms.mask_watch import ReplayMaskWatch, is_own_train
from sb3x.buffers.replay import NStepReplayBuffer, ReplayBuffer, Transitions, as_tensors
from sb3x.envs.turns.players import takes_masks
from sb3x.errors import InputError, MaskError, notify
from sb3x.fast.direct import notices_mode
from sb3x.fast.gate import overridden
from sb3x.fast.graphs import make_descent
from sb3x.fast.numpy.training import one_blas_thread
from sb3x.fast.numpy.updates import NumpyUpdate
from sb3x.types import Masks
from sb3x.vec.mask_reader import MaskReader
from sb3x.vec.raw_view import RawView
from sb3x.vec.threaded import steps_in_turn
from sb3x.wrappers.zero_based import action_start

Stats = dict[str, Any]
"""What one update logs: numbers, or tensors that hold one and carry no gradient."""

# sb3x's buffer does all that these do. A stock zip names one of them.
_STOCK_BUFFERS = (None, buffers.ReplayBuffer, buffers.DictReplayBuffer, buffers.NStepReplayBuffer)
_ACTING = {"predict", "_predict", "obs_to_tensor", "scale_action", "unscale_action"}


class ReplayLearner(MaskedAlgorithm, OffPolicyAlgorithm):
    """List it after the stock class, whose calls to `OffPolicyAlgorithm` then come here."""

    action_spaces: ClassVar[tuple[type[spaces.Space[Any]], ...] | None] = None
    """Takes the place of those that the stock class supports."""

    overlap = False
    replay_buffer: Any
    _action_masks: Masks | None = None
    """The masks that go with `_last_obs`."""
    _UNSAVED: Any = (
        *("_action_masks", "_action_start", "_n_steps_in_use", "_mask_watch"),
        *("_mode_matters", "_predict_overrides", "_policy_overrides_predict"),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if self.action_spaces is not None:
            kwargs["supported_action_spaces"] = self.action_spaces
        super().__init__(*args, **kwargs)

    @abstractmethod
    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        """Actions for a batch of observation tensors, as the buffer holds them.

        Choices count from 0, and continuous actions lie in [-1, 1].
        """

    def _run_act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        """`_act`, or its numpy twin."""
        if isinstance(self._runner, NumpyUpdate) and not deterministic:
            return self._on_host(self._runner.explore(obs))
        return self._act(obs, masks, deterministic)

    def _explore(self, obs: PyTorchObs, masks: Masks | None, is_warming_up: bool) -> np.ndarray:
        """`_act`, for training."""
        if not is_warming_up:
            if self._predict_overrides:
                return self._as_stored(
                    self._explore_by_predict(masks), masks, self._predict_overrides
                )
            return self._run_act(obs, masks, deterministic=False)
        if "sample" in overridden(space := self.action_space):
            rows = (
                [{}] * self.n_envs if masks is None else [{"mask": m.astype("i1")} for m in masks]
            )
            actions = np.array([space.sample(**row) for row in rows])
            return self._as_stored(actions, masks, f"{type(space).__name__}.sample")
        if isinstance(self.action_space, spaces.Box):
            shape = self.n_envs, get_action_dim(self.action_space)
            return np.random.uniform(-1.0, 1.0, shape).astype(np.float32)
        return random_legal(masks, self.n_envs, self.action_space)

    def _explore_by_predict(self, masks: Masks | None) -> np.ndarray:
        """As SB3 collects. The masks reach sb3x's `predict` even if an override drops them."""
        extra: Any = {"action_masks": masks} if masks is not None and takes_masks(self) else {}
        self._masks_in_force = masks
        try:
            return self.predict(self._last_obs, deterministic=False, **extra)[0]
        finally:
            self._masks_in_force = None

    def _as_stored(self, actions: Any, masks: Masks | None, source: str) -> np.ndarray:
        """From the env's own actions, which a user's code chose."""
        if isinstance(self.action_space, spaces.Box):
            return self.policy.scale_action(actions).reshape(self.n_envs, -1)
        actions = np.asarray(actions) - (self._action_start or 0)
        _require_legal(actions, masks, source)
        return actions

    def _policy_predict(
        self, observation: Any, deterministic: bool, masks: Masks | None
    ) -> np.ndarray:
        """`_choose`, by a policy's own `predict` and `_predict`."""
        actions = self.policy.predict(observation, None, None, deterministic)[0]
        _require_legal(actions, masks, type(self.policy).__name__)
        return actions

    def _acting_nets(self) -> list[Any]:
        """Those whose `_predict` SB3 would call."""
        return [self.policy]

    def _choose_paths(self) -> None:
        super()._choose_paths()
        self._mode_matters = not self._is_fast or notices_mode(self.policy)
        methods = [(net, name) for net in self._acting_nets() for name in overridden(net) & _ACTING]
        self._policy_overrides_predict = bool(methods)
        methods += [(self, name) for name in overridden(self) & {"predict"}]
        self._predict_overrides = ", ".join(
            f"{type(owner).__name__}.{name}" for owner, name in methods
        )

    def _set_training_mode(self, is_training: bool) -> None:
        self._check_gate()
        if self._mode_matters:
            self.policy.set_training_mode(is_training)

    @th.no_grad()
    def _choose(
        self, observation: Any, state: Any, episode_start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        if self._policy_overrides_predict:
            return self._policy_predict(observation, deterministic, masks), state
        self._set_training_mode(False)
        obs, is_batch = self.policy.obs_to_tensor(observation)
        actions = self._unscaled(self._run_act(obs, masks, deterministic))
        return actions if is_batch else actions.squeeze(0), state

    def _unscaled(self, actions: np.ndarray) -> np.ndarray:
        space = self.action_space
        if not isinstance(space, spaces.Box):
            return actions
        actions = self.policy.unscale_action(actions.reshape(-1, *space.shape))
        return actions.clip(space.low, space.high)

    def _make_policy(self) -> Any:
        arguments = self.observation_space, self.action_space, self.lr_schedule
        return self.policy_class(*arguments, **self.policy_kwargs)

    def _stored_action_space(self) -> spaces.Space[Any]:
        return self.action_space

    def _replay_options(self) -> dict[str, Any]:
        """What the algorithm needs of its buffer, beyond plain replay."""
        return {"n_steps": self.n_steps} if self.n_steps != 1 else {}

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        if self.replay_buffer is None:
            self.replay_buffer = self._make_replay_buffer()
        self.policy = self._make_policy().to(self.device)
        self._fit_normalizer()
        self._convert_train_freq()
        self._action_start = action_start(self.action_space)
        self._descend = make_descent(self.device, self.cuda_graph)
        self._gate.reset()
        self._n_steps_in_use = self.n_steps

    def _make_replay_buffer(self) -> buffers.ReplayBuffer | None:
        if self.n_steps < 1:
            raise InputError(f"n_steps must be at least 1, not {self.n_steps}.")
        kind: Any = self.replay_buffer_class
        if kind in _STOCK_BUFFERS:
            kind = ReplayBuffer if self.n_steps == 1 else NStepReplayBuffer
        options = self._replay_options()
        if issubclass(kind, ReplayBuffer):
            options["gamma"] = self.gamma
        elif options:
            raise InputError(f"{kind.__name__} cannot replay with {' or '.join(options)}.")
        elif issubclass(kind, HerReplayBuffer):
            if self.env is None:
                return None  # It is made once there is one, to learn on.
            options["env"] = self.env
        return kind(
            self.buffer_size,
            self.observation_space,
            self._stored_action_space(),
            device=self.device,
            n_envs=self.n_envs,
            optimize_memory_usage=self.optimize_memory_usage,
            **self.replay_buffer_kwargs | options,
        )

    def load_replay_buffer(self, path: Any, truncate_last_traj: bool = True) -> None:
        super().load_replay_buffer(path, truncate_last_traj)
        if self.env is not None and (n_envs := self.replay_buffer.n_envs) != self.n_envs:
            notify(
                f"This replay buffer was filled by {n_envs} envs, but the model has {self.n_envs}. "
                "It can be trained on, but not added to."
            )
        if isinstance(self.replay_buffer, ReplayBuffer):
            options = self.replay_buffer_kwargs | self._replay_options()
            self.replay_buffer.n_steps = options.get("n_steps", 1)
        if truncate_last_traj:
            self._break_episodes()

    def _break_episodes(self) -> None:
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.break_episodes()

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 4,
        tb_log_name: str = "run",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        self._check_gate()
        with one_blas_thread() if isinstance(self._runner, NumpyUpdate) else nullcontext():
            if not self.overlap:
                return super().learn(**stock_arguments(super().learn, locals()))
            # SB3's loop, less its updates, which `_step_envs` makes.
            total_timesteps, callback = self._setup_learn(
                total_timesteps, callback, reset_num_timesteps, tb_log_name, progress_bar
            )
            callback.on_training_start(locals(), globals())
            while self.num_timesteps < total_timesteps:
                rollout = self.collect_rollouts(
                    cast(VecEnv, self.env),
                    callback,
                    cast(TrainFreq, self.train_freq),
                    self.replay_buffer,
                    self.action_noise,
                    self.learning_starts,
                    log_interval,
                )
                if not rollout.continue_training:
                    break
            callback.on_training_end()
            return self

    def _setup_learn(
        self,
        total_timesteps: int,
        callback: Any = None,
        reset_num_timesteps: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> tuple[int, BaseCallback]:
        if self.replay_buffer is None:
            self.replay_buffer = self._make_replay_buffer()
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.optimize_memory_usage = False  # Or SB3 would edit arrays that this buffer lacks.
            if reset_num_timesteps or self._last_obs is None:
                self.replay_buffer.break_episodes()
        noise = self.action_noise
        if isinstance(noise, VectorizedActionNoise) and noise.n_envs != self.n_envs:
            self.action_noise = noise.base_noise  # SB3 gives each env a copy.
        return super()._setup_learn(total_timesteps, callback, reset_num_timesteps, *args, **kwargs)

    def collect_rollouts(
        self,
        env: VecEnv,
        callback: BaseCallback,
        train_freq: TrainFreq,
        replay_buffer: buffers.ReplayBuffer,
        action_noise: ActionNoise | None = None,
        learning_starts: int = 0,
        log_interval: int | None = None,
    ) -> RolloutReturn:
        """Step the envs until an update is due. Local names are SB3's: callbacks read them."""
        if env.num_envs > 1 and train_freq.unit == TrainFrequencyUnit.EPISODE:
            raise InputError("A train_freq in episodes needs a single env.")
        if self.overlap and train_freq.unit == TrainFrequencyUnit.EPISODE:
            raise InputError("overlap needs a train_freq in steps.")
        if self.overlap and steps_in_turn(env):
            notify(
                "overlap saves no time, since these envs step in the learner's own thread. Make "
                "them with vec_env_cls=SubprocVecEnv, or set has_engine in their metadata."
            )
        self._end_mask_watch()
        reader = self._mask_reader(env)
        self.trained_with_masks = reader.has_masks
        self._set_training_mode(False)
        callback.on_rollout_start()
        self._last_original_obs = RawView(env).observations(self._last_obs)
        self._action_masks = reader.read()

        num_collected_steps = num_collected_episodes = 0
        goes_on = True
        while goes_on and should_collect_more_steps(
            train_freq, num_collected_steps, num_collected_episodes
        ):
            if has_user_code(callback):
                self._check_gate()
            if self.use_sde and self._is_sde_due(num_collected_steps):
                self.policy.reset_noise(env.num_envs)  # type: ignore[operator]
            actions, buffer_actions = self._sample_action(
                learning_starts, action_noise, env.num_envs
            )
            reader.expect(actions)
            new_obs, rewards, dones, infos = self._step_envs(env, actions, num_collected_steps)
            reader.observe(infos)
            self.num_timesteps += env.num_envs
            num_collected_steps += 1
            self._require_finite(new_obs, rewards, infos)

            callback.update_locals(locals())
            # The env has moved on, so the step is kept even if a callback stops the training.
            goes_on = callback.on_step()
            self._update_info_buffer(infos, dones)
            self._store_transition(replay_buffer, buffer_actions, new_obs, rewards, dones, infos)
            self._update_current_progress_remaining(self.num_timesteps, self._total_timesteps)
            self._on_step()
            for index in dones.nonzero()[0].tolist():
                num_collected_episodes += 1
                self._end_episode(index, action_noise, log_interval)
        if goes_on:
            callback.on_rollout_end()
            if not self.overlap:
                self._watch_masks()
        return RolloutReturn(num_collected_steps * env.num_envs, num_collected_episodes, goes_on)

    def _step_envs(self, env: VecEnv, actions: np.ndarray, step: int) -> Any:
        """With `overlap`, this step's share of the rollout's updates is made meanwhile."""
        if not self.overlap or self.num_timesteps <= self.learning_starts:
            return env.step(actions)
        steps = cast(TrainFreq, self.train_freq).frequency
        updates = self.gradient_steps if self.gradient_steps >= 0 else steps * env.num_envs
        env.step_async(actions)
        try:
            if share := (step + 1) * updates // steps - step * updates // steps:
                self._watch_masks()
                self.train(gradient_steps=share, batch_size=self.batch_size)
                self._end_mask_watch()
                self._set_training_mode(False)
        finally:  # Even after a failure, or the envs would be out of step with their caller.
            outcome = env.step_wait()
        return outcome

    def _watch_masks(self) -> None:
        is_due = self.num_timesteps > self.learning_starts
        is_watched = "sample" in vars(self.replay_buffer)
        if self.trained_with_masks and is_due and not is_watched and is_own_train(self):
            self._mask_watch = ReplayMaskWatch(self)

    def _end_mask_watch(self) -> None:
        if watch := vars(self).pop("_mask_watch", None):
            watch.end()

    def _is_sde_due(self, step: int) -> bool:
        return step == 0 or (self.sde_sample_freq > 0 and step % self.sde_sample_freq == 0)

    def _end_episode(self, index: int, noise: ActionNoise | None, log_interval: int | None) -> None:
        self._episode_num += 1
        if isinstance(noise, VectorizedActionNoise):
            noise.reset([index])
        elif noise is not None:
            noise.reset()
        if log_interval is not None and self._episode_num % log_interval == 0:
            self.dump_logs()

    def _sample_action(
        self, learning_starts: int, action_noise: ActionNoise | None = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions for the env, and for the buffer."""
        is_warming_up = self.num_timesteps < learning_starts
        with th.no_grad():
            obs = as_tensors(self._last_obs, self.device)
            actions = self._explore(obs, self._action_masks, is_warming_up)
        start = self._action_start
        return self._unscaled(actions) if start is None else actions + start, actions

    def _store_transition(
        self,
        replay_buffer: buffers.ReplayBuffer,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        assert self._masks is not None
        view = RawView(self._masks.venv)
        raw_obs, new_masks = view.observations(new_obs), self._masks.read()
        next_obs = view.with_endings(raw_obs, dones, infos)
        obs: Any = self._last_original_obs
        step = obs, next_obs, buffer_action, view.rewards(reward), dones, infos
        if new_masks is None:
            replay_buffer.add(*step)
        elif isinstance(replay_buffer, ReplayBuffer):
            next_masks = _with_final_masks(new_masks, self._masks, dones, infos)
            replay_buffer.add(*step, self._action_masks, next_masks)
        else:
            raise MaskError(
                f"{self._masks.name} has action masks, but {type(replay_buffer).__name__} cannot "
                "store them. Leave replay_buffer_class unset."
            )
        self._last_obs, self._last_original_obs, self._action_masks = new_obs, raw_obs, new_masks

    @property
    def _normalizer(self) -> VecNormalize | None:
        """What scales the buffer's raw values as they are replayed."""
        return None if self.env is None else RawView(self.env).normalizer

    def _replay(self, batch_size: int) -> Transitions:
        if isinstance(self.replay_buffer, ReplayBuffer):
            self.replay_buffer.gamma = self.gamma
            if self.n_steps != self._n_steps_in_use:
                self.replay_buffer.n_steps = self._n_steps_in_use = self.n_steps
        batch = self.replay_buffer.sample(batch_size, env=self._normalizer)
        if isinstance(batch, Transitions):
            return batch
        discounts = getattr(batch, "discounts", None)
        if discounts is None:
            discounts = th.full_like(batch.rewards, self.gamma)
        return Transitions(*batch[:5], discounts)  # type: ignore[call-arg]

    def _record_means(self, updates: list[Stats]) -> None:
        """Log under `train/`. Doing it afterwards spares a GPU from waiting in each update."""
        for name in {name: None for stats in updates for name in stats}:
            values = [stats[name] for stats in updates if name in stats]
            if len(values) > 1 and isinstance(values[0], th.Tensor):
                values = [th.stack(values).mean()]
            mean = sum(map(float, values)) / len(values)
            require_finite_loss(self, name, mean)
            self.logger.record(f"train/{name}", mean)
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")

    def _on_host(self, values: th.Tensor | np.ndarray) -> np.ndarray:
        array = values if isinstance(values, np.ndarray) else values.cpu().numpy()
        if not math.isfinite(array.sum()):
            raise self._nan_error()
        return array


def random_legal(masks: Masks | None, n_envs: int, space: Any) -> np.ndarray:
    """For each env, an action of a Discrete space, uniform over those that are legal."""
    if masks is None:
        return np.random.randint(space.n, size=n_envs)
    return (np.random.random(masks.shape) + masks).argmax(1)


def _require_legal(actions: np.ndarray, masks: Masks | None, source: str) -> None:
    if masks is not None and not masks[np.arange(len(masks)), np.ravel(actions)].all():
        raise MaskError(f"{source} chose an action that the env's mask forbids.")


def _with_final_masks(
    masks: Masks, reader: MaskReader, dones: np.ndarray, infos: list[dict[str, Any]]
) -> np.ndarray:
    """Where an episode ended, the mask of its last observation, or all False if none is known."""
    masks = masks & ~dones[:, None]
    for index in dones.nonzero()[0]:
        if not infos[index].get("TimeLimit.truncated"):
            continue
        if (final := reader.final_mask(infos[index])) is not None:
            masks[index] = final
        else:
            notify(
                f"No action mask of {reader.name} can be seen at a timeout, so the last step of "
                "such an episode is left out of training. To keep it, use sb3x.make_vec_env, and "
                "give a mask for the last observation too."
            )
    return masks
