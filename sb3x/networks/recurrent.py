"""sb3-contrib's recurrent policies, on an LSTM or a GRU."""

from typing import Any, Literal

import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent import policies
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import nn

from sb3x.errors import InputError, unknown
from sb3x.networks.actor_only import renew_optimizer

State = tuple[th.Tensor, th.Tensor]
"""The hidden state and the cell state, each `[layer, sequence, width]`."""

_RNN_TYPES = ("lstm", "gru")


class PairedGru(nn.GRU):
    """A GRU that is called like an LSTM. It has no cell state, and passes that one through."""

    def forward(self, inputs: th.Tensor, state: State) -> tuple[th.Tensor, State]:  # type: ignore[override]
        outputs, hidden = super().forward(inputs, state[0])
        return outputs, (hidden, state[1])


class RecurrentPolicy(policies.RecurrentActorCriticPolicy):
    """The stock policy, with two more arguments.

    :param rnn_type: "lstm" or "gru". The arguments that are named after the LSTM apply to either.
    :param memory_span: If given, the units start out remembering for up to about this many steps.
        By default they forget half of their state at each step, which hides a distant cue.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        *args: Any,
        rnn_type: Literal["lstm", "gru"] = "lstm",
        memory_span: int | None = None,
        **kwargs: Any,
    ) -> None:
        if rnn_type not in _RNN_TYPES:
            raise unknown("rnn_type", rnn_type, _RNN_TYPES)
        if memory_span is not None and memory_span < 2:
            raise InputError(f"memory_span must be at least 2, not {memory_span}.")
        super().__init__(observation_space, action_space, lr_schedule, *args, **kwargs)
        self.rnn_type, self.memory_span = rnn_type, memory_span
        if rnn_type == "gru":
            self.lstm_actor = self._gru()
            self.lstm_critic = self._gru() if self.enable_critic_lstm else None
            renew_optimizer(self, lr_schedule)
        if memory_span is not None:
            for core in filter(None, (self.lstm_actor, self.lstm_critic)):
                _lengthen_memory(core, memory_span)

    def make_features_extractor(self) -> BaseFeaturesExtractor:
        extractor = super().make_features_extractor()
        # SB3 sums a MultiDiscrete's sizes to a numpy integer, which torch's RNNs refuse.
        extractor._features_dim = int(extractor.features_dim)
        return extractor

    def _gru(self) -> Any:
        n_layers, _, width = self.lstm_hidden_state_shape
        return PairedGru(self.features_dim, width, n_layers, **self.lstm_kwargs)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        n_layers, _, width = self.lstm_hidden_state_shape
        names = ("rnn_type", "memory_span", "shared_lstm", "enable_critic_lstm", "lstm_kwargs")
        own = {name: getattr(self, name) for name in names}
        sizes = {"n_lstm_layers": n_layers, "lstm_hidden_size": width}
        return super()._get_constructor_parameters() | own | sizes


class RecurrentCnnPolicy(RecurrentPolicy, policies.RecurrentActorCriticCnnPolicy):
    pass


class MultiInputRecurrentPolicy(RecurrentPolicy, policies.RecurrentMultiInputActorCriticPolicy):
    pass


@th.no_grad()
def _lengthen_memory(core: nn.RNNBase, span: int) -> None:
    """Chrono initialisation (Tallec and Ollivier 2018, arXiv:1804.11188)."""
    if not core.bias:
        raise InputError("memory_span sets biases, which lstm_kwargs has turned off.")
    for layer in range(core.num_layers):
        # In torch, the gate that keeps the state is the second of an LSTM's and of a GRU's.
        gates = getattr(core, f"bias_ih_l{layer}").view(-1, core.hidden_size)
        gates[1].uniform_(1, span - 1).log_()
        if isinstance(core, nn.LSTM):
            gates[0] = -gates[1]
