"""What SAC, TD3 and their relatives add to SB3's: two learning rates, and scheduled noise."""

from collections.abc import Callable
from functools import reduce
from operator import attrgetter
from typing import Any, Literal

import numpy as np
import torch as th
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.preprocessing import get_action_dim
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.common.utils import update_learning_rate

from sb3x.algorithms.off_policy import ReplayLearner, Stats
from sb3x.errors import InputError, unknown
from sb3x.fast.bfloat16 import Choice
from sb3x.networks.layer_norm import add_layer_norm
from sb3x.networks.optimization import Polyak
from sb3x.types import Masks

_NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}


class ReplayActorCritic(ReplayLearner):
    """List it before the stock class, and `ReplayLearner` after.

    :param actor_learning_rate: by default, `learning_rate`.
    :param critic_learning_rate: by default, `learning_rate`.
    :param layer_norm: normalise the critics' hidden layers, as DroQ and SimBa do, so that they bear
        more updates a step.
    :param n_steps: how many rewards a target sums before it bootstraps.
    """

    actor: Any
    critic: Any
    critic_target: Any
    _update: Callable[..., Stats]
    _NETS_WITH_TARGETS: tuple[str, ...] = ("critic", "actor")
    _UNSAVED: Any = ("_target_updates",)

    def __init__(
        self,
        *args: Any,
        actor_learning_rate: float | Schedule | None = None,
        critic_learning_rate: float | Schedule | None = None,
        layer_norm: bool = False,
        bfloat16: Choice = False,
        overlap: bool = False,
        cuda_graph: bool = False,
        **kwargs: Any,
    ) -> None:
        self.layer_norm, self.cuda_graph = layer_norm, cuda_graph
        self.bfloat16, self.overlap = bfloat16, overlap
        self.actor_learning_rate = actor_learning_rate
        self.critic_learning_rate = critic_learning_rate
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        if self.cuda_graph and self.use_sde:
            raise InputError("cuda_graph cannot be used with use_sde, whose noise is not replayed.")
        super()._setup_model()

    def _make_policy(self) -> Any:
        policy = super()._make_policy()
        if self.layer_norm:
            known = set(policy.critic.parameters())
            for critic in policy.critic, policy.critic_target:
                for net in set(critic.children()) - {critic.features_extractor}:
                    add_layer_norm(net)
            added = [weights for weights in policy.critic.parameters() if weights not in known]
            policy.critic.optimizer.param_groups[0]["params"] += added
        return policy

    def _choose_paths(self) -> None:
        super()._choose_paths()
        pairs = (attrgetter(name, f"{name}_target")(self) for name in self._NETS_WITH_TARGETS)
        self._target_updates = [Polyak(*pair) for pair in pairs]

    def _update_targets(self) -> None:
        for update in self._target_updates:
            update(self.tau)

    def _take_step(self, batch_size: int, *arguments: Any) -> Stats:
        """`_update` on a batch from the replay, by its numpy twin or as a graph if there is one."""
        batch = self._replay(batch_size)
        with self._precision():
            return self._descend.run(self._runner or self._update, batch, *arguments)

    def _acting_nets(self) -> list[Any]:
        return [self.policy, self.actor]

    def _begin_updates(self, *other_optimizers: th.optim.Optimizer) -> None:
        self._set_training_mode(True)
        self._update_learning_rate([self.actor.optimizer, self.critic.optimizer, *other_optimizers])
        rates = {"actor": self.actor_learning_rate, "critic": self.critic_learning_rate}
        for name, rate in rates.items():
            if rate is not None:
                update_learning_rate(getattr(self, name).optimizer, self._now(rate))
                self.logger.record(f"train/{name}_learning_rate", self._now(rate))

    def _now(self, schedule: float | Schedule) -> float:
        if callable(schedule):
            return float(schedule(max(self._current_progress_remaining, 0.0)))
        return schedule


class ContinuousActorCritic(ReplayActorCritic):
    """Adds exploration noise, in the units of actions scaled to [-1, 1].

    :param noise_std: its standard deviation, or a schedule. It takes the place of `action_noise`.
    :param noise_std_final: the deviation moves to this in a straight line over the training.
    :param noise_fraction: the share of the training that this move takes.
    :param noise_type: "normal" or "ornstein-uhlenbeck".
    """

    def __init__(
        self,
        *args: Any,
        noise_std: float | Schedule | None = None,
        noise_std_final: float | None = None,
        noise_fraction: float = 1.0,
        noise_type: Literal["normal", "ornstein-uhlenbeck"] = "normal",
        **kwargs: Any,
    ) -> None:
        if noise_type not in _NOISES:
            raise unknown("noise_type", noise_type, _NOISES)
        if noise_std_final is not None and (noise_std is None or callable(noise_std)):
            raise InputError("noise_std_final needs a noise_std that is a number, to start from.")
        if not noise_fraction > 0:
            raise InputError(f"noise_fraction must be above 0, not {noise_fraction}.")
        self.noise_std, self.noise_std_final = noise_std, noise_std_final
        self.noise_fraction, self.noise_type = noise_fraction, noise_type
        super().__init__(*args, **kwargs)
        if noise_std is not None and self.action_noise is not None:
            raise InputError("Give noise_std or action_noise, but not both.")

    def _setup_learn(self, *args: Any, **kwargs: Any) -> tuple[int, BaseCallback]:
        if self.noise_std is not None:  # Of size 1, so that the schedule can scale it.
            size = get_action_dim(self.action_space)
            self.action_noise = _NOISES[self.noise_type](np.zeros(size), np.ones(size))
        return super()._setup_learn(*args, **kwargs)

    def _explore(self, obs: PyTorchObs, masks: Masks | None, is_warming_up: bool) -> np.ndarray:
        is_uniform = is_warming_up and not (self.use_sde and self.use_sde_at_warmup)
        actions = super()._explore(obs, masks, is_uniform)
        if self.action_noise is None or is_uniform:
            return actions
        noise = self.action_noise().reshape(self.n_envs, -1)
        return (actions + self._noise_scale() * noise).clip(-1.0, 1.0)

    def _noise_scale(self) -> float:
        if self.noise_std is None:
            return 1.0
        std = self._now(self.noise_std)
        if (final := self.noise_std_final) is not None:
            done = (1.0 - self._current_progress_remaining) / self.noise_fraction
            std = final + (std - final) * max(1.0 - done, 0.0)
        self.logger.record("rollout/noise_std", std)
        return std


def lowest(q_values: tuple[th.Tensor, ...]) -> th.Tensor:
    """The least of the critics' values, which offsets their lean to overestimate."""
    return reduce(th.minimum, q_values)
