"""REINFORCE (Williams 1992): the policy gradient on Monte Carlo returns, with no critic."""

from typing import Any, ClassVar, Self

import torch as th
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.buffers.returns import ReturnBacklog
from sb3x.errors import InputError, notify
from sb3x.fast.bfloat16 import Choice
from sb3x.losses.policy_gradient import ReinforceObjective
from sb3x.networks.actor_only import ActorCnnPolicy, ActorPolicy, MultiInputActorPolicy
from sb3x.networks.sets.policy import ActorSetPolicy
from sb3x.state.named import state_keys

_SPACES = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class PG(MaskedOnPolicy):
    """REINFORCE, with A2C's argument names. It uses masks if the env has them.

    After each rollout it takes one gradient step, on the steps whose returns are known by then.
    The others wait. Nothing can be bootstrapped, so a timeout ends a return as a termination does.

    :param normalize_advantage: Standardise a batch's returns, which makes their mean the baseline.
    :param n_epochs: Take this many gradient steps on each batch, in place of one.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpPolicy": ActorPolicy,
        "CnnPolicy": ActorCnnPolicy,
        "MultiInputPolicy": MultiInputActorPolicy,
        "SetPolicy": ActorSetPolicy,
    }
    _UNSAVED = ("_backlog", "_backlog_ends_at")
    _STATE = state_keys(backlog="_backlog", backlog_ends_at="_backlog_ends_at")

    def __init__(
        self,
        policy: str | type[ActorPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-3,
        n_steps: int = 256,
        gamma: float = 0.99,
        ent_coef: float = 0.0,
        max_grad_norm: float = 0.5,
        normalize_advantage: bool = True,
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        n_epochs: int = 1,
        part_credit: bool = False,
        curiosity: float = 0.0,
        bfloat16: Choice = False,
    ) -> None:
        if n_epochs < 1:
            raise InputError(f"n_epochs must be at least 1, not {n_epochs}.")
        if not (isinstance(policy, str) or issubclass(policy, ActorPolicy)):
            raise InputError(
                f"PG trains no critic, so it cannot use {policy.__name__}. Give it MlpPolicy, "
                "CnnPolicy or MultiInputPolicy, or a subclass of one in PG.policy_aliases."
            )
        self.normalize_advantage, self.n_epochs = normalize_advantage, n_epochs
        given = stock_arguments(MaskedOnPolicy, locals())
        super().__init__(**given, gae_lambda=1.0, vf_coef=0.0, supported_action_spaces=_SPACES)

    def _setup_model(self) -> None:
        super()._setup_model()
        self._backlog = ReturnBacklog(self.gamma)
        self._backlog_ends_at: int | None = None

    def _warn_of_stale_gamma(self) -> None:
        """Its returns follow `gamma`."""

    def _break_episodes(self) -> None:
        self._backlog_ends_at = None

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        setup = super()._setup_learn(*args, **kwargs)
        if self._masks is None or self._masks.venv is not self.env:  # It was reset, or replaced.
            self._break_episodes()
        return setup

    def train(self) -> None:
        size = self.n_steps * self.n_envs
        if self._backlog_ends_at != self.num_timesteps - size:  # A stopped rollout leaves a gap.
            self._backlog = ReturnBacklog(self.gamma)
        self._backlog_ends_at = self.num_timesteps
        self._backlog.set_gamma(self.gamma)
        assert self._last_episode_starts is not None
        self._backlog.add(self.rollout_buffer, self._last_episode_starts)

        # A stray short episode would be its own baseline, and get a whole step to itself.
        batch = self._backlog.take(at_least=max(size // 2, 1))
        if batch is not None:
            objective = ReinforceObjective(self.ent_coef, self.normalize_advantage)
            self._take_steps(objective, [batch] * self.n_epochs)
            self._record(batch_size=len(batch.returns))

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "PG",
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        super().learn(
            total_timesteps, callback, log_interval, tb_log_name, reset_num_timesteps, progress_bar
        )
        if self._backlog_ends_at and not self._n_updates:
            notify(
                f"PG learned nothing in {self.num_timesteps} steps, because too few episodes "
                "ended. Train for longer, use fewer envs, or lower gamma."
            )
        return self
