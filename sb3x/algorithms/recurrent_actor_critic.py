"""Runs sb3-contrib's recurrent policies, with masks.

Only the recurrent core sees padding, and it takes a minibatch in one call. Stock pads the
observations, and calls the core once for each time step if any episode starts in the minibatch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch as th
from sb3_contrib.common.recurrent.type_aliases import RNNStates
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.buffers.steps import Steps
from sb3x.errors import MaskError
from sb3x.fast import direct
from sb3x.fast.gate import call_as
from sb3x.networks.actor_critic import ActorCritic, head_for
from sb3x.networks.recurrent import State
from sb3x.networks.sets.encoder import summary_of, with_summary
from sb3x.types import Masks

# From a core, its inputs `[row, feature]` and its state, to its outputs by row and its next state.
_Unroll = Callable[[Any, th.Tensor, State], tuple[th.Tensor, State]]


class RecurrentActorCritic(ActorCritic):
    """Calls the policy's own methods, which take no masks."""

    @th.no_grad()
    def step(
        self, obs: PyTorchObs, masks: Masks | None, states: RNNStates, starts: th.Tensor
    ) -> tuple[np.ndarray, th.Tensor, th.Tensor, RNNStates]:
        """`act`, and the next states. `starts` is 1 for each env whose episode begins."""
        extra = self._mask_argument(masks)
        actions, values, log_probs, states = self.policy(obs, states, starts, **extra)
        return actions.cpu().numpy(), values, log_probs, states

    def _mask_argument(self, masks: Any) -> dict[str, Any]:
        if masks is not None:
            raise MaskError(
                f"{type(self.policy).__name__} chooses actions in its own way, so masks cannot be "
                "applied to it. Change its nets, and leave forward() and the like as they are."
            )
        return {}


class SequenceActorCritic(RecurrentActorCritic):
    """Runs the nets of a stock policy itself."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self._head = head_for(policy)

    @th.no_grad()
    def step(
        self, obs: PyTorchObs, masks: Masks | None, states: RNNStates, starts: th.Tensor
    ) -> tuple[np.ndarray, th.Tensor, th.Tensor, RNNStates]:
        actions, *rest = call_as(
            self.policy, partial(self._masked_forward, masks), obs, states, starts
        )
        return actions.cpu().numpy(), *rest

    def _masked_forward(
        self, masks: Any, obs: PyTorchObs, states: RNNStates, starts: th.Tensor
    ) -> Any:
        """The policy's `forward`, with masks."""
        states = RNNStates(_restarted(states.pi, starts), _restarted(states.vf, starts))
        latent, values, states = self._forward(obs, states, direct.recurrent_step)
        if self._head:
            actions, log_probs = self._head.sample(latent, masks)
            return actions, values, log_probs, states
        normal = self.policy._get_action_dist_from_latent(latent)
        sample = normal.sample()
        actions = sample.reshape(-1, *self.policy.action_space.shape)
        return actions, values, normal.log_prob(sample), states

    def _evaluate(self, batch: Steps) -> tuple[th.Tensor, th.Tensor, th.Tensor | None]:
        times, columns, n_times, states = batch.sequences

        def unroll(core: Any, inputs: th.Tensor, state: State) -> tuple[th.Tensor, State]:
            grid = inputs.new_zeros(n_times, state[0].shape[1], inputs.shape[1])
            outputs, state = core(grid.index_put((times, columns), inputs), state)
            return outputs[times, columns], state

        latent, values, _ = self._forward(batch.observations, states, unroll)
        if self._head:
            return values, *self._head.evaluate(latent, batch)
        normal = self.policy._get_action_dist_from_latent(latent)
        return values, normal.log_prob(batch.actions), normal.entropy()

    @th.no_grad()
    def predict(
        self, observation: Any, state: Any, start: Any, deterministic: bool, masks: Any
    ) -> tuple[np.ndarray, Any]:
        if self._head is None:
            return super().predict(observation, state, start, deterministic, masks)
        policy = self.policy
        if policy.training:
            policy.set_training_mode(False)
        obs, is_batch = policy.obs_to_tensor(observation)
        features = policy.extract_features(obs)
        features = features if policy.share_features_extractor else features[0]
        inputs = summary_of(features)
        if state is None:
            n_layers, _, width = policy.lstm_hidden_state_shape
            state = np.zeros((2, n_layers, len(inputs), width))
        state = tuple(inputs.new_tensor(part) for part in state)
        if start is not None:
            state = _restarted(state, inputs.new_tensor(start))
        memory, state = direct.recurrent_step(policy.lstm_actor, inputs, state)
        latent = policy.mlp_extractor.forward_actor(with_summary(features, memory))
        actions = self._head.choose(latent, masks, deterministic)
        return actions if is_batch else actions.squeeze(0), tuple(s.cpu().numpy() for s in state)

    def _forward(
        self, obs: PyTorchObs, states: Any, unroll: _Unroll
    ) -> tuple[th.Tensor, th.Tensor, RNNStates]:
        """The actor's last hidden layer, the values, and the next states."""
        policy: Any = self.policy
        features = policy.extract_features(obs)
        for_actor, for_critic = (features,) * 2 if policy.share_features_extractor else features
        memory_pi, state_pi = unroll(policy.lstm_actor, summary_of(for_actor), states.pi)
        if policy.lstm_critic is not None:
            memory_vf, state_vf = unroll(policy.lstm_critic, summary_of(for_critic), states.vf)
        else:
            memory_vf = memory_pi.detach() if policy.shared_lstm else policy.critic(for_critic)
            state_vf = state_pi
        memory_pi, memory_vf = (
            with_summary(for_actor, memory_pi),
            with_summary(for_critic, memory_vf),
        )
        values = policy.value_net(policy.mlp_extractor.forward_critic(memory_vf))
        return policy.mlp_extractor.forward_actor(memory_pi), values, RNNStates(state_pi, state_vf)


def _restarted(state: Any, starts: th.Tensor) -> State:
    kept = 1.0 - starts.view(1, -1, 1)
    return state[0] * kept, state[1] * kept
