"""Q-learning for a choice with parameters: P-DQN, and two variants of its Q-network."""

from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs, Schedule
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.off_policy import Stats
from sb3x.algorithms.replay_actor_critic import ReplayActorCritic, lowest
from sb3x.buffers.replay import Transitions
from sb3x.errors import InputError, notify
from sb3x.losses.parameterised import actor_loss, best_value
from sb3x.losses.q_learning import td_target
from sb3x.losses.soft import critic_loss
from sb3x.networks.parameterised_policy import (
    CnnParameterisedPolicy,
    MultiInputParameterisedPolicy,
    ParameterisedPolicy,
)
from sb3x.networks.parameterised_q import JointQ, MultiPassQ, QNetwork, SplitQ
from sb3x.types import Masks, Observation, State
from sb3x.vec.adaptation import Adaptation, action_layout_of
from sb3x.vec.mask_reader import MaskReader
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.adapt import flatten_spaces
from sb3x.wrappers.mask_layout import MaskLayout
from sb3x.wrappers.observation_layout import ObservationLayout, sb3_reads
from sb3x.wrappers.parameterised import ParameterisedActions, is_parameterised


class PDQN(ReplayActorCritic):
    """Xiong et al. 2018 (arXiv:1810.06394). An actor proposes the parameters of every choice, and
    a Q-network picks among them. It uses masks on the choice, if the env has them.

    An epsilon step draws the parameters at random as well as the choice.

    :param noise_std: normal noise on the parameters in training, which are scaled to [-1, 1].
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": ParameterisedPolicy,
        "CnnPolicy": CnnParameterisedPolicy,
        "MultiInputPolicy": MultiInputParameterisedPolicy,
    }
    q_network: ClassVar[type[QNetwork]] = JointQ
    masks_its_box = True
    """Its `predict` wants the masks, although its `action_space` is the flat Box."""

    policy: ParameterisedPolicy
    actor = property(lambda self: self.policy.actor)
    actor_target = property(lambda self: self.policy.actor_target)
    critic = property(lambda self: self.policy.critic)
    critic_target = property(lambda self: self.policy.critic_target)

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-3,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 128,
        tau: float = 0.02,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 1,
        gradient_steps: int = 1,
        replay_buffer_class: type[ReplayBuffer] | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        n_steps: int = 1,
        exploration_fraction: float = 0.2,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        noise_std: float | Schedule = 0.1,
        max_grad_norm: float | None = 10,
        actor_learning_rate: float | Schedule | None = None,
        critic_learning_rate: float | Schedule | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        cuda_graph: bool = False,
    ) -> None:
        given = stock_arguments(ReplayActorCritic, locals())
        super().__init__(**given, support_multi_env=True, sde_support=False)
        if not exploration_fraction > 0:
            raise InputError(f"exploration_fraction must be above 0, not {exploration_fraction}.")
        self.exploration_fraction = exploration_fraction
        self.exploration_initial_eps = exploration_initial_eps
        self.exploration_final_eps = exploration_final_eps
        self.noise_std, self.max_grad_norm = noise_std, max_grad_norm
        if self.env is not None:
            self.own_action_space = self._own_actions_of(self.env)
            added = Adaptation.of(self.env)
            # A user who wrapped the env in FlattenAction has one that takes flat actions.
            self._decodes_actions = added.actions is not None
            self._own_observation_space = added.observations and added.observations.space
        if _init_setup_model:
            self._setup_model()
            if not self.policy.actions.is_paired:
                notify(
                    f"The actions {self.own_action_space} do not show which parameters are whose, "
                    "so each choice learns its own values for all of them. Learning is quicker "
                    "with Tuple((Discrete(n), Tuple(the parameters of each choice)))."
                )

    @property
    def exploration_rate(self) -> float:
        ends = self.exploration_initial_eps, self.exploration_final_eps
        return self._now(LinearSchedule(*ends, self.exploration_fraction))

    def predict(
        self,
        observation: Observation | Any,
        state: State | None = None,
        episode_start: np.ndarray | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Any, State | None]:
        """For one observation, the env's own action. For a batch, the flat ones of a VecEnv."""
        # Many such envs, the original Platform among them, also observe in Tuples.
        if isinstance(observation, tuple) and isinstance(self._own_observation_space, spaces.Tuple):
            observation = ObservationLayout(self._own_observation_space)(observation)
        actions, state = self.predict_flat(
            observation, state, episode_start, deterministic, action_masks
        )
        is_own = self._decodes_actions and actions.ndim == 1
        return self.policy.actions.layout.decode(actions) if is_own else actions, state

    predict_flat = ReplayActorCritic.predict

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._begin_updates()
        updates = []
        for _ in range(gradient_steps):
            updates.append(self._take_step(batch_size))
            self._update_targets()
        self._n_updates += gradient_steps
        self._record_means(updates)

    def _update(self, batch: Transitions) -> Stats:
        obs = batch.observations
        scores, parameters = batch.actions.hsplit([self.policy.actions.n_choices])
        taken = self.critic.of_choice(obs, parameters, scores.argmax(1, keepdim=True))
        of_critic = critic_loss(taken, self._target(batch), batch.weights)
        self._descend(self.critic.optimizer, of_critic, self.max_grad_norm)

        of_actor = actor_loss(self.critic.first(obs, self.actor(obs)), batch.action_masks)
        self._descend(self.actor.optimizer, of_actor, self.max_grad_norm)
        return {"actor_loss": of_actor.detach(), "critic_loss": of_critic.detach()}

    @th.no_grad()
    def _target(self, batch: Transitions) -> th.Tensor:
        obs = batch.next_observations
        q_values = lowest(self.critic_target(obs, self.actor_target(obs)))
        return td_target(
            batch.rewards, batch.bootstrap, best_value(q_values, batch.next_action_masks)
        )

    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        proposals = self._on_host(self.policy.propose(obs))
        if not deterministic:  # Each env tosses its own coin.
            explores = np.random.random(len(proposals)) < self.exploration_rate
            proposals[explores] = np.random.uniform(-1.0, 1.0, proposals[explores].shape)
        return self.policy.actions.ranked(proposals, masks)

    def _explore(self, obs: PyTorchObs, masks: Masks | None, is_warming_up: bool) -> np.ndarray:
        if self._predict_overrides:
            raise InputError(
                f"{self._predict_overrides} is overridden, but {type(self).__name__} stores more "
                "than an action, and so cannot collect through it. Override the policy's propose() "
                "instead."
            )
        if is_warming_up:
            shape = self.n_envs, self.policy.actions.width
            return self.policy.actions.ranked(np.random.uniform(-1.0, 1.0, shape), masks)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        actions = self._act(obs, masks, deterministic=False)
        parameters = actions[:, self.policy.actions.n_choices :]
        parameters += np.random.normal(0.0, self._now(self.noise_std), parameters.shape)
        return actions.clip(-1.0, 1.0)

    def _unscaled(self, actions: np.ndarray) -> np.ndarray:
        return self.policy.actions.flatten(actions)

    @classmethod
    def _wrap_env(cls, env: GymEnv, verbose: int = 0, monitor_wrapper: bool = True) -> VecEnv:
        if isinstance(env, gym.Env) and sb3_reads(env.observation_space):
            env = flatten_spaces(env)  # With no notice, since `predict` undoes it.
        return super()._wrap_env(env, verbose, monitor_wrapper)

    def _own_actions_of(self, env: VecEnv) -> spaces.Space[Any]:
        layout = action_layout_of(env)
        space = env.action_space if layout is None else layout.space
        if not is_parameterised(space):
            raise InputError(
                f"{type(self).__name__} only supports a choice with parameters: one Discrete and "
                f"some Boxes, in Tuples or Dicts. The env's actions are {space}."
            )
        if layout is None:
            raise InputError(f"{type(self).__name__} needs a VecEnv from sb3x.make_vec_env.")
        return space

    def _make_policy(self) -> Any:
        return self.policy_class(
            self.observation_space,
            self.action_space,
            self.lr_schedule,
            own_action_space=self.own_action_space,
            q_network=self.q_network,
            **self.policy_kwargs,
        )

    def _stored_action_space(self) -> spaces.Space[Any]:
        actions = ParameterisedActions(BoxLayout(self.own_action_space))
        return spaces.Box(-1.0, 1.0, (actions.width,), np.float32)

    def _acting_nets(self) -> list[Any]:
        return [self.policy]

    def _mask_layout(self) -> MaskLayout | None:
        return self.policy.actions.layout.masks

    def _mask_reader(self, env: VecEnv) -> MaskReader:
        if self._masks is None or self._masks.venv is not env:
            # SB3 compares only the flat spaces, which unlike envs may share.
            if (space := self._own_actions_of(env)) != self.own_action_space:
                raise InputError(
                    f"The model has the actions {self.own_action_space}, but the env has {space}."
                )
            self._masks = MaskReader(env, self._last_obs, through_box=True)
        return self._masks

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "actor.optimizer", "critic.optimizer"], []


class MPDQN(PDQN):
    """Multi-pass DQN (Bester et al. 2019, arXiv:1905.04388): a pass for each choice."""

    q_network = MultiPassQ


class SPDQN(PDQN):
    """P-DQN with a separate Q-network for each choice (Bester et al. 2019)."""

    q_network = SplitQ
