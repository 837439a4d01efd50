"""PPO (Schulman et al. 2017, arXiv:1707.06347), with masks (Huang and Ontañón 2020, 2006.14171)."""

from typing import Any, ClassVar

import numpy as np
import sb3_contrib
import stable_baselines3
from stable_baselines3.common.policies import BasePolicy

from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.buffers.rollout import Epoch, shuffled
from sb3x.errors import InputError, notify
from sb3x.losses.policy_gradient import Terms
from sb3x.losses.ppo import ClippedObjective, approximate_kl, clip_fraction
from sb3x.networks.actor_critic import ActorCritic
from sb3x.networks.per_asset import MaskablePerAssetPolicy, PerAssetPolicy
from sb3x.networks.sets.policy import MaskableSetPolicy, SetPolicy
from sb3x.networks.tilt_policy import MaskableTiltPolicy, TiltPolicy


class ClippedUpdate(MaskedOnPolicy):
    """The update of the stock PPO classes, whose constructors set these attributes."""

    batch_size: Any
    n_epochs: int
    clip_range: Any
    clip_range_vf: Any
    normalize_advantage: bool
    target_kl: float | None

    def _setup_model(self) -> None:
        if self.cuda_graph and self.target_kl is not None:
            raise InputError(
                "cuda_graph cannot be used with target_kl, which decides on the host whether to "
                "take each step."
            )
        super()._setup_model()

    def train(self) -> None:
        actor_critic, objective = self._begin_update(), self._objective()
        epoch = self._minibatches()
        epochs: list[list[Terms]] = []
        has_moved_too_far = False
        with actor_critic.threads(), self._precision():
            while len(epochs) < self.n_epochs and not has_moved_too_far:
                epochs.append([])
                for batch in epoch():
                    terms, has_moved_too_far = self._try_step(actor_critic, objective, batch)
                    epochs[-1].append(terms)
                    if has_moved_too_far:
                        break
        self._n_updates += len(epochs)
        if has_moved_too_far and self.verbose >= 1:
            print(f"Stopped early in epoch {len(epochs)}: the KL passed 1.5 * target_kl.")
        self._record_epochs(epochs, objective)

    def _minibatches(self) -> Epoch:
        return shuffled(self.rollout_buffer, self.batch_size)

    def _objective(self) -> ClippedObjective:
        progress = self._current_progress_remaining
        return ClippedObjective(
            float(self.clip_range(progress)),
            None if self.clip_range_vf is None else float(self.clip_range_vf(progress)),
            float(self.ent_coef),
            float(self.vf_coef),
            self.normalize_advantage,
        )

    def _try_step(
        self, actor_critic: ActorCritic, objective: ClippedObjective, batch: Any
    ) -> tuple[Terms, bool]:
        """The terms, and whether `target_kl` kept the step from being taken."""
        if self.target_kl is None:
            return self._take_step(actor_critic, objective, batch), False
        terms = actor_critic.backpropagate(objective, batch, self.max_grad_norm).on_host()
        if approximate_kl(terms.log_ratio) > 1.5 * self.target_kl:
            return terms, True
        self._descend.step(self.policy.optimizer)
        return terms, False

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
        "SetPolicy": SetPolicy,
        "TiltPolicy": TiltPolicy,
    }

    def __init__(self, *args: Any, cuda_graph: bool = False, **kwargs: Any) -> None:
        self.cuda_graph = cuda_graph
        super().__init__(*args, **kwargs)


class MaskablePPO(ClippedUpdate, sb3_contrib.MaskablePPO):
    """sb3-contrib's MaskablePPO, with the same arguments and mathematics."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        **sb3_contrib.MaskablePPO.policy_aliases,
        "PerAssetPolicy": MaskablePerAssetPolicy,
        "SetPolicy": MaskableSetPolicy,
        "TiltPolicy": MaskableTiltPolicy,
    }

    def __init__(self, *args: Any, cuda_graph: bool = False, **kwargs: Any) -> None:
        self.cuda_graph = cuda_graph
        super().__init__(*args, **kwargs)

    def _setup_model(self) -> None:
        super()._setup_model()
        if self.trained_with_masks is None and self.num_timesteps > 0:
            self.trained_with_masks = True  # A stock zip does not say, but masks are its default.

    def _on_missing_masks(self, env_name: str) -> None:
        notify(f"{env_name} has no action masks, so MaskablePPO treats every action as legal.")
