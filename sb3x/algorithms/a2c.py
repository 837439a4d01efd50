"""A2C, the synchronous form of A3C (Mnih et al. 2016, arXiv:1602.01783)."""

from typing import ClassVar

import stable_baselines3
from stable_baselines3.common.policies import BasePolicy

from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.losses.policy_gradient import AdvantageObjective
from sb3x.networks.per_asset import PerAssetPolicy


class A2C(MaskedOnPolicy, stable_baselines3.A2C):
    """SB3's A2C, with the same arguments and mathematics. It uses masks if the env has them."""

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        **stable_baselines3.A2C.policy_aliases,
        "PerAssetPolicy": PerAssetPolicy,
    }

    def train(self) -> None:
        objective = AdvantageObjective(self.ent_coef, self.vf_coef, self.normalize_advantage)
        terms = self._take_one_step(objective, next(self.rollout_buffer.get()))
        self._record(value_loss=terms.value_loss, explained_variance=self._explained_variance())
