"""PQN (Gallici et al. 2024, arXiv:2407.04811): Q(lambda) on many envs, with no replay."""

from typing import Any, ClassVar

import numpy as np
import torch as th
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.dqn import DQN
from sb3x.buffers.replay import ReplayBuffer
from sb3x.buffers.steps import Steps, on_device
from sb3x.fast.bfloat16 import Choice
from sb3x.losses.q_learning import greedy, lambda_returns, weighted_mean


class PQN(DQN):
    """Learns from each rollout for a few epochs, and drops it. Layer norm keeps that stable.

    :param n_steps: the steps of each env in a rollout.
    :param n_epochs: the passes over each rollout.
    :param td_lambda: how far a target leans on the later rewards, in place of the next value.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        name: policy for name, policy in DQN.policy_aliases.items() if name != "SetPolicy"
    }

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 5e-4,
        n_steps: int = 32,
        batch_size: int = 128,
        n_epochs: int = 4,
        gamma: float = 0.99,
        td_lambda: float = 0.65,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        max_grad_norm: float | None = 10,
        layer_norm: bool = True,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        bfloat16: Choice = False,
    ) -> None:
        self.n_epochs, self.td_lambda = n_epochs, td_lambda
        super().__init__(**stock_arguments(DQN, locals()), learning_starts=0, train_freq=n_steps)

    def _make_replay_buffer(self) -> ReplayBuffer:
        """A ring that holds one rollout."""
        spaces = self.observation_space, self.action_space
        return ReplayBuffer(self.n_steps * self.n_envs, *spaces, self.device, self.n_envs)

    def _running_state(self) -> list[str]:
        """Between rollouts, all that the ring holds is spent."""
        return [path for path in super()._running_state() if path != "replay_buffer"]

    def train(self, gradient_steps: int = 1, batch_size: int = 128) -> None:
        self._set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        with self._runner.threads(), self._precision():
            steps, updates = self._rollout(), []
            for _ in range(self.n_epochs):
                order = on_device(np.random.permutation(len(steps.actions)), self.device)
                for rows in order.split(batch_size):
                    updates.append({"loss": self._regress(steps.take(rows))})
        self._n_updates += len(updates)
        self._record_means(updates)

    def _rollout(self) -> Steps:
        """With its returns, and under `advantages` a weight for each step."""
        buffer, n_envs = self.replay_buffer, self.n_envs
        buffer.gamma, buffer.n_steps = self.gamma, 1
        times = np.arange(buffer.pos - buffer.size(), buffer.pos) % buffer.buffer_size
        slots = (times[:, None] * n_envs + np.arange(n_envs)).ravel()
        batch = buffer.gather(slots, self._normalizer)
        next_values = self._head.q_values(self._runner.online(batch.next_observations))
        next_values = next_values.gather(1, greedy(next_values, batch.next_action_masks))
        lambdas = self.td_lambda * on_device(buffer.has_sequel(slots), self.device)
        parts = batch.rewards, batch.bootstrap, next_values, lambdas
        returns = lambda_returns(*(part.view(-1, n_envs) for part in parts)).view(-1, 1)
        return Steps(batch.observations, batch.actions, advantages=batch.weights, returns=returns)

    def _regress(self, steps: Steps) -> th.Tensor:
        """One step down half the squared error."""
        outputs = self._runner.begin_step(steps.observations)
        actions = steps.actions.long().unsqueeze(2)
        errors = outputs.gather(1, actions).squeeze(1) - steps.returns
        slopes = errors * (1.0 if steps.advantages is None else steps.advantages) / len(errors)
        by_output = th.zeros_like(outputs).scatter_(1, actions, slopes.unsqueeze(1))
        self._runner.finish_step(self._descend, by_output, self.max_grad_norm)
        return weighted_mean(0.5 * errors.square(), steps.advantages)
