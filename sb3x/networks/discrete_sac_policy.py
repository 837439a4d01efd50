"""SB3's SAC policy over a Discrete action: logits, and critics that value every action at once."""

from typing import Any

import torch as th
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.sac import policies as stock
from torch import nn

from sb3x.fast import direct
from sb3x.networks.distributions import ILLEGAL_LOGIT
from sb3x.networks.parameterised_policy import MODEL_ARGUMENTS
from sb3x.networks.q_layers import mlp


class _PerAction(BasePolicy):
    """MLPs on one features extractor, each with an output for every action."""

    def __init__(self, arguments: dict[str, Any], n_nets: int) -> None:
        super().__init__(**{name: arguments[name] for name in MODEL_ARGUMENTS})
        n_actions = int(arguments["action_space"].n)
        widths = [arguments["features_dim"], *arguments["net_arch"], n_actions]
        self.nets = nn.ModuleList(
            mlp(widths, nn.Linear, arguments["activation_fn"]) for _ in range(n_nets)
        )

    def forward(self, obs: PyTorchObs) -> tuple[th.Tensor, ...]:
        features = direct.features(self, obs)
        return tuple(direct.run(net, features) for net in self.nets)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        return choose(self.log_probs(observation, None), deterministic)

    def log_probs(self, obs: PyTorchObs, masks: th.Tensor | None) -> th.Tensor:
        """The first net's outputs, read as logits."""
        logits = self(obs)[0]
        return (logits if masks is None else logits.where(masks, ILLEGAL_LOGIT)).log_softmax(1)


def choose(log_probs: th.Tensor, deterministic: bool) -> th.Tensor:
    return log_probs.argmax(1) if deterministic else log_probs.exp().multinomial(1).squeeze(1)


class DiscreteSACPolicy(stock.SACPolicy):
    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        arguments = self._update_features_extractor(self.actor_kwargs, features_extractor)
        return _PerAction(arguments, n_nets=1).to(self.device)

    def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        arguments = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return _PerAction(arguments, arguments["n_critics"]).to(self.device)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        return self.actor._predict(observation, deterministic)


class CnnDiscreteSACPolicy(DiscreteSACPolicy, stock.CnnPolicy):
    pass


class MultiInputDiscreteSACPolicy(DiscreteSACPolicy, stock.MultiInputPolicy):
    pass
