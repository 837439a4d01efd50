"""The DQN family as one learner, whose options compose (Hessel et al. 2018, arXiv:1710.02298)."""

from operator import attrgetter
from typing import Any, ClassVar, Literal

import numpy as np
import stable_baselines3
import torch as th
from sb3_contrib.qrdqn.policies import QRDQNPolicy
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs, Schedule

from sb3x.algorithms.base import stock_arguments, with_defaults
from sb3x.algorithms.off_policy import ReplayLearner, random_legal
from sb3x.buffers.replay import Transitions
from sb3x.errors import InputError
from sb3x.fast.bfloat16 import Choice
from sb3x.losses.q_learning import greedy, munchausen, weighted_mean
from sb3x.networks.optimization import Polyak
from sb3x.networks.q_heads import make_head
from sb3x.networks.q_policy import STAND_INS, QPolicy
from sb3x.networks.q_runner import QRunner, masked_outputs, q_networks
from sb3x.networks.sets.q_policy import SetQPolicy
from sb3x.types import Masks

_UPDATES_BETWEEN_CHECKS = 1000


class DQN(stable_baselines3.DQN, ReplayLearner):
    """SB3's DQN, with the same arguments. It uses masks if the env has them.

    :param double: the online network picks the next action, and the target network values it.
    :param dueling: separate streams for the state's value and the actions' advantages.
    :param noisy: explore by learned noise on the weights.
    :param noisy_std: the scale of that noise at the start.
    :param prioritized: replay each transition in proportion to a power of its error.
    :param priority_alpha: that power.
    :param priority_beta: the first exponent of the importance weights, which rises to 1.
    :param head: "scalar" values, or a "categorical" or "quantile" distribution of returns.
    :param n_atoms: how many returns a categorical head tells apart.
    :param v_min: the lowest of them.
    :param v_max: the highest of them.
    :param n_quantiles: how many quantiles a quantile head learns.
    :param layer_norm: normalise the hidden layers.
    :param munchausen: the share of its own scaled log-probability that an action adds to its
        reward, with soft targets. The paper has 0.9, and 0 turns both off.
    :param munchausen_temperature: that of the softmax of the Q-values, in the rewards' units.
    :param n_steps: how many rewards a target sums before it bootstraps.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        **{name: STAND_INS[each] for name, each in stable_baselines3.DQN.policy_aliases.items()},
        "SetPolicy": SetQPolicy,
    }

    predict = ReplayLearner.predict
    _UNSAVED = ("_head",)

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: GymEnv | str,
        learning_rate: float | Schedule = 1e-4,
        buffer_size: int = 1_000_000,
        learning_starts: int = 100,
        batch_size: int = 32,
        tau: float = 1.0,
        gamma: float = 0.99,
        train_freq: int | tuple[int, str] = 4,
        gradient_steps: int = 1,
        replay_buffer_class: type[ReplayBuffer] | None = None,
        replay_buffer_kwargs: dict[str, Any] | None = None,
        optimize_memory_usage: bool = False,
        n_steps: int = 1,
        target_update_interval: int = 10_000,
        exploration_fraction: float = 0.1,
        exploration_initial_eps: float = 1.0,
        exploration_final_eps: float = 0.05,
        max_grad_norm: float | None = 10,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
        *,
        double: bool = False,
        dueling: bool = False,
        noisy: bool = False,
        noisy_std: float = 0.5,
        prioritized: bool = False,
        priority_alpha: float = 0.6,
        priority_beta: float = 0.4,
        head: Literal["scalar", "categorical", "quantile"] = "scalar",
        n_atoms: int = 51,
        v_min: float = -10.0,
        v_max: float = 10.0,
        n_quantiles: int = 200,
        layer_norm: bool = False,
        munchausen: float = 0.0,
        munchausen_temperature: float = 0.03,
        bfloat16: Choice = False,
        overlap: bool = False,
        cuda_graph: bool = False,
    ) -> None:
        if munchausen and head == "categorical":
            raise InputError("Munchausen targets need a scalar or a quantile head.")
        self.layer_norm, self.munchausen = layer_norm, munchausen
        self.munchausen_temperature = munchausen_temperature
        self.double, self.dueling, self.noisy, self.noisy_std = double, dueling, noisy, noisy_std
        self.prioritized, self.bfloat16, self.overlap = prioritized, bfloat16, overlap
        self.priority_alpha, self.priority_beta = priority_alpha, priority_beta
        self.head, self.n_atoms, self.v_min, self.v_max = head, n_atoms, v_min, v_max
        self.n_quantiles, self.cuda_graph = n_quantiles, cuda_graph
        super().__init__(**stock_arguments(stable_baselines3.DQN, locals()))

    def _make_policy(self) -> BasePolicy:
        policy_class = STAND_INS.get(self.policy_class, self.policy_class)
        options = dict(self.policy_kwargs)
        # sb3-contrib's QRDQN takes it there.
        self.n_quantiles = options.pop("n_quantiles", self.n_quantiles)
        self._head = make_head(self.head, self.n_atoms, self.v_min, self.v_max, self.n_quantiles)
        is_plain = not (self.dueling or self.noisy or self.layer_norm)
        if issubclass(policy_class, QPolicy):
            noisy_std = self.noisy_std if self.noisy else None
            options |= {"head": self._head, "dueling": self.dueling, "noisy_std": noisy_std}
            options |= {"layer_norm": True} if self.layer_norm else {}
        elif issubclass(policy_class, QRDQNPolicy) and self.head == "quantile" and is_plain:
            options["n_quantiles"] = self.n_quantiles
        elif not is_plain or self.head != "scalar":
            raise InputError(
                f"{policy_class.__name__} builds a plain Q-network, with no dueling, noise or "
                "distribution, and no layer norm. For a network of your own, pass a "
                "features_extractor_class."
            )
        return policy_class(self.observation_space, self.action_space, self.lr_schedule, **options)

    def _replay_options(self) -> dict[str, Any]:
        priorities = {"priority_alpha": self.priority_alpha} if self.prioritized else {}
        return super()._replay_options() | priorities

    def _create_aliases(self) -> None:
        self.q_net, self.q_net_target = q_networks(self.policy)

    def _acting_nets(self) -> list[Any]:
        return [self.policy, q_networks(self.policy)[0]]

    def _make_runner(self) -> QRunner:
        return QRunner(self.policy)

    def _policy_predict(
        self, observation: Any, deterministic: bool, masks: Masks | None
    ) -> np.ndarray:
        with masked_outputs(q_networks(self.policy)[0], masks):
            actions = super()._policy_predict(observation, deterministic, masks)
        return self._with_epsilon(np.ravel(actions), masks, deterministic).reshape(actions.shape)

    def _on_step(self) -> None:
        """SB3's, whose target update pairs weights by their order, which pruning changes."""
        self._n_calls += 1
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            Polyak(*q_networks(self.policy))(self.tau)
        self.exploration_rate = self.exploration_schedule(self._current_progress_remaining)
        self.logger.record("rollout/exploration_rate", self.exploration_rate)

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        if self.prioritized:
            shortfall = (1.0 - self.priority_beta) * max(self._current_progress_remaining, 0.0)
            self.replay_buffer.priority_beta = 1.0 - shortfall
        updates = []
        with self._runner.threads(), self._precision():
            for _ in range(gradient_steps):
                batch = self._replay(batch_size)
                loss, priorities, next_taken = self._descend.run(self._update, batch)
                updates.append({"loss": loss})
                self._n_updates += 1
                if self.prioritized:
                    self.replay_buffer.update_priorities(batch.slots, priorities)
                if self._n_updates % _UPDATES_BETWEEN_CHECKS == 0:
                    self._head.check_range(next_taken, batch.rewards, batch.bootstrap)
        self._record_means(updates)

    def _update(self, batch: Transitions) -> tuple[th.Tensor, th.Tensor, th.Tensor]:
        """Gives the loss, the new priorities, and the outputs that the targets were made of."""
        rewards, next_taken = self._target_parts(batch)
        return *self._fit(batch._replace(rewards=rewards), next_taken), next_taken

    def _target_parts(self, batch: Transitions) -> tuple[th.Tensor, th.Tensor]:
        """The rewards, and the outputs that stand for what follows them."""
        runner, head, next_obs = self._runner, self._head, batch.next_observations
        next_outputs = runner.target(next_obs)
        if self.munchausen:
            outputs = runner.target(batch.observations)
            masks = batch.action_masks, batch.next_action_masks
            bonus, soft_value = munchausen(
                outputs, batch.actions.long(), next_outputs, *masks, self.munchausen_temperature
            )
            return batch.rewards + self.munchausen * bonus, soft_value
        for_argmax = runner.online(next_obs) if self.double else next_outputs
        best = greedy(head.q_values(for_argmax), batch.next_action_masks)
        return batch.rewards, next_outputs.gather(1, _index(best, head.size)).squeeze(1)

    def _fit(self, batch: Transitions, next_taken: th.Tensor) -> tuple[th.Tensor, th.Tensor]:
        """One gradient step. Gives the loss and the new priorities."""
        runner, head = self._runner, self._head
        outputs, actions = runner.begin_step(batch.observations), _index(batch.actions, head.size)
        taken = outputs.gather(1, actions).squeeze(1)
        (losses, gradients), priorities = head.loss(
            taken, next_taken, batch.rewards, batch.bootstrap
        )
        gradients = gradients * ((1.0 if batch.weights is None else batch.weights) / len(gradients))
        by_output = th.zeros_like(outputs).scatter_(1, actions, gradients.unsqueeze(1))
        runner.finish_step(self._descend, by_output, self.max_grad_norm)
        return weighted_mean(losses, batch.weights), priorities

    def _explore(self, obs: PyTorchObs, masks: Masks | None, is_warming_up: bool) -> np.ndarray:
        return super()._explore(obs, self._among_present(obs, masks), is_warming_up)

    def _among_present(self, obs: PyTorchObs, masks: Masks | None) -> Masks | None:
        is_on_sets = isinstance(self.policy, SetQPolicy)
        return self.policy.among_present(obs, masks) if is_on_sets else masks  # type: ignore[operator]

    def _act(self, obs: PyTorchObs, masks: Masks | None, deterministic: bool) -> np.ndarray:
        masks = masks if deterministic else self._among_present(obs, masks)
        outputs = self._runner.online(obs, is_noisy=not deterministic)
        q_values = self._on_host(self._head.q_values(outputs))
        actions = (q_values if masks is None else np.where(masks, q_values, -np.inf)).argmax(1)
        return self._with_epsilon(actions, masks, deterministic)

    def _with_epsilon(
        self, actions: np.ndarray, masks: Masks | None, deterministic: bool
    ) -> np.ndarray:
        epsilon = 0.0 if deterministic else self.exploration_rate
        # Each env tosses its own coin.
        if epsilon and np.count_nonzero(explores := np.random.random(len(actions)) < epsilon):
            return np.where(explores, random_legal(masks, len(actions), self.action_space), actions)
        return actions


