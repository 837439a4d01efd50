"""Runs a DQN policy's two networks, in numpy where that is quicker and gives the same results."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch as th
from sb3_contrib.qrdqn.policies import QRDQNPolicy

from sb3x.algorithms.optimization import Descent
from sb3x.networks import direct
from sb3x.networks.numpy_layers import NumpyLayers, only_flattens
from sb3x.networks.numpy_training import FlatGradients, is_small_on_cpu, one_blas_thread
from sb3x.networks.q_policy import QNetwork

# With fewer parameters, setting numpy's threads for each update costs more than it saves.
_TOO_FEW_TO_THREAD = 10_000


class QRunner:
    """Outputs are `[batch, actions, size]`, and carry no gradient."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy
        self._net, self._target_net = q_networks(policy)

    def threads(self) -> AbstractContextManager[Any]:
        """The thread settings to run updates under."""
        return nullcontext()

    def online(self, obs: Any, is_noisy: bool = True) -> th.Tensor:
        with th.no_grad():
            return _outputs(self._net, obs, is_noisy)

    def target(self, obs: Any) -> th.Tensor:
        with th.no_grad():
            return _outputs(self._target_net, obs, is_noisy=True)

    def begin_step(self, obs: Any) -> th.Tensor:
        """`online`, remembered for `finish_step`, which must be the next call."""
        self._trace: Any = _outputs(self._net, obs, is_noisy=True)
        return self._trace.detach()

    def finish_step(self, descend: Descent, slopes: th.Tensor, max_norm: float | None) -> None:
        """Descend a loss that has these derivatives by the outputs."""
        descend(self._policy.optimizer, self._trace, max_norm, slopes)


class _NumpyQRunner(QRunner):
    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._online = NumpyLayers(policy.q_net.q_net)
        self._target = NumpyLayers(policy.q_net_target.q_net)
        self._gradients = FlatGradients(policy.q_net.parameters())
        self._shape = (-1, int(policy.action_space.n), policy.q_net.head.size)
        is_tiny = sum(weight.numel() for weight in policy.q_net.parameters()) < _TOO_FEW_TO_THREAD
        self._threads = nullcontext if is_tiny else one_blas_thread

    def threads(self) -> AbstractContextManager[Any]:
        return self._threads()

    def online(self, obs: Any, is_noisy: bool = True) -> th.Tensor:
        return self._run(self._online, obs, is_noisy)

    def target(self, obs: Any) -> th.Tensor:
        return self._run(self._target, obs, is_noisy=True)

    def begin_step(self, obs: Any) -> th.Tensor:
        return self.online(obs)

    def finish_step(self, descend: Descent, slopes: th.Tensor, max_norm: float | None) -> None:
        self._online.backward(slopes.numpy().reshape(len(slopes), -1), self._gradients.arrays)
        self._gradients.publish(max_norm)
        descend.step(self._policy.optimizer)

    def _run(self, layers: NumpyLayers, obs: Any, is_noisy: bool) -> th.Tensor:
        features = direct.stock_features(self._net, obs)
        return th.from_numpy(layers.forward(features, is_noisy).reshape(self._shape))


def q_networks(policy: Any) -> tuple[Any, Any]:
    """The online one and the target."""
    if isinstance(policy, QRDQNPolicy):
        return policy.quantile_net, policy.quantile_net_target
    return policy.q_net, policy.q_net_target


@contextmanager
def masked_outputs(net: Any, masks: np.ndarray | None) -> Iterator[None]:
    """For code that picks the largest output, and knows nothing of masks."""

    def mask(_net: Any, _inputs: Any, outputs: th.Tensor) -> th.Tensor:
        legal = th.as_tensor(masks, device=outputs.device)
        return outputs.where(legal if outputs.ndim == 2 else legal[:, None], -th.inf)

    with nullcontext() if masks is None else net.register_forward_hook(mask):
        yield


def runner_for(policy: Any) -> QRunner:
    """For a policy that has passed the gate."""
    nets = q_networks(policy)
    return _NumpyQRunner(policy) if all(map(_is_plain_mlp, nets)) else QRunner(policy)


def _is_plain_mlp(net: Any) -> bool:
    return (
        type(net) is QNetwork
        and only_flattens(net.features_extractor)
        and NumpyLayers.supports(net.q_net)
        and is_small_on_cpu(net)
    )


def _outputs(net: Any, obs: Any, is_noisy: bool) -> th.Tensor:
    if isinstance(net, QNetwork):
        return net.watched_outputs(obs, is_noisy)
    outputs = net(obs)  # SB3's gives Q-values, and sb3-contrib's `[batch, quantile, action]`.
    return outputs.unsqueeze(2) if outputs.ndim == 2 else outputs.mT
