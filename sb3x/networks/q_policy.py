"""SB3's DQN policy, with the options of the DQN family. Plain, it has the stock weights' names."""

from functools import partial
from typing import Any

import torch as th
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.dqn import policies as stock
from torch import nn

from sb3x.networks import direct
from sb3x.networks.q_heads import Head, ScalarHead
from sb3x.networks.q_layers import LinearMaker, NoisyLinear, dueling_mlp, mlp


class QNetwork(BasePolicy):
    """Called, it gives Q-values `[batch, actions]` without noise, whatever its head."""

    def __init__(
        self,
        observation_space: Any,
        action_space: Any,
        features_extractor: Any,
        features_dim: int,
        net_arch: list[int],
        activation_fn: type[nn.Module],
        normalize_images: bool,
        head: Head,
        dueling: bool,
        noisy_std: float | None,
    ) -> None:
        super().__init__(
            observation_space,
            action_space,
            features_extractor=features_extractor,
            normalize_images=normalize_images,
        )
        self.head = head
        n_actions, widths = int(action_space.n), [features_dim, *net_arch]
        linear: LinearMaker = nn.Linear
        if noisy_std is not None:
            linear = partial(NoisyLinear, initial_std=noisy_std)
        if dueling:
            self.q_net = dueling_mlp(widths, n_actions, head.size, linear, activation_fn)
        else:
            self.q_net = mlp([*widths, n_actions * head.size], linear, activation_fn)
        self._shape = (-1, n_actions, head.size)
        self._noisy_layers = [m for m in self.q_net.modules() if isinstance(m, NoisyLinear)]

    def outputs(self, obs: PyTorchObs, is_noisy: bool) -> th.Tensor:
        """What the head reads: `[batch, actions, size]`."""
        for layer in self._noisy_layers:
            if layer.is_noisy != is_noisy:
                layer.is_noisy = is_noisy
        return direct.run(self.q_net, direct.features(self, obs)).view(self._shape)

    def forward(self, obs: PyTorchObs) -> th.Tensor:
        return self.head.q_values(self.outputs(obs, is_noisy=False))

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        return self.head.q_values(self.outputs(observation, not deterministic)).argmax(1)


class QPolicy(stock.DQNPolicy):
    def __init__(
        self,
        *args: Any,
        head: Head | None = None,
        dueling: bool = False,
        noisy_std: float | None = None,
        **kwargs: Any,
    ) -> None:
        head = head or ScalarHead()
        self._options: dict[str, Any] = {"head": head, "dueling": dueling, "noisy_std": noisy_std}
        super().__init__(*args, **kwargs)

    def make_q_net(self) -> Any:
        arguments = self._update_features_extractor(self.net_args, features_extractor=None)
        return QNetwork(**arguments | self._options).to(self.device)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | self._options


class CnnQPolicy(QPolicy, stock.CnnPolicy):
    pass


class MultiInputQPolicy(QPolicy, stock.MultiInputPolicy):
    pass


STAND_INS: dict[type[BasePolicy], type[BasePolicy]] = {
    stock.MlpPolicy: QPolicy,
    stock.CnnPolicy: CnnQPolicy,
    stock.MultiInputPolicy: MultiInputQPolicy,
}
