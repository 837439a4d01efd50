"""SB3's `MlpPolicy` on the CPU, run in numpy. Tests hold its gradients to autograd's."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor, MlpExtractor
from torch import nn

from sb3x.algorithms.actor_critic import ActorCritic, masks_of
from sb3x.losses.policy_gradient import Objective, Terms
from sb3x.networks.actor_only import NoCritic
from sb3x.networks.numpy_distributions import NumpyChoiceGrid, NumpyChoices, NumpyGaussian
from sb3x.networks.numpy_mlp import NumpyMlp
from sb3x.networks.numpy_training import FlatGradients, is_small_and_plain, one_blas_thread
from sb3x.vec.observations import is_vector
from sb3x.wrappers.layout import MaskLayout


class NumpyActorCritic(ActorCritic):
    """Reads the policy's parameters in place, and writes their `grad`."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._actor, *critics = (NumpyMlp(modules) for modules in _towers(policy))
        self._critic = critics[0] if critics else _NoNumpyCritic()
        self._action_shape = (-1, *policy.action_space.shape)
        self._has_plain_observations = is_vector(policy.observation_space)

    @cached_property
    def _gradients(self) -> FlatGradients:
        return FlatGradients(self.policy.parameters())

    @staticmethod
    def supports(policy: Any) -> bool:
        """Whether the policy is small MLPs and nothing more: no hook, nothing frozen."""
        if type(policy.mlp_extractor) is not MlpExtractor:
            return False
        if type(policy.features_extractor) not in (FlattenExtractor, CombinedExtractor):
            return False
        towers, parameters = _towers(policy), list(policy.parameters())
        n_linears = sum(len(tower[::2]) for tower in towers)
        return (
            all(NumpyMlp.supports(tower) for tower in towers)
            and len(parameters) == 2 * n_linears + hasattr(policy, "log_std")
            and is_small_and_plain(policy)
        )

    @abstractmethod
    def _distribution(self, outputs: np.ndarray, masks: np.ndarray | None) -> Any: ...

    @abstractmethod
    def _distribution_backward(self, distribution: Any, *gradients: Any) -> np.ndarray:
        """The gradient at the actor's outputs."""

    def threads(self) -> AbstractContextManager[Any]:
        return one_blas_thread()

    def act(self, obs: Any, masks: np.ndarray | None) -> tuple[np.ndarray, th.Tensor, th.Tensor]:
        features = self._features(obs)
        distribution = self._distribution(self._actor.forward(features)[-1], masks)
        actions = distribution.sample()
        values, log_probs = self._critic.forward(features)[-1].T, distribution.log_prob(actions)
        actions = np.ascontiguousarray(actions.T).reshape(self._action_shape)
        return actions, th.from_numpy(values), th.from_numpy(log_probs)

    def backpropagate(self, objective: Objective, batch: Any, max_norm: float) -> Terms:
        features = self._features(batch.observations)
        actor_trace, critic_trace = self._actor.forward(features), self._critic.forward(features)
        masks = masks_of(batch)
        distribution = self._distribution(actor_trace[-1], None if masks is None else masks.numpy())
        actions = np.ascontiguousarray(batch.actions.numpy().reshape(features.shape[1], -1).T)

        terms, (by_value, by_log_prob, by_entropy) = objective.loss_and_slopes(
            critic_trace[-1][0], distribution.log_prob(actions), distribution.entropy(), batch
        )
        by_output = self._distribution_backward(distribution, actions, by_log_prob, by_entropy)
        self._actor.backward(actor_trace, by_output, self._gradients.arrays)
        self._critic.backward(critic_trace, by_value[None], self._gradients.arrays)
        self._gradients.publish(max_norm)
        return terms

    def _features(self, obs: Any) -> np.ndarray:
        if self._has_plain_observations:
            values = obs.numpy()
            return values.reshape(len(values), -1).astype(np.float32, copy=False).T
        features = self.policy.extract_features(obs)
        return (features[0] if isinstance(features, tuple) else features).numpy().T


class NumpyChoiceActorCritic(NumpyActorCritic):
    def __init__(self, policy: Any, layout: MaskLayout) -> None:
        super().__init__(policy)
        self._grid = NumpyChoiceGrid(layout.sizes.tolist())

    def _distribution(self, outputs: np.ndarray, masks: np.ndarray | None) -> NumpyChoices:
        return NumpyChoices(self._grid, outputs, masks)

    def _distribution_backward(self, distribution: NumpyChoices, *gradients: Any) -> np.ndarray:
        return distribution.backward(*gradients)


class NumpyGaussianActorCritic(NumpyActorCritic):
    def _distribution(self, outputs: np.ndarray, masks: np.ndarray | None) -> NumpyGaussian:
        return NumpyGaussian(outputs, self.policy.log_std.detach().numpy())

    def _distribution_backward(self, distribution: NumpyGaussian, *gradients: Any) -> np.ndarray:
        by_mean, self._gradients.arrays[self.policy.log_std][:] = distribution.backward(*gradients)
        return by_mean


class _NoNumpyCritic:
    """The twin of `NoCritic`."""

    def forward(self, inputs: np.ndarray) -> list[np.ndarray]:
        return [np.zeros((1, inputs.shape[1]), np.float32)]

    def backward(self, *_: Any) -> None:
        """There are no weights to find gradients for."""


def _towers(policy: Any) -> list[list[nn.Module]]:
    """The layers of the actor, and those of the critic if there is one."""
    hidden = policy.mlp_extractor
    actor, critic = [*hidden.policy_net, policy.action_net], [*hidden.value_net, policy.value_net]
    return [actor] if type(policy.value_net) is NoCritic else [actor, critic]
