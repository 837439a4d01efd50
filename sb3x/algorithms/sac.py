"""Soft Actor-Critic (Haarnoja et al. 2018, arXiv:1812.05905)."""

from abc import abstractmethod
from typing import Any, Self

import numpy as np
import stable_baselines3
import torch as th
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.algorithms.off_policy import ReplayLearner, Stats
from sb3x.algorithms.replay_actor_critic import ContinuousActorCritic, ReplayActorCritic, lowest
from sb3x.buffers.replay import Transitions
from sb3x.fast import direct
from sb3x.losses import soft
from sb3x.losses.q_learning import td_target
from sb3x.types import Masks


class SoftUpdate(ReplayActorCritic, stable_baselines3.SAC, ReplayLearner):
    """SAC's update, for continuous actions and for choices."""

    _NETS_WITH_TARGETS = ("critic",)
    _UNSAVED = ("_ent_coef_in_use",)

    @abstractmethod
    def _next_value(self, batch: Transitions, temperature: th.Tensor) -> th.Tensor:
        """The soft value of the next observations, by the target critics."""

    @abstractmethod
    def _taken_values(self, batch: Transitions) -> tuple[th.Tensor, ...]:
        """Each critic's value of the actions taken."""

    @abstractmethod
    def _actor_loss(
        self, batch: Transitions, temperature: th.Tensor
    ) -> tuple[th.Tensor, th.Tensor]:
        """The loss, and the policy's entropy at each observation."""

    @abstractmethod
    def _wanted_entropy(self, batch: Transitions) -> th.Tensor | float: ...

    @classmethod
    def _load(
        cls,
        path: Any,
        env: Any = None,
        device: Any = "auto",
        custom_objects: dict[str, Any] | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> Self:
        """The zip's weights fit its own `ent_coef`, so another is applied after them."""
        objects = dict(custom_objects or {})
        ent_coef = kwargs.pop("ent_coef", objects.pop("ent_coef", None))
        model = super()._load(path, env, device, objects, *args, **kwargs)
        if ent_coef is not None:
            model.ent_coef = ent_coef
            model._sync_ent_coef()
        return model

    def _setup_model(self) -> None:
        super()._setup_model()
        self._ent_coef_in_use = self.ent_coef

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        self._sync_ent_coef()
        return super()._get_torch_save_params()

    def _sync_ent_coef(self) -> None:
        """Fix the temperature, or tune it, if `ent_coef` has changed. `auto` goes on from now."""
        if self.ent_coef == self._ent_coef_in_use:
            return
        self._ent_coef_in_use = self.ent_coef
        self._gate.reset()
        kind, _, first = str(self.ent_coef).partition("_")
        if kind != "auto":
            self.ent_coef_tensor = th.tensor(float(self.ent_coef), device=self.device)
            self.log_ent_coef = self.ent_coef_optimizer = None
            return
        temperature = float(first or self._temperature())
        self.log_ent_coef = th.full((1,), temperature, device=self.device).log().requires_grad_()
        self.ent_coef_optimizer = th.optim.Adam([self.log_ent_coef], lr=self.lr_schedule(1))

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        self._sync_ent_coef()
        self._begin_updates(*filter(None, [self.ent_coef_optimizer]))
        updates = []
        for _ in range(gradient_steps):
            updates.append(self._take_step(batch_size))
            if self._n_updates % self.target_update_interval == 0:
                self._update_targets()
            self._n_updates += 1
        self._record_means(updates)

    def _update(self, batch: Transitions) -> Stats:
        if self.use_sde:
            self.actor.reset_noise()
        with th.no_grad():
            temperature = self._temperature()
            next_value = self._next_value(batch, temperature)
            target = td_target(batch.rewards, batch.bootstrap, next_value)
        critic_loss = 0.5 * soft.critic_loss(self._taken_values(batch), target, batch.weights)
        self._descend(self.critic.optimizer, critic_loss)

        actor_loss, entropy = self._actor_loss(batch, temperature)
        self._descend(self.actor.optimizer, actor_loss)

        stats = {
            "critic_loss": critic_loss.detach(),
            "actor_loss": actor_loss.detach(),
            "entropy": entropy.detach().mean(),
            "ent_coef": temperature,
        }
        if self.ent_coef_optimizer is not None and self.log_ent_coef is not None:
            loss = soft.temperature_loss(self.log_ent_coef, entropy, self._wanted_entropy(batch))
            self._descend(self.ent_coef_optimizer, loss)
            stats["ent_coef_loss"] = loss.detach()
        return stats

    @th.no_grad()
    def _temperature(self) -> th.Tensor:
        return self.ent_coef_tensor if self.log_ent_coef is None else self.log_ent_coef.exp()


class SAC(ContinuousActorCritic, SoftUpdate):
    """SB3's SAC, with the same arguments and mathematics. The temperature is `ent_coef`."""

    def _next_value(self, batch: Transitions, temperature: th.Tensor) -> th.Tensor:
        actions, log_prob = direct.action_log_prob(self.actor, batch.next_observations)
        values = direct.critic_values(self.critic_target, batch.next_observations, actions)
        return lowest(values) - temperature * log_prob

    def _taken_values(self, batch: Transitions) -> tuple[th.Tensor, ...]:
        return direct.critic_values(self.critic, batch.observations, batch.actions)

    def _actor_loss(
        self, batch: Transitions, temperature: th.Tensor
    ) -> tuple[th.Tensor, th.Tensor]:
        actions, log_prob = direct.action_log_prob(self.actor, batch.observations)
        values = lowest(direct.critic_values(self.critic, batch.observations, actions))
        return (temperature * log_prob - values).mean(), -log_prob.detach()

    def _wanted_entropy(self, batch: Transitions) -> float:
        return float(self.target_entropy)

    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        return self._on_host(direct.actions(self.actor, obs, deterministic))
