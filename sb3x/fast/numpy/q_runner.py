"""A DQN policy's two networks in numpy."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import torch as th

from sb3x.fast import direct
from sb3x.fast.numpy.mlp import NumpyMlp, only_flattens
from sb3x.fast.numpy.training import FlatGradients, is_small_on_cpu, one_blas_thread
from sb3x.networks.optimization import Descent
from sb3x.networks.q_layers import Dueling, NoisyLinear
from sb3x.networks.q_policy import QNetwork
from sb3x.networks.q_runner import QRunner, q_networks

# With fewer parameters, setting numpy's threads for each update costs more than it saves.
_TOO_FEW_TO_THREAD = 10_000


class NumpyQRunner(QRunner):
    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._online, self._target = (NumpyMlp(net.q_net) for net in q_networks(policy))
        self._gradients = FlatGradients(policy.q_net.parameters())
        self._shape = (-1, int(policy.action_space.n), policy.q_net.head.size)
        self._is_tiny = sum(map(th.numel, policy.q_net.parameters())) < _TOO_FEW_TO_THREAD

    @classmethod
    def of(cls, policy: Any) -> Self | None:
        fits = all(
            type(net) is QNetwork
            and only_flattens(net.features_extractor)
            and NumpyMlp.supports(net.q_net, also=(NoisyLinear, Dueling, th.nn.LayerNorm))
            and is_small_on_cpu(net)
            for net in q_networks(policy)
        )
        return cls(policy) if fits else None

    def threads(self) -> AbstractContextManager[Any]:
        return nullcontext() if self._is_tiny else one_blas_thread()

    def online(self, obs: Any, is_noisy: bool = True) -> th.Tensor:
        # Evaluations stay in torch, so that a saved model repeats their scores.
        return self._run(self._online, obs) if is_noisy else super().online(obs, is_noisy)

    def target(self, obs: Any) -> th.Tensor:
        return self._run(self._target, obs)

    begin_step = online

    def finish_step(self, descend: Descent, by_output: th.Tensor, max_norm: float | None) -> None:
        self._online.backward(by_output.numpy().reshape(len(by_output), -1), self._gradients.arrays)
        self._gradients.publish(max_norm)
        descend.step(self.policy.optimizer)

    def _run(self, net: NumpyMlp, obs: Any) -> th.Tensor:
        features = direct.stock_features(self._net, obs)
        return th.from_numpy(net.forward(features, is_noisy=True).reshape(self._shape))
