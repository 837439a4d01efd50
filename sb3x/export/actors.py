"""The middle stage of the graph: each family's deterministic `predict`, in torch alone."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import chain
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from torch import nn
from torch.overrides import TorchFunctionMode

from sb3x.algorithms.discrete_sac import DiscreteSAC
from sb3x.algorithms.dispatch import torch_actor_critic_for
from sb3x.algorithms.dqn import DQN
from sb3x.algorithms.on_policy import MaskedOnPolicy
from sb3x.algorithms.pdqn import PDQN
from sb3x.algorithms.random_agent import RandomAgent
from sb3x.algorithms.recurrent_ppo import RecurrentPPO
from sb3x.errors import InputError
from sb3x.export.rows import best_choices
from sb3x.losses.q_learning import greedy
from sb3x.networks.actor_critic import ChoiceActorCritic, ChoiceHead
from sb3x.networks.sets.base import SetBase
from sb3x.networks.sets.encoder import summary_of, with_summary
from sb3x.networks.structured_policy import StructuredHead, StructuredPolicy
from sb3x.networks.team.groups import GroupsPolicy, UniformActor
from sb3x.networks.team.policy import AGENT_KEYS, ActingPolicy
from sb3x.wrappers.mask_layout import MaskLayout

Memory = Sequence[th.Tensor]
"""What a policy carries from step to step. Each tensor has the batch axis first."""

_NO_POLICY = "This run acts at random, so it has no policy to export."


class Actor(nn.Module):
    """Acts in the model's own action space. This one suits any policy that has no memory."""

    reads: tuple[str, ...] = ()
    """The keys of the observation that it needs, if not all."""
    rows: list[int] | None = None
    """The agents of a team that it acts for, if not all."""

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy
        self.mask_layout = MaskLayout.of(policy.action_space)

    def first_memory(self) -> Memory:
        """That at the start of an episode, as a batch of one."""
        return ()

    def memory_in(self, state: Any) -> list[np.ndarray]:
        """The memory that a `state` of the model's `predict` holds."""
        return []

    def forward(self, obs: Any, masks: th.Tensor | None, memory: Memory) -> tuple[Any, Memory]:
        return self._act(obs, masks), memory

    def _act(self, obs: Any, masks: Any) -> th.Tensor:
        extra = {} if masks is None else {"action_masks": masks}
        with _PreciseTanh() if self.policy.squash_output else nullcontext():
            actions = self.policy._predict(obs, deterministic=True, **extra)
        return self._in_bounds(actions)

    def _in_bounds(self, actions: th.Tensor) -> th.Tensor:
        space = self.policy.action_space
        if not isinstance(space, spaces.Box):
            return actions
        dtype = th.float64 if space.dtype == np.float64 else th.float32
        # One number where all are equal, which then suits any number of rows.
        bounds = (
            each.ravel()[: 1 if np.ptp(each) == 0 else None] for each in (space.low, space.high)
        )
        low, high = (th.tensor(bound, dtype=dtype) for bound in bounds)
        if self.policy.squash_output:
            actions = low + 0.5 * (actions + 1.0) * (high - low)
        return actions.to(dtype).maximum(low).minimum(high)


