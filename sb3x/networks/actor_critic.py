"""Runs SB3's actor-critic policies, with masks.

The policies stay stock objects, so weights and zips pass both ways between sb3x and SB3.
Only the way that they are called differs.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.distributions import BernoulliDistribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.errors import MaskError
from sb3x.fast import direct
from sb3x.fast.gate import call_as, overridden
from sb3x.losses.policy_gradient import Objective, Terms
from sb3x.networks.distributions import NAN_POLICY, ChoiceGrid, MaskedChoices, gumbel_noise
from sb3x.networks.optimization import clip_norm
from sb3x.networks.structured_policy import StructuredHead, StructuredPolicy
from sb3x.types import Masks
from sb3x.wrappers.dependent_masks import DependentMasks, cannot_obey
from sb3x.wrappers.mask_layout import MaskLayout


class ActorCritic:
    """Calls the policy's own methods, which suits any policy."""

    draws_choices = False
    _rng: Any = None

    def __init__(self, policy: Any) -> None:
        self.policy = policy

    def begin_rollout(self, after: "ActorCritic | None" = None) -> None:
        """Drop any random state, which a checkpoint would miss, or take it over in mid-rollout."""
        self._rng = after and after._rng
        if self.draws_choices and self._rng is None and self.policy.device.type == "cpu":
            # Quicker to call than torch's generator, whose seed and state still govern it.
            self._rng = np.random.default_rng(int(th.randint(2**62, ())))

    def threads(self) -> AbstractContextManager[Any]:
        """The thread settings to run an update under."""
        return nullcontext()

    @th.no_grad()
    def act(self, obs: PyTorchObs, masks: Masks | None) -> tuple[np.ndarray, th.Tensor, th.Tensor]:
        """Sampled actions, values and log-probabilities."""
        actions, values, log_probs = self._sample(obs, masks)
        return actions.cpu().numpy(), values, log_probs

    def _sample(self, obs: PyTorchObs, masks: Masks | None) -> Any:
        return self.policy(obs, **self._mask_argument(masks))

    def _evaluate(self, batch: Any) -> tuple[th.Tensor, th.Tensor, th.Tensor | None]:
        """Values, log-probabilities and entropies."""
        actions, extra = batch.actions, self._mask_argument(masks_of(batch))
        if isinstance(self.policy.action_space, spaces.Discrete):
            actions = actions.long().flatten()
        return self.policy.evaluate_actions(batch.observations, actions, **extra)

    def backpropagate(self, objective: Objective, batch: Any, max_norm: float) -> Terms:
        """Set the parameters' gradients from a rollout minibatch, clipped to a total norm."""
        with unchecked_distributions():
            values, log_prob, entropy = self._evaluate(batch)
        if entropy is None:  # No closed form, so it is estimated from the samples.
            entropy = -log_prob
        if hasattr(self.policy, "n_parts"):
            log_prob, entropy = log_prob.flatten(), entropy / self.policy.n_parts
            batch = batch.part_by_part()
        terms = objective.loss(values.flatten(), log_prob, entropy, batch)
        self.policy.optimizer.zero_grad()
        terms.loss.backward()
        clip_norm([p.grad for p in self.policy.parameters() if p.grad is not None], max_norm)
        return Terms(*(term.detach() for term in terms))

    def predict(
        self, observation: Any, state: Any, start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        extra = self._mask_argument(masks)
        return self.policy.predict(observation, state, start, deterministic, **extra)

    def _mask_argument(self, masks: Any) -> dict[str, Any]:
        if masks is None:
            return {}
        if isinstance(masks, DependentMasks):
            raise cannot_obey(f"{type(self.policy).__name__}, which acts in its own way,")
        if isinstance(self.policy, ActorCriticPolicy):
            raise MaskError(
                f"{type(self.policy).__name__} chooses actions in its own way, so masks cannot be "
                "applied to it. Derive it from MaskableActorCriticPolicy, and use MaskablePPO."
            )
        return {"action_masks": masks}


class ChoiceHead:
    """A policy's discrete actions by one softmax, where SB3 builds a distribution for each."""

    def __init__(self, policy: Any, layout: MaskLayout) -> None:
        self._action_net = policy.action_net
        self.sizes = layout.sizes.tolist()
        self._grid = ChoiceGrid(self.sizes, policy.device)
        self._action_shape = (-1, *policy.action_space.shape)
        self.has_one_logit_per_bit = isinstance(policy.action_dist, BernoulliDistribution)
        self._is_by_part = hasattr(policy, "n_parts")
        self._owners = getattr(policy, "option_owners", None)

    def __call__(self, latent: th.Tensor, masks: Any) -> MaskedChoices:
        logits = self._action_net(latent)
        if self.has_one_logit_per_bit:
            logits = th.stack((th.zeros_like(logits), logits), dim=-1).flatten(1)
        if masks is not None:
            masks = th.as_tensor(masks, device=logits.device)
        return MaskedChoices(self._grid, logits, masks)

    def sample(self, latent: th.Tensor, masks: Any, rng: Any = None) -> tuple[th.Tensor, th.Tensor]:
        """Actions and their log-probabilities."""
        if isinstance(masks, DependentMasks):
            actions = self._in_order(latent, masks, deterministic=False)
            choices = self(latent, masks.rows)
        else:
            choices = self(latent, masks)
            actions = choices.sample(rng)
        return actions.reshape(self._action_shape), self._log_prob(choices, actions)

    def evaluate(self, latent: th.Tensor, batch: Any) -> tuple[th.Tensor, th.Tensor]:
        """The log-probabilities of the batch's actions, and the entropies."""
        choices = self(latent, masks_of(batch))
        actions = batch.actions.long().view(len(latent), -1)
        return self._log_prob(choices, actions), choices.entropy()

    def choose(self, latent: th.Tensor, masks: Any, deterministic: bool) -> np.ndarray:
        is_dependent = isinstance(masks, DependentMasks)
        choices = self(latent, None if is_dependent else masks)
        if choices.log_probs.isnan().any():
            raise FloatingPointError(NAN_POLICY)
        if is_dependent:
            chosen = self._in_order(latent, masks, deterministic)
        else:
            chosen = choices.mode() if deterministic else choices.sample()
        return chosen.cpu().numpy().reshape(self._action_shape)

    def _in_order(self, latent: th.Tensor, masks: DependentMasks, deterministic: bool) -> th.Tensor:
        """These logits do not depend on the earlier choices, though their masks do."""
        scores = self._grid.flatten(self(latent, None).log_probs)
        scores = scores if deterministic else scores + gumbel_noise(scores)
        return th.as_tensor(masks.best(scores.cpu().numpy()), device=scores.device)

    def _log_prob(self, choices: MaskedChoices, actions: th.Tensor) -> th.Tensor:
        if self._is_by_part:
            return choices.part_log_probs(actions, self._owners)
        return choices.log_prob(actions)


Head = ChoiceHead | StructuredHead


def head_for(policy: Any) -> Head | None:
    """None for a Box of plain floats."""
    if isinstance(policy, StructuredPolicy):
        return StructuredHead(policy)
    layout = MaskLayout.of(policy.action_space)
    return None if layout is None else ChoiceHead(policy, layout)


class ChoiceActorCritic(ActorCritic):
    """Runs the policy's nets itself, and ends in a head that takes masks."""

    draws_choices = True

    def __init__(self, policy: Any, head: Head) -> None:
        super().__init__(policy)
        self.head: Any = head

    def _sample(self, obs: PyTorchObs, masks: Masks | None) -> Any:
        return call_as(self.policy, partial(self._forward, masks), obs)

    def _forward(self, masks: Masks | None, obs: PyTorchObs) -> Any:
        latent, values = latent_and_values(self.policy, obs)
        actions, log_probs = self.head.sample(latent, masks, self._rng)
        return actions, values, log_probs

    def _evaluate(self, batch: Any) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        latent, values = latent_and_values(self.policy, batch.observations)
        log_prob, entropy = self.head.evaluate(latent, batch)
        return values, log_prob, entropy

    def predict(
        self, observation: Any, state: Any, start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        if self.policy.training:
            self.policy.set_training_mode(False)
        obs, is_batch = self.policy.obs_to_tensor(observation)
        actions = self._choose(obs, masks, deterministic)
        return actions if is_batch else actions.squeeze(0), state

    @th.no_grad()
    def _choose(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        return self.head.choose(latent_and_values(self.policy, obs)[0], masks, deterministic)


class NormalPartsActorCritic(ActorCritic):
    """For `part_credit` on a Box: a log-probability for each of its numbers."""

    def _sample(self, obs: PyTorchObs, masks: Masks | None) -> Any:
        return call_as(self.policy, self._forward, obs)

    def _forward(self, obs: PyTorchObs) -> Any:
        normal, values = self._normal_and_values(obs)
        actions = normal.sample()
        return (
            actions.reshape(-1, *self.policy.action_space.shape),
            values,
            normal.log_prob(actions),
        )

    def _evaluate(self, batch: Any) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        normal, values = self._normal_and_values(batch.observations)
        return values, normal.log_prob(batch.actions), normal.entropy().sum(dim=1)

    def _normal_and_values(self, obs: PyTorchObs) -> tuple[th.distributions.Normal, th.Tensor]:
        latent, values = latent_and_values(self.policy, obs)
        return self.policy._get_action_dist_from_latent(latent).distribution, values


def latent_and_values(policy: Any, obs: PyTorchObs) -> tuple[th.Tensor, th.Tensor]:
    """The last hidden layer of the actor, and the critic's output."""
    if policy.share_features_extractor:
        is_stock = "extract_features" not in overridden(policy)
        features = direct.features(policy, obs) if is_stock else policy.extract_features(obs)
        latent_pi, latent_vf = policy.mlp_extractor(features)
    else:
        features = policy.extract_features(obs)
        latent_pi = policy.mlp_extractor.forward_actor(features[0])
        latent_vf = policy.mlp_extractor.forward_critic(features[1])
    return latent_pi, policy.value_net(latent_vf)


@contextmanager
def unchecked_distributions() -> Iterator[None]:
    """torch's checks read values back from a GPU. A NaN still shows in the loss."""
    validates = th.distributions.Distribution._validate_args
    th.distributions.Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        th.distributions.Distribution.set_default_validate_args(validates)


def masks_of(batch: Any) -> th.Tensor | None:
    return getattr(batch, "action_masks", None)
