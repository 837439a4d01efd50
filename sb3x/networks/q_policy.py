"""SB3's DQN policy, with the options of the DQN family. Plain, it has the stock weights' names."""

from functools import partial
from typing import Any

import torch as th
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs
from stable_baselines3.dqn import policies as stock
from torch import nn

from sb3x.errors import InputError
from sb3x.fast import direct
from sb3x.fast.gate import call_as, overridden
from sb3x.networks.layer_norm import add_layer_norm
from sb3x.networks.q_heads import Head, QuantileHead, ScalarHead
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
        layer_norm: bool = False,
    ) -> None:
        super().__init__(
            observation_space,
            action_space,
            features_extractor=features_extractor,
            normalize_images=normalize_images,
        )
        self.head, self.features_dim = head, features_dim
        self.net_arch, self.activation_fn = net_arch, activation_fn
        self.dueling, self.noisy_std = dueling, noisy_std
        self._shape = (-1, int(action_space.n), head.size)
        self.q_net, self.layer_norm = self._make_layers(), layer_norm
        if layer_norm:
            add_layer_norm(self.q_net)
        self._noisy_layers = [m for m in self.q_net.modules() if isinstance(m, NoisyLinear)]

    def _make_layers(self) -> nn.Module:
        (_, n_actions, size), widths = self._shape, [self.features_dim, *self.net_arch]
        linear: LinearMaker = nn.Linear
        if self.noisy_std is not None:
            linear = partial(NoisyLinear, initial_std=self.noisy_std)
        if self.dueling:
            return dueling_mlp(widths, n_actions, size, linear, self.activation_fn)
        return mlp([*widths, n_actions * size], linear, self.activation_fn)

    def _by_action(self, outputs: th.Tensor) -> th.Tensor:
        return outputs.view(self._shape)

    def outputs(self, obs: PyTorchObs, is_noisy: bool) -> th.Tensor:
        """What the head reads: `[batch, actions, size]`."""
        for layer in self._noisy_layers:
            if layer.is_noisy != is_noisy:
                layer.is_noisy = is_noisy
        return self._by_action(direct.run(self.q_net, direct.features(self, obs)))

    def watched_outputs(self, obs: PyTorchObs, is_noisy: bool) -> th.Tensor:
        """`outputs`, by way of the hooks. Those see Q-values, or else `[batch, size, actions]`."""
        if self.head.size == 1 and not self._noisy_layers:
            return self(obs).unsqueeze(2)
        if "forward" in overridden(self):
            raise InputError(
                f"{type(self).__name__}.forward gives Q-values, but a noisy or distributional "
                "learner needs more. Override outputs() instead."
            )
        outputs = call_as(self, lambda obs: self.outputs(obs, is_noisy).mT.squeeze(1), obs)
        return outputs.unsqueeze(2) if outputs.ndim == 2 else outputs.mT

    def forward(self, obs: PyTorchObs) -> th.Tensor:
        return self.head.q_values(self.outputs(obs, is_noisy=False))

    def _predict(self, observation: PyTorchObs, deterministic: bool = True) -> th.Tensor:
        outputs = self.watched_outputs(observation, not deterministic)
        is_masked = outputs[..., 0] == -th.inf  # By a hook.
        return self.head.q_values(outputs).masked_fill(is_masked, -th.inf).argmax(1)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        names = "features_extractor features_dim net_arch activation_fn head dueling noisy_std"
        own = {name: getattr(self, name) for name in (*names.split(), "layer_norm")}
        return super()._get_constructor_parameters() | own


class QuantileView(QNetwork):
    """A Q-network as sb3-contrib's `quantile_net`. The two share their layers and their hooks."""

    @classmethod
    def of(cls, net: Any) -> "QuantileView":
        if not isinstance(net.head, QuantileHead):
            raise AttributeError("Only a quantile head has a quantile_net.")
        view = object.__new__(cls)
        object.__setattr__(view, "__dict__", vars(net))
        return view

    def forward(self, obs: PyTorchObs) -> th.Tensor:
        """`[batch, quantile, action]`."""
        return self.outputs(obs, is_noisy=False).mT


class QPolicy(stock.DQNPolicy):
    def __init__(
        self,
        *args: Any,
        head: Head | None = None,
        dueling: bool = False,
        noisy_std: float | None = None,
        layer_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        head = head or ScalarHead()
        self._options: dict[str, Any] = {"head": head, "dueling": dueling, "noisy_std": noisy_std}
        self._options["layer_norm"] = layer_norm
        super().__init__(*args, **kwargs)

    quantile_net = property(lambda self: QuantileView.of(self.q_net))
    quantile_net_target = property(lambda self: QuantileView.of(self.q_net_target))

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