class _PreciseTanh(TorchFunctionMode):
    """onnxruntime's tanh wobbles about 1, which would pick among saturated options by chance."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in (th.tanh, th.Tensor.tanh):
            return func(*args, **kwargs or {})
        decay = (-2.0 * args[0].abs()).exp()
        return args[0].sign() * (1.0 - 2.0 * decay / (1.0 + decay))


class _OnPolicyActor(Actor):
    def __init__(self, policy: Any, mask_layout: MaskLayout | None) -> None:
        super().__init__(policy)
        self.mask_layout = mask_layout

    def _act(self, obs: Any, masks: Any) -> th.Tensor:
        return self._from_features(self._features(obs), masks)

    def _features(self, obs: Any) -> th.Tensor:
        features = self.policy.extract_features(obs)
        return features if self.policy.share_features_extractor else features[0]

    def _from_features(self, features: Any, masks: Any) -> th.Tensor:
        latent = self.policy.mlp_extractor.forward_actor(features)
        if isinstance(self.policy, StructuredPolicy):
            return StructuredHead(self.policy)(latent, masks).mode()
        if self.mask_layout is None:
            return self._in_bounds(self.policy._get_action_dist_from_latent(latent).mode())
        if isinstance(self.policy, SetBase) and self.policy.actions.points:
            return best_choices(self.policy, latent, masks)
        return ChoiceHead(self.policy, self.mask_layout)(latent, masks).mode()


class _RecurrentActor(_OnPolicyActor):
    """Steps the core layer by layer, since torch exports its RNNs with a fixed batch size."""

    def __init__(self, policy: Any, mask_layout: MaskLayout | None) -> None:
        super().__init__(policy, mask_layout)
        self._is_lstm = isinstance(policy.lstm_actor, nn.LSTM)
        self._n_tensors = 2 if self._is_lstm else 1

    def first_memory(self) -> Memory:
        n_layers, _, width = self.policy.lstm_hidden_state_shape
        return [th.zeros(1, n_layers, width)] * self._n_tensors

    def memory_in(self, state: Any) -> list[np.ndarray]:
        return [part.swapaxes(0, 1) for part in state[: self._n_tensors]]

    def forward(self, obs: Any, masks: th.Tensor | None, memory: Memory) -> tuple[Any, Memory]:
        encoded = self._features(obs)
        features, layers = summary_of(encoded), []
        for layer, weights in enumerate(self.policy.lstm_actor.all_weights):
            before = [part[:, layer] for part in memory]
            if self._is_lstm:
                layers.append(list(th.lstm_cell(features, before, *weights)))
            else:
                layers.append([th.gru_cell(features, before[0], *weights)])
            features = layers[-1][0]
        after = [th.stack(part, 1) for part in zip(*layers, strict=True)]
        return self._from_features(with_summary(encoded, features), masks), after


class _QActor(Actor):
    def _act(self, obs: Any, masks: Any) -> th.Tensor:
        return greedy(self.policy.q_net(obs), masks)


class _DiscreteSACActor(Actor):
    def _act(self, obs: Any, masks: Any) -> th.Tensor:
        return self.policy.actor.log_probs(obs, masks).argmax(1)


class _ParameterisedActor(Actor):
    """`ParameterisedActions.ranked` and then `flatten`."""

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.mask_layout = policy.actions.layout.masks

    def _act(self, obs: Any, masks: Any) -> th.Tensor:
        n_choices = self.policy.actions.n_choices
        proposals = self.policy.propose(obs)
        values = proposals[:, :n_choices]
        if masks is not None:
            values = values.where(masks, -th.inf)
        own, other = values[:, :, None], values[:, None]
        is_earlier = th.tensor(np.tri(n_choices, k=-1, dtype=bool))
        ranks = ((other < own) | ((other == own) & is_earlier)).float().sum(2)
        ranked = th.cat(((2 * ranks + 1) / n_choices - 1, proposals[:, n_choices:]), 1)
        return ranked.gather(1, th.tensor(self.policy.actions.sources)[ranks.argmax(1)])


class _TeamActor(Actor):
    reads = AGENT_KEYS

    def __init__(self, policy: Any) -> None:
        super().__init__(policy)
        self.mask_layout = None  # Its masks are in the observation.

    def first_memory(self) -> Memory:
        return self.policy.initial_memory(1)

    def memory_in(self, state: Any) -> list[np.ndarray]:
        return list(state or ())

    def forward(self, obs: Any, masks: th.Tensor | None, memory: Memory) -> tuple[Any, Memory]:
        return self.policy.act(*(obs[key].float() for key in self.reads), tuple(memory))


def _without_random_groups(policy: GroupsPolicy) -> _TeamActor:
    groups = zip(policy.members, policy.rows, strict=True)
    kept = [(member, rows) for member, rows in groups if not isinstance(member.actor, UniformActor)]
    if not kept:
        raise InputError(_NO_POLICY)
    members, rows = zip(*kept, strict=True)
    actor = _TeamActor(GroupsPolicy(policy.observation_space, policy.action_space, members, rows))
    if len(kept) < len(policy.members):
        actor.rows = sorted(chain(*rows))
    return actor


def actor_for(model: BaseAlgorithm) -> Actor:
    policy = model.policy
    match model:
        case RandomAgent():
            raise InputError(_NO_POLICY)
        case _ if isinstance(policy, GroupsPolicy):
            return _without_random_groups(policy)
        case _ if isinstance(policy, ActingPolicy):
            return _TeamActor(policy)
        case RecurrentPPO():
            return _RecurrentActor(policy, model._mask_layout())
        case MaskedOnPolicy() if isinstance(torch_actor_critic_for(policy), ChoiceActorCritic):
            return _OnPolicyActor(policy, model._mask_layout())
        case DQN():
            return _QActor(policy)
        case DiscreteSAC():
            return _DiscreteSACActor(policy)
        case PDQN():
            return _ParameterisedActor(policy)
        case _:
            return Actor(policy)
