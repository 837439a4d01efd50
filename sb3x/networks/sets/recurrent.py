"""`SetPolicy` for RecurrentPPO. The summary goes through the core, and the rows go around it."""

from typing import Any

import torch as th

from sb3x.errors import InputError
from sb3x.networks.recurrent import RecurrentPolicy
from sb3x.networks.sets.encoder import with_summary
from sb3x.networks.sets.policy import SetActorCritic


class RecurrentSetPolicy(SetActorCritic, RecurrentPolicy):
    """`SetPolicy` for RecurrentPPO."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("shared_lstm") or not kwargs.get("enable_critic_lstm", True):
            raise InputError("With SetPolicy, the critic always has a recurrent core of its own.")
        super().__init__(*args, **kwargs)

    @property
    def _summary_width(self) -> int:
        return self.lstm_output_dim

    @staticmethod
    def _process_sequence(
        features: Any, lstm_states: Any, episode_starts: th.Tensor, lstm: Any
    ) -> tuple[Any, Any]:
        memory, states = RecurrentPolicy._process_sequence(
            features.summary, lstm_states, episode_starts, lstm
        )
        return with_summary(features, memory), states
