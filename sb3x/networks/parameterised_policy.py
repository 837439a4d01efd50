"""SB3's TD3 policy for a choice with parameters: the actor gives those of every choice."""

from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BaseModel
from stable_baselines3.common.torch_layers import (
    BaseFeaturesExtractor,
    CombinedExtractor,
    FlattenExtractor,
    NatureCNN,
)
from stable_baselines3.common.type_aliases import PyTorchObs, Schedule
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from sb3x.fast import direct
from sb3x.losses.parameterised import bounded
from sb3x.networks.parameterised_q import QNetwork
from sb3x.networks.q_layers import mlp
from sb3x.wrappers.action_layout import BoxLayout
from sb3x.wrappers.parameterised import ParameterisedActions

MODEL_ARGUMENTS = ("observation_space", "action_space", "features_extractor", "normalize_images")


class Actor(BaseModel):
    def __init__(self, arguments: dict[str, Any], n_parameters: int) -> None:
        super().__init__(**{name: arguments[name] for name in MODEL_ARGUMENTS})
        widths = [arguments["features_dim"], *arguments["net_arch"], n_parameters]
        self.net = mlp(widths, nn.Linear, arguments["activation_fn"])

    def forward(self, obs: PyTorchObs) -> th.Tensor:
        return bounded(direct.run(self.net, direct.features(self, obs)))


class Critic(BaseModel):
    """Gives a tensor for each of its Q-networks."""

    def __init__(self, arguments: dict[str, Any], sizes: list[int], q_network: Any) -> None:
        super().__init__(**{name: arguments[name] for name in MODEL_ARGUMENTS})
        self.share_features_extractor = arguments["share_features_extractor"]
        shape = arguments["features_dim"], sizes, arguments["net_arch"], arguments["activation_fn"]
        self.q_networks: Any = nn.ModuleList(
            q_network(*shape) for _ in range(arguments["n_critics"])
        )

    def forward(self, obs: PyTorchObs, parameters: th.Tensor) -> tuple[th.Tensor, ...]:
        features = self._features(obs)
        return tuple(net(features, parameters) for net in self.q_networks)

    def of_choice(
        self, obs: PyTorchObs, parameters: th.Tensor, choice: th.Tensor
    ) -> tuple[th.Tensor, ...]:
        features = self._features(obs)
        return tuple(net.of_choice(features, parameters, choice) for net in self.q_networks)

    def first(self, obs: PyTorchObs, parameters: th.Tensor) -> th.Tensor:
        """The values by which the agent acts. Gradients flow to the parameters, not to `obs`."""
        with th.no_grad():
            features = self._features(obs)
        return self.q_networks[0](features, parameters)

    def _features(self, obs: PyTorchObs) -> th.Tensor:
        features = direct.features(self, obs)
        return features.detach() if self.share_features_extractor else features  # As in SB3.


class ParameterisedPolicy(TD3Policy):
    """`action_space` is the flat form of the env's `own_action_space`."""

    actor: Any
    critic: Any
    default_extractor: type[BaseFeaturesExtractor] = FlattenExtractor

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Box,
        lr_schedule: Schedule,
        net_arch: list[int] | dict[str, list[int]] | None = None,
        n_critics: int = 1,
        *,
        own_action_space: spaces.Space[Any],
        q_network: type[QNetwork],
        **kwargs: Any,
    ) -> None:
        self.actions = ParameterisedActions(BoxLayout(own_action_space))
        self.q_network = q_network
        net_arch = [128, 128] if net_arch is None else net_arch
        kwargs.setdefault("features_extractor_class", self.default_extractor)
        super().__init__(
            observation_space, action_space, lr_schedule, net_arch, n_critics=n_critics, **kwargs
        )

    def make_actor(self, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        arguments = self._update_features_extractor(self.actor_kwargs, features_extractor)
        return Actor(arguments, sum(self.actions.sizes)).to(self.device)

    def make_critic(self, features_extractor: BaseFeaturesExtractor | None = None) -> Any:
        arguments = self._update_features_extractor(self.critic_kwargs, features_extractor)
        return Critic(arguments, self.actions.sizes, self.q_network).to(self.device)

    def propose(self, obs: PyTorchObs) -> th.Tensor:
        """The value of each choice, and then the parameters at which it has that value."""
        parameters = self.actor(obs)
        return th.cat((self.critic.first(obs, parameters), parameters), 1)

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> th.Tensor:
        proposals: np.ndarray = self.propose(observation).detach().cpu().numpy()
        flat = self.actions.flatten(self.actions.ranked(proposals, None))
        return th.as_tensor(flat, device=self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = {"own_action_space": self.actions.layout.space, "q_network": self.q_network}
        return super()._get_constructor_parameters() | own


class CnnParameterisedPolicy(ParameterisedPolicy):
    default_extractor = NatureCNN


class MultiInputParameterisedPolicy(ParameterisedPolicy):
    default_extractor = CombinedExtractor
