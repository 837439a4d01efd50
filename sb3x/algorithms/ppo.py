"""PPO (Schulman et al. 2017, arXiv:1707.06347), with masks (Huang and Ontañón 2020, 2006.14171)."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import sb3_contrib
import stable_baselines3
from stable_baselines3.common.policies import BasePolicy

from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.algorithms.optimization import quick_step
from sb3x.errors import notify
from sb3x.losses.policy_gradient import Terms
from sb3x.losses.ppo import ClippedObjective, approximate_kl, clip_fraction
from sb3x.networks.per_asset import MaskablePerAssetPolicy, PerAssetPolicy


class ClippedUpdate(MaskedOnPolicy):
    """The update of the stock PPO classes, whose constructors set these attributes."""

    batch_size: Any
    n_epochs: int
    clip_range: Any
    clip_range_vf: Any
    normalize_advantage: bool
    target_kl: float | None

    def train(self) -> None:
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        objective = self._objective()
        actor_critic = self._actor_critic()
        step = quick_step(self.policy.optimizer)

        epochs: list[list[Terms]] = []
        has_moved_too_far = False
        with actor_critic.threads():
            while len(epochs) < self.n_epochs and not has_moved_too_far:
                epochs.append([])
                for batch in self._minibatches():
                    terms = actor_critic.backpropagate(objective, batch, self.max_grad_norm)
                    epochs[-1].append(terms)
                    if has_moved_too_far := self._exceeds_target_kl(terms):
                        break
                    step()
        self._n_updates += len(epochs)
        if has_moved_too_far and self.verbose >= 1:
            print(f"Stopped early in epoch {len(epochs)}: the KL passed 1.5 * target_kl.")
        self._record_epochs(epochs, objective)

    def _minibatches(self) -> Iterable[Any]:
        return self.rollout_buffer.get(self.batch_size)

    def _objective(self) -> ClippedObjective:
        progress = self._current_progress_remaining
        return ClippedObjective(
            float(self.clip_range(progress)),
            None if self.clip_range_vf is None else float(self.clip_range_vf(progress)),
            float(self.ent_coef),
            float(self.vf_coef),
            self.normalize_advantage,
        )

    def _exceeds_target_kl(self, terms: Terms) -> bool:
        if self.target_kl is None:
            return False
        return approximate_kl(terms.on_host().log_ratio) > 1.5 * self.target_kl

    def _record_epochs(self, epochs: list[list[Terms]], objective: ClippedObjective) -> None:
        """Log what SB3 logs. Doing it afterwards spares a GPU from waiting in each minibatch."""
        batches = [terms.on_host() for epoch in epochs for terms in epoch]
        last_epoch = batches[-len(epochs[-1]) :]
        metrics = {
            "entropy_loss": -np.mean([terms.entropy for terms in batches]),
            "policy_gradient_loss": np.mean([terms.policy_loss for terms in batches]),
            "value_loss": np.mean([terms.value_loss for terms in batches]),
            "approx_kl": np.mean([approximate_kl(terms.log_ratio) for terms in last_epoch]),
            "clip_fraction": np.mean(
                [clip_fraction(terms.log_ratio, objective.clip_range) for terms in batches]
            ),
            "loss": batches[-1].loss,
            "explained_variance": self._explained_variance(),
            "clip_range": objective.clip_range,
        }
        if objective.clip_range_vf is not None:
            metrics["clip_range_vf"] = objective.clip_range_vf
        self._record_update(**metrics)


class PPO(ClippedUpdate, stable_baselines3.PPO):
    """SB3's PPO, with the same arguments and mathematics. It uses masks if the env has them."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        **stable_baselines3.PPO.policy_aliases,
        "PerAssetPolicy": PerAssetPolicy,
    }


class MaskablePPO(ClippedUpdate, sb3_contrib.MaskablePPO):
    """sb3-contrib's MaskablePPO, with the same arguments and mathematics."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        **sb3_contrib.MaskablePPO.policy_aliases,
        "PerAssetPolicy": MaskablePerAssetPolicy,
    }

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.trained_with_masks is None and self.num_timesteps > 0:
            self.trained_with_masks = True  # A stock zip does not say, but masks are its default.

    def _on_missing_masks(self, env_name: str) -> None:
        notify(f"{env_name} has no action masks, so MaskablePPO treats every action as legal.")
