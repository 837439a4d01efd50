"""PPO on a recurrent policy, with masks."""

from typing import Any, ClassVar

import numpy as np
import sb3_contrib
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs, Schedule

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.dispatch import no_parts, recurs_like_stock
from sb3x.algorithms.mask_watch import MaskWatch
from sb3x.algorithms.on_policy import Acted
from sb3x.algorithms.ppo import ClippedUpdate
from sb3x.algorithms.recurrent_actor_critic import RecurrentActorCritic, SequenceActorCritic
from sb3x.buffers.recurrent import DictSequenceBuffer, SequenceBuffer
from sb3x.buffers.rollout import Epoch
from sb3x.networks.recurrent import MultiInputRecurrentPolicy, RecurrentCnnPolicy, RecurrentPolicy


class RecurrentPPO(ClippedUpdate, sb3_contrib.RecurrentPPO):
    """sb3-contrib's RecurrentPPO, with the same arguments and mathematics.

    It uses masks if the env has them, and a GRU given `policy_kwargs={"rnn_type": "gru"}`.

    :param part_credit: give each choice of the action its own advantage, by what the env's
        `info["reward_parts"]` says that it earned.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "MlpLstmPolicy": RecurrentPolicy,
        "CnnLstmPolicy": RecurrentCnnPolicy,
        "MultiInputLstmPolicy": MultiInputRecurrentPolicy,
        "MlpPolicy": RecurrentPolicy,
        "CnnPolicy": RecurrentCnnPolicy,
        "MultiInputPolicy": MultiInputRecurrentPolicy,
    }

    policy: Any
    rollout_buffer: Any
    _last_lstm_states: Any

    def __init__(
        self,
        policy: str | type[RecurrentActorCriticPolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 3e-4,
        n_steps: int = 128,
        batch_size: int | None = 128,
        n_epochs: int = 10,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.2,
        clip_range_vf: float | Schedule | None = None,
        normalize_advantage: bool = True,
        ent_coef: float = 0.0,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        use_sde: bool = False,
        sde_sample_freq: int = -1,
        target_kl: float | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        part_credit: bool = False,
    ) -> None:
        self.part_credit = part_credit
        super().__init__(**stock_arguments(sb3_contrib.RecurrentPPO, locals()))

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

    def _running_state(self) -> list[str]:
        return [*super()._running_state(), "_last_lstm_states"]

    def train(self) -> None:
        MaskWatch.remove(self.policy)
        if recurs_like_stock(self.policy):
            super().train()
        else:  # Its own methods expect the stock minibatches, with their padding.
            sb3_contrib.RecurrentPPO.train(self)

    def _minibatches(self) -> Epoch:
        return lambda: self.rollout_buffer.sequences(self.batch_size)

    def _more_locals(self) -> dict[str, Any]:
        return {"lstm_states": self._last_lstm_states, "episode_starts": self._episode_starts()}

    def _episode_starts(self) -> th.Tensor:
        return th.tensor(self._last_episode_starts, dtype=th.float32, device=self.device)

    def _choose_paths(self) -> None:
        is_stock = recurs_like_stock(self.policy)
        if self.part_credit and not (is_stock and self._mask_layout()):
            raise no_parts(self.policy)
        self._runner = (SequenceActorCritic if is_stock else RecurrentActorCritic)(self.policy)

    def _act(self, actor_critic: Any, obs: PyTorchObs, masks: np.ndarray | None) -> Acted:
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
