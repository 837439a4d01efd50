"""Actor-critics whose critics value states."""

from typing import Any, Literal

import torch as th

from sb3x.algorithms.base import with_defaults
from sb3x.errors import unknown
from sb3x.multiagent.rollout import TeamRolloutLearner
from sb3x.networks.team.critics import CentralView, Critic
from sb3x.networks.team.frames import Frames
from sb3x.networks.team.mixers import MonotonicMixer, SumMixer
from sb3x.networks.team.policy import TeamPolicy


class IAC(TeamRolloutLearner):
    """An advantage actor-critic for each agent (IAC-V in Foerster et al. 2018)."""

    def __init__(self, *args: Any, team_reward: bool = False, **kwargs: Any) -> None:
        self.team_reward = team_reward
        super().__init__(*args, **kwargs)


class IPPO(IAC):
    """PPO for each agent (de Witt et al. 2020, arXiv:2011.09533)."""

    __init__ = with_defaults(IAC, n_epochs=5, clip_range=0.2)


class MAPPO(IPPO):
    """IPPO with a central critic (Yu et al. 2022, arXiv:2103.01955).

    :param critic_input: what it sees beside its agent's observation: the global `state`, or all
        the agents' `observations`
    """

    def __init__(self, *args: Any, critic_input: CentralView = "state", **kwargs: Any) -> None:
        self.critic_input = self._central(critic_input)
        super().__init__(*args, **kwargs)


class VDAC(TeamRolloutLearner):
    """Value-decomposition actor-critic (Su, Adams and Beling 2021, arXiv:2007.12306).

    :param mixer: how the agents' values make the team's: their `sum`, or as in `qmix`
    :param mixer_size: the width of QMIX's mixing network
    :param hypernet_size: the width of the networks that give its weights
    """

    def __init__(
        self,
        *args: Any,
        mixer: Literal["sum", "qmix"] = "qmix",
        mixer_size: int = 32,
        hypernet_size: int = 64,
        **kwargs: Any,
    ) -> None:
        if mixer not in ("sum", "qmix"):
            raise unknown("mixer", mixer, ("sum", "qmix"))
        self.mixer = mixer
        self.mixer_size = mixer_size
        self.hypernet_size = hypernet_size
        super().__init__(*args, **kwargs)

    def _make_critic(self, policy: TeamPolicy) -> Critic:
        critic, sizes = super()._make_critic(policy), (self.mixer_size, self.hypernet_size)
        is_sum = self.mixer == "sum"
        critic.mixer = SumMixer() if is_sum else MonotonicMixer(policy.critic_plan, *sizes)
        return critic

    def _values(self, features: th.Tensor, frames: Frames, actions: th.Tensor) -> th.Tensor:
        return self.policy.critic.mixer(super()._values(features, frames, actions), frames)
