"""Runs a DQN policy's two networks, whether they are sb3x's, SB3's or sb3-contrib's."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch as th
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.networks.optimization import Descent
from sb3x.networks.q_policy import QNetwork
from sb3x.types import Masks


class QRunner:
    """Outputs are `[batch, actions, size]`, and carry no gradient."""

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        self._net, self._target_net = q_networks(policy)

    def threads(self) -> AbstractContextManager[Any]:
        """The thread settings to run updates under."""
        return nullcontext()

    @th.no_grad()
    def online(self, obs: PyTorchObs, is_noisy: bool = True) -> th.Tensor:
        return _outputs(self._net, obs, is_noisy)

    @th.no_grad()
    def target(self, obs: PyTorchObs) -> th.Tensor:
        return _outputs(self._target_net, obs, is_noisy=True)

    def begin_step(self, obs: PyTorchObs) -> th.Tensor:
        """`online`, remembered for `finish_step`, which must be the next call."""
        self._trace: Any = _outputs(self._net, obs, is_noisy=True)
        return self._trace.detach()

    def finish_step(self, descend: Descent, by_output: th.Tensor, max_norm: float | None) -> None:
        """Descend a loss that has these derivatives by the outputs."""
        descend(self.policy.optimizer, self._trace, max_norm, by_output)


def q_networks(policy: Any) -> tuple[Any, Any]:
    """The online one and the target."""
    if isinstance(policy, QRDQNPolicy):
        return policy.quantile_net, policy.quantile_net_target
    return policy.q_net, policy.q_net_target


@contextmanager
def masked_outputs(net: Any, masks: Masks | None) -> Iterator[None]:
    """For code that picks the largest output, and knows nothing of masks."""

    def mask(_net: Any, _inputs: Any, outputs: th.Tensor) -> th.Tensor:
        legal = th.as_tensor(masks, device=outputs.device)
        return outputs.where(legal if outputs.ndim == 2 else legal[:, None], -th.inf)

    with nullcontext() if masks is None else net.register_forward_hook(mask):
        yield


def _outputs(net: Any, obs: PyTorchObs, is_noisy: bool) -> th.Tensor:
    if isinstance(net, QNetwork):
        return net.watched_outputs(obs, is_noisy)
    outputs = net(obs)  # SB3's gives Q-values, and sb3-contrib's `[batch, quantile, action]`.
    return outputs.unsqueeze(2) if outputs.ndim == 2 else outputs.mT
