"""Small policies on the CPU, run in numpy. Tests hold its gradients to autograd's."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.distributions import DiagGaussianDistribution

from sb3x.fast.gate import is_stock
from sb3x.fast.numpy.distributions import NumpyChoiceGrid, NumpyChoices, NumpyGaussian
from sb3x.fast.numpy.mixed import NumpyColumns, NumpyMixed
from sb3x.fast.numpy.mlp import only_flattens
from sb3x.fast.numpy.objectives import OBJECTIVES, loss_and_gradients
from sb3x.fast.numpy.towers import TiltTowers, Towers, towers_of
from sb3x.fast.numpy.training import FlatGradients, is_small_on_cpu, one_blas_thread, one_thread
from sb3x.losses.policy_gradient import Objective, Terms
from sb3x.networks.actor_critic import ActorCritic, ChoiceActorCritic, masks_of
from sb3x.networks.structured_policy import StructuredPolicy
from sb3x.types import Masks
from sb3x.vec.observations import is_vector
from sb3x.wrappers.dependent_masks import DependentMasks


def numpy_actor_critic(in_torch: ActorCritic) -> ActorCritic | None:
    """None unless the policy is small MLPs and nothing more."""
    policy: Any = in_torch.policy
    if isinstance(policy, StructuredPolicy):
        if policy.is_dependent or type(in_torch) is not ChoiceActorCritic:
            return None
        kind: Any = NumpyMixedActorCritic
    elif type(in_torch) is ChoiceActorCritic and not in_torch.head.has_one_logit_per_bit:
        kind = NumpyChoiceActorCritic
    elif type(getattr(policy, "action_dist", None)) is DiagGaussianDistribution:
        kind = NumpyGaussianActorCritic
    else:
        return None
    extractors = policy.pi_features_extractor, policy.vf_features_extractor
    is_plain = all(map(only_flattens, (policy.features_extractor, *extractors)))
    towers = towers_of(policy) if is_plain and is_small_on_cpu(policy) else None
    return None if towers is None else kind(towers, in_torch)


class NumpyActorCritic(ActorCritic):
    """Reads the policy's parameters in place, and writes their `grad`."""

    def __init__(self, towers: Towers, in_torch: ActorCritic) -> None:
        """`in_torch` does what has no twin here."""
        ActorCritic.__init__(self, policy := in_torch.policy)
        self._towers, self._in_torch = towers, in_torch
        self._action_shape = (-1, *policy.action_space.shape)
        self._has_plain_observations = is_vector(policy.observation_space)
        self._n_parts = getattr(policy, "n_parts", None)
        owners = getattr(policy, "option_owners", None)
        self._owners = None if owners is None else owners.numpy()

    @cached_property
    def _gradients(self) -> FlatGradients:
        return FlatGradients(self.policy.parameters())

    @abstractmethod
    def _distribution(self, outputs: np.ndarray, masks: Masks | None) -> Any: ...

    def threads(self) -> AbstractContextManager[Any]:
        updates_in_torch = self._n_parts or isinstance(self._towers, TiltTowers)
        return one_blas_thread() if updates_in_torch else one_thread()

    def act(self, obs: Any, masks: Masks | None) -> tuple[np.ndarray, th.Tensor, th.Tensor]:
        if isinstance(masks, DependentMasks):
            return self._in_torch.act(obs, masks)
        outputs, values = self._towers.forward(self._features(obs))
        distribution = self._distribution(outputs, masks)
        actions = distribution.sample(self._rng)
        if self._n_parts is None:
            log_probs = distribution.log_prob(actions)
        else:
            log_probs = distribution.part_log_probs(actions, self._owners).T
        actions = np.ascontiguousarray(actions.T).reshape(self._action_shape)
        return actions, th.from_numpy(values.T), th.from_numpy(log_probs)

    def backpropagate(self, objective: Objective, batch: Any, max_norm: float) -> Terms:
        is_known = isinstance(objective, OBJECTIVES) and is_stock(objective)
        if self._n_parts or isinstance(self._towers, TiltTowers) or not is_known:
            return self._in_torch.backpropagate(objective, batch, max_norm)
        outputs, (values,) = self._towers.forward(self._features(batch.observations))
        masks = masks_of(batch)
        distribution = self._distribution(outputs, None if masks is None else masks.numpy())
        actions = np.ascontiguousarray(batch.actions.numpy().reshape(len(values), -1).T)

        terms, (by_value, by_log_prob, by_entropy) = loss_and_gradients(
            objective, values, distribution.log_prob(actions), distribution.entropy(), batch
        )
        by_output = distribution.backward(actions, by_log_prob, by_entropy)
        if isinstance(by_output, tuple):
            by_output, self._gradients.arrays[self.policy.log_std][:] = by_output
        self._towers.backward(by_output, by_value, self._gradients.arrays)
        self._gradients.publish(max_norm)
        return terms

    def _features(self, obs: Any) -> np.ndarray:
        if self._has_plain_observations:
            values = obs.numpy()
            return values.reshape(len(values), -1).astype(np.float32, copy=False).T
        features = self.policy.extract_features(obs)
        return (features[0] if isinstance(features, tuple) else features).numpy().T


class NumpyChoiceActorCritic(NumpyActorCritic, ChoiceActorCritic):
    def __init__(self, towers: Towers, in_torch: ChoiceActorCritic) -> None:
        super().__init__(towers, in_torch)
        self.head, self._grid = in_torch.head, NumpyChoiceGrid(in_torch.head.sizes)

    @cached_property
    def _spare_towers(self) -> Any:
        """Towers remember their inputs, and another thread may predict during an update."""
        return towers_of(self.policy)

    def _choose(self, obs: Any, masks: Masks | None, deterministic: bool) -> np.ndarray:
        # A draw must follow torch's latest seed.
        if not deterministic or isinstance(masks, DependentMasks):
            return super()._choose(obs, masks, deterministic)
        choices = self._distribution(self._spare_towers.outputs(self._features(obs)), masks)
        return np.ascontiguousarray(choices.mode().T).reshape(self._action_shape)

    def _distribution(self, outputs: np.ndarray, masks: Masks | None) -> NumpyChoices:
        return NumpyChoices(self._grid, outputs, masks)


class NumpyMixedActorCritic(NumpyActorCritic, ChoiceActorCritic):
    def __init__(self, towers: Towers, in_torch: ChoiceActorCritic) -> None:
        super().__init__(towers, in_torch)
        self.head, self._columns = in_torch.head, NumpyColumns(self.policy.columns)

    def _distribution(self, outputs: np.ndarray, masks: Masks | None) -> NumpyMixed:
        return NumpyMixed(self._columns, outputs, self.policy.log_std.detach().numpy(), masks)


class NumpyGaussianActorCritic(NumpyActorCritic):
    def _distribution(self, outputs: np.ndarray, masks: Masks | None) -> NumpyGaussian:
        return NumpyGaussian(outputs, self.policy.log_std.detach().numpy())
