"""SAC's and TD3's updates on plain MLPs, in numpy, with the gradients written out.

They draw the same noise as the torch updates in `sac` and `td3`, and tests hold both to SB3's.
"""

from abc import ABC, abstractmethod
from functools import reduce
from typing import Any, Self

import numpy as np
import torch as th
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from stable_baselines3.common.policies import ContinuousCritic
from stable_baselines3.sac import policies as sac
from stable_baselines3.td3 import policies as td3

from sb3x.buffers.replay import Transitions
from sb3x.fast import direct
from sb3x.fast.numpy.mlp import NumpyMlp, only_flattens
from sb3x.fast.numpy.training import FlatGradients, is_on_cpu, normal_like
from sb3x.losses.soft import LOG_ROOT_TWO_PI, SQUASH_EPSILON


class NumpyUpdate(ABC):
    """The critics' side. Arrays are `[batch, feature]`."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._critics = [NumpyMlp(net) for net in model.critic.q_networks]
        self._target_critics = [NumpyMlp(net) for net in model.critic_target.q_networks]
        self._critic_gradients = FlatGradients(model.critic.parameters())
        self._actor_gradients = FlatGradients(model.actor.parameters())

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """For a model that has passed the gate. None unless its nets are MLPs on the CPU."""
        nets = model.actor, model.critic, model.critic_target
        fits = (
            cls._knows_actor(model)
            and all(type(critic) is ContinuousCritic for critic in nets[1:])
            and all(
                NumpyMlp.supports(*critic.q_networks, also=(th.nn.LayerNorm,))
                for critic in nets[1:]
            )
            and all(only_flattens(net.features_extractor) for net in nets)
            and is_on_cpu(model.policy)
            and set(nets) <= set(model.policy.children())
        )
        return cls(model) if fits else None

    @abstractmethod
    def explore(self, obs: Any) -> np.ndarray:
        """To explore. Evaluations stay in torch, so that a saved model repeats their scores."""

    @staticmethod
    @abstractmethod
    def _knows_actor(model: Any) -> bool: ...

    def _features(self, obs: Any) -> np.ndarray:
        return direct.stock_features(self._model.actor, obs)

    def _next_value(self, next_obs: np.ndarray, actions: np.ndarray) -> np.ndarray:
        inputs = np.concatenate((next_obs, actions), 1)
        return reduce(np.minimum, [net.forward(inputs) for net in self._target_critics])

    def _fit_critics(
        self, batch: Transitions, obs: np.ndarray, next_value: np.ndarray, scale: float
    ) -> float:
        """One step down `scale` times the critics' summed mean squared errors, which it gives."""
        target = batch.rewards.numpy() + batch.bootstrap.numpy() * next_value
        inputs = np.concatenate((obs, batch.actions.numpy()), 1, dtype=np.float32)
        shares = scale / len(obs) * (1.0 if batch.weights is None else batch.weights.numpy())
        loss = 0.0
        for net in self._critics:
            errors = np.subtract(net.forward(inputs), target, dtype=np.float32)
            weighted = shares * errors
            loss += float(np.vdot(weighted, errors))
            net.backward(2.0 * weighted, self._critic_gradients.arrays)
        self._step(self._model.critic.optimizer, self._critic_gradients)
        return loss

    def _min_q(
        self, critics: list[NumpyMlp], obs: np.ndarray, actions: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The mean over the batch of the lowest critic's value, and its gradient by the actions."""
        inputs = np.concatenate((obs, actions), 1)
        values = np.concatenate([net.forward(inputs) for net in critics], 1)
        is_lowest = values.argmin(1, keepdims=True) == np.arange(len(critics))
        shares = np.divide(is_lowest, len(obs), dtype=np.float32)
        by_actions = [net.by_inputs(shares[:, [index]]) for index, net in enumerate(critics)]
        return float(np.vdot(shares, values)), reduce(np.add, by_actions)[:, obs.shape[1] :]

    def _step(self, optimizer: th.optim.Optimizer, gradients: FlatGradients) -> None:
        gradients.publish(max_norm=None)
        self._model._descend.step(optimizer)


class NumpyTD3(NumpyUpdate):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._actor = NumpyMlp(model.actor.mu)
        self._target_actor = NumpyMlp(model.actor_target.mu)

    @staticmethod
    def _knows_actor(model: Any) -> bool:
        actors = model.actor, model.actor_target
        return all(type(net) is td3.Actor and NumpyMlp.supports(net.mu) for net in actors)

    def explore(self, obs: Any) -> np.ndarray:
        return self._actor.forward(self._features(obs))

    def __call__(self, batch: Transitions, moves_actor: bool) -> dict[str, float]:
        model = self._model
        obs, next_obs = map(self._features, (batch.observations, batch.next_observations))
        actions = self._target_actor.forward(next_obs)
        if limit := model.target_noise_clip:
            actions += (model.target_policy_noise * normal_like(actions)).clip(-limit, limit)
            actions = actions.clip(-1.0, 1.0)
        next_value = self._next_value(next_obs, actions)
        stats = {"critic_loss": self._fit_critics(batch, obs, next_value, scale=1.0)}
        if moves_actor:
            value, by_actions = self._min_q(self._critics[:1], obs, self._actor.forward(obs))
            self._actor.backward(-by_actions, self._actor_gradients.arrays)
            self._step(model.actor.optimizer, self._actor_gradients)
            stats["actor_loss"] = -value
        return stats


class NumpySAC(NumpyUpdate):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        actor = model.actor
        self._trunk = NumpyMlp(actor.latent_pi)
        self._mean, self._log_std = NumpyMlp(actor.mu), NumpyMlp(actor.log_std)
        if model.ent_coef_optimizer is not None:
            self._temperature_gradient = FlatGradients([model.log_ent_coef])

    @staticmethod
    def _knows_actor(model: Any) -> bool:
        actor = model.actor
        return (
            type(actor) is sac.Actor
            and type(actor.action_dist) is SquashedDiagGaussianDistribution
            and (model.log_ent_coef is None or model.log_ent_coef.requires_grad)
            and NumpyMlp.supports(actor.latent_pi, actor.mu, actor.log_std)
        )

    def explore(self, obs: Any) -> np.ndarray:
        mean, log_std = self._gaussian(self._features(obs))
        return np.tanh(mean + np.exp(log_std) * normal_like(mean))

    def __call__(self, batch: Transitions) -> dict[str, float]:
        model = self._model
        obs, next_obs = map(self._features, (batch.observations, batch.next_observations))
        temperature = float(model._temperature())
        sample = _Sample(*self._gaussian(next_obs))
        next_value = self._next_value(next_obs, sample.actions) - temperature * sample.log_prob
        stats = {"critic_loss": self._fit_critics(batch, obs, next_value, scale=0.5)}

        sample = _Sample(*self._gaussian(obs))
        value, by_actions = self._min_q(self._critics, obs, sample.actions)
        by_mean, by_log_std = sample.backward(-by_actions, by_log_prob=temperature / len(obs))
        out = self._actor_gradients.arrays
        by_latent = self._mean.backward(by_mean, out, to_inputs=True)
        by_latent += self._log_std.backward(by_log_std, out, to_inputs=True)
        self._trunk.backward(by_latent, out)
        self._step(model.actor.optimizer, self._actor_gradients)

        entropy = -float(sample.log_prob.sum()) / len(obs)
        stats |= {"actor_loss": -temperature * entropy - value, "entropy": entropy}
        if model.ent_coef_optimizer is not None:
            excess = entropy - float(model.target_entropy)
            stats["ent_coef_loss"] = model.log_ent_coef.item() * excess
            self._temperature_gradient.arrays[model.log_ent_coef][...] = excess
            self._step(model.ent_coef_optimizer, self._temperature_gradient)
        return stats | {"ent_coef": temperature}

    def _gaussian(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        latent = self._trunk.forward(obs)
        log_std = self._log_std.forward(latent).clip(sac.LOG_STD_MIN, sac.LOG_STD_MAX)
        return self._mean.forward(latent), log_std


class _Sample:
    """A draw from `losses.soft.squashed_gaussian`, which can be differentiated."""

    def __init__(self, mean: np.ndarray, log_std: np.ndarray) -> None:
        noise = normal_like(mean)
        self._log_std, self._offsets = log_std, np.exp(log_std) * noise
        self.actions = np.tanh(mean + self._offsets)
        self._squares = self.actions * self.actions
        self._squash = 1.0 + SQUASH_EPSILON - self._squares
        terms = -0.5 * noise * noise - LOG_ROOT_TWO_PI - log_std - np.log(self._squash)
        self.log_prob = terms.sum(1, keepdims=True)

    def backward(self, by_actions: np.ndarray, by_log_prob: float) -> tuple[np.ndarray, np.ndarray]:
        """From a loss's gradient by the draw, those by the mean and by the unclipped log_std."""
        by_actions = by_actions + 2.0 * by_log_prob * self.actions / self._squash
        by_mean = by_actions * (1.0 - self._squares)
        is_free = (self._log_std > sac.LOG_STD_MIN) & (self._log_std < sac.LOG_STD_MAX)
        return by_mean, (by_mean * self._offsets - by_log_prob) * is_free
