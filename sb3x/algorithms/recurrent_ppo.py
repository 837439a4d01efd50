"""PPO on a recurrent policy, with masks."""

from typing import Any, ClassVar

import sb3_contrib
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import PyTorchObs

from sb3x.algorithms.dispatch import acts_like_stock, no_parts
from sb3x.algorithms.mask_watch import MaskWatch
from sb3x.algorithms.on_policy import Acted
from sb3x.algorithms.ppo import ClippedUpdate
from sb3x.algorithms.recurrent_actor_critic import RecurrentActorCritic, SequenceActorCritic
from sb3x.buffers.recurrent import DictSequenceBuffer, SequenceBuffer
from sb3x.buffers.rollout import Epoch
from sb3x.networks.recurrent import MultiInputRecurrentPolicy, RecurrentCnnPolicy, RecurrentPolicy
from sb3x.networks.sets.recurrent import RecurrentSetPolicy
from sb3x.state.named import state_keys
from sb3x.types import Masks


class RecurrentPPO(ClippedUpdate, sb3_contrib.RecurrentPPO):
    """sb3-contrib's RecurrentPPO, with the same arguments and mathematics.

    It uses masks if the env has them, and a GRU given `policy_kwargs={"rnn_type": "gru"}`.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpLstmPolicy": RecurrentPolicy,
        "CnnLstmPolicy": RecurrentCnnPolicy,
        "MultiInputLstmPolicy": MultiInputRecurrentPolicy,
        "MlpPolicy": RecurrentPolicy,
        "CnnPolicy": RecurrentCnnPolicy,
        "MultiInputPolicy": MultiInputRecurrentPolicy,
        "SetPolicy": RecurrentSetPolicy,
    }

    policy: Any
    rollout_buffer: Any
    _last_lstm_states: Any
    _STATE = state_keys(last_lstm_states="_last_lstm_states")

    def _setup_model(self) -> None:
        super()._setup_model()
        is_dict = isinstance(self.observation_space, spaces.Dict)
        self.rollout_buffer = (DictSequenceBuffer if is_dict else SequenceBuffer)(
            self.n_steps,
            self.observation_space,
            self.action_space,
            self.rollout_buffer.hidden_state_shape,
            self.device,
            self.gae_lambda,
            self.gamma,
            self.n_envs,
        )

    def train(self) -> None:
        MaskWatch.remove(self.policy)
        if acts_like_stock(self.policy):
            super().train()
        else:  # Its own methods expect the stock minibatches, with their padding.
            sb3_contrib.RecurrentPPO.train(self)

    def _minibatches(self) -> Epoch:
        return lambda: self.rollout_buffer.sequences(self.batch_size)

    def _more_locals(self) -> dict[str, Any]:
        return {"lstm_states": self._last_lstm_states, "episode_starts": self._episode_starts()}

    def _episode_starts(self) -> th.Tensor:
        return th.tensor(self._last_episode_starts, dtype=th.float32, device=self.device)

    def _make_runner(self) -> RecurrentActorCritic:
        is_stock = acts_like_stock(self.policy)
        if self.part_credit and not (is_stock and self._mask_layout()):
            raise no_parts(self.policy)
        return (SequenceActorCritic if is_stock else RecurrentActorCritic)(self.policy)

    def _act(self, actor_critic: Any, obs: PyTorchObs, masks: Masks | None) -> Acted:
        states = self._last_lstm_states
        actions, values, log_probs, self._last_lstm_states = actor_critic.step(
            obs, masks, states, self._episode_starts()
        )
        return actions, values, log_probs, {"action_masks": masks, "lstm_states": states}

    @th.no_grad()
    def _next_values(self, obs: PyTorchObs, envs: slice | list[int]) -> th.Tensor:
        # No state is reset: the value after an episode's end is either not used, or a timeout's.
        state = tuple(part[:, envs].contiguous() for part in self._last_lstm_states.vf)
        return self.policy.predict_values(obs, state, state[0].new_zeros(state[0].shape[1]))