def _index(actions: th.Tensor, size: int) -> th.Tensor:
    """From `[batch, 1]`, the index of those actions' outputs in `[batch, actions, size]`."""
    return actions.long().unsqueeze(2).expand(-1, 1, size)


class DoubleDQN(DQN):
    """Van Hasselt et al. 2016, arXiv:1509.06461."""

    __init__ = with_defaults(DQN, double=True)


class DuelingDQN(DQN):
    """Wang et al. 2016, arXiv:1511.06581, which builds on Double DQN."""

    __init__ = with_defaults(DQN, double=True, dueling=True)


class NoisyDQN(DQN):
    """Fortunato et al. 2018, arXiv:1706.10295. The noise takes the place of epsilon."""

    __init__ = with_defaults(
        DQN, noisy=True, exploration_initial_eps=0.0, exploration_final_eps=0.0
    )


class PrioritizedDQN(DQN):
    """Schaul et al. 2016, arXiv:1511.05952, which builds on Double DQN."""

    __init__ = with_defaults(DQN, double=True, prioritized=True)


class C51(DQN):
    """Bellemare et al. 2017, arXiv:1707.06887."""

    __init__ = with_defaults(DQN, head="categorical")


class QRDQN(DQN):
    """Dabney et al. 2018, arXiv:1710.10044."""

    __init__ = with_defaults(DQN, head="quantile", max_grad_norm=None)

    quantile_net = property(attrgetter("policy.quantile_net"))
    quantile_net_target = property(attrgetter("policy.quantile_net_target"))


class Rainbow(DQN):
    """Hessel et al. 2018, arXiv:1710.02298."""

    __init__ = with_defaults(
        DQN,
        double=True,
        dueling=True,
        noisy=True,
        prioritized=True,
        priority_alpha=0.5,
        head="categorical",
        n_steps=3,
        exploration_initial_eps=0.0,
        exploration_final_eps=0.0,
    )
