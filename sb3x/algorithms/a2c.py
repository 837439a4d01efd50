"""A2C, the synchronous form of A3C (Mnih et al. 2016, arXiv:1602.01783)."""

from typing import Any

import stable_baselines3

from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.algorithms.ppo import PPO
from sb3x.buffers.rollout import shuffled
from sb3x.errors import InputError
from sb3x.losses.policy_gradient import AdvantageObjective


class A2C(MaskedOnPolicy, stable_baselines3.A2C):
    """SB3's A2C, with the same arguments and mathematics. It uses masks if the env has them.

    :param n_epochs: passes over each rollout. Nothing corrects for the policy's drift during them.
    :param batch_size: steps in each gradient step; by default the whole rollout.
    """

    policy_aliases = PPO.policy_aliases.copy()

    def __init__(
        self,
        *args: Any,
        n_epochs: int = 1,
        batch_size: int | None = None,
        cuda_graph: bool = False,
        **kwargs: Any,
    ) -> None:
        if n_epochs < 1 or (batch_size is not None and batch_size < 1):
            raise InputError("n_epochs and batch_size must be at least 1.")
        self.n_epochs, self.batch_size, self.cuda_graph = n_epochs, batch_size, cuda_graph
        super().__init__(*args, **kwargs)

    def train(self) -> None:
        objective = AdvantageObjective(self.ent_coef, self.vf_coef, self.normalize_advantage)
        epoch = shuffled(self.rollout_buffer, self.batch_size)
        terms = self._take_steps(objective, (b for _ in range(self.n_epochs) for b in epoch()))
        self._record(value_loss=terms.value_loss, explained_variance=self._explained_variance())
