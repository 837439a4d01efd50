"""What the replay loop and the rollout loop share: a policy, its memory, and gradient steps."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, get_args

import numpy as np
import torch as th
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from stable_baselines3.common.utils import FloatSchedule, update_learning_rate

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.finite import require_finite_loss
from sb3x.buffers.chains import Chains
from sb3x.buffers.steps import on_device
from sb3x.errors import unknown
from sb3x.fast.graphs import make_descent
from sb3x.multiagent.base import TeamAlgorithm, TeamEnvLike
from sb3x.multiagent.batch import Batch, TdTerms
from sb3x.multiagent.outcome import Outcome, Rows, frames_of
from sb3x.networks.team.actors import Memory
from sb3x.networks.team.critics import CentralView
from sb3x.networks.team.policy import AGENT_KEYS, TeamPolicy
from sb3x.networks.team.runners import AgentInputs, Runner
from sb3x.state.named import state_keys
from sb3x.wrappers.action_structure import ActionStructure

Stats = dict[str, Any]
"""Numbers or scalar tensors to log under `train/`."""


class TeamLearner(TeamAlgorithm):
    """
    :param learning_rate: a number, or a function of the progress that remains
    :param final_lr_fraction: learning rates fall in a line to this share of their value
    :param recurrent: whether each agent has a GRU
    :param share_parameters: whether all agents use one network
    :param policy_kwargs: those of `TeamPolicy`
    :param env: a team's env, its id, or a PettingZoo env
    :param gamma: the discount factor
    """

    policy: TeamPolicy
    team_reward = True
    critic_learning_rate: float | Schedule | None = None
    structures: Sequence[ActionStructure] | None = None
    """Those of its agents' actions, in a team of unlike agents."""

    _stores_raw: ClassVar[bool] = False
    _rows: Rows = slice(None)
    _log_prefix = "train/"
    _UNSAVED: Any = ("_chains", "_memory", "_actions")
    _STATE = state_keys(
        chains="_chains", memory="_memory", n_collected="_n_collected", n_ended="_n_ended"
    )

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: TeamEnvLike,
        learning_rate: float | Schedule = 5e-4,
        *,
        final_lr_fraction: float = 1.0,
        gamma: float = 0.99,
        max_grad_norm: float | None = 10.0,
        recurrent: bool = False,
        share_parameters: bool = True,
        cuda_graph: bool = False,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        """Subclasses set their own attributes first, since this builds the networks."""
        super().__init__(**stock_arguments(BaseAlgorithm, locals()))
        self.final_lr_fraction = final_lr_fraction
        self.gamma = gamma
        self.max_grad_norm = max_grad_norm
        self.recurrent = recurrent
        self.share_parameters = share_parameters
        self.cuda_graph = cuda_graph
        if _init_setup_model:
            self._setup_model()

    @abstractmethod
    def _build(self, policy: TeamPolicy) -> None:
        """Give the policy its `actor`, and its `critic` if it has one."""

    @abstractmethod
    def _capacity(self) -> int:
        """How many frames to keep."""

    def _exploration(self) -> float:
        """The `level` of the actor's exploration, at this point in the run."""
        return 0.0

    def _make_optimizers(self, policy: TeamPolicy) -> None:
        policy.optimizer = policy.make_optimizer(policy.actor)
        policy.critic_optimizer = policy.make_optimizer(policy.critic)

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        self.set_random_seed(self.seed)
        policy: Any = self.policy_class(
            self.observation_space,
            self.action_space,
            recurrent=self.recurrent,
            share_parameters=self.share_parameters,
            **self.policy_kwargs,
        )
        self._build(policy)
        self.policy = policy.to(self.device)
        self._make_optimizers(policy)
        self._descend = make_descent(self.device, self.cuda_graph)
        self._reset()

    def _reset(self) -> None:
        self._chains = Chains(self._capacity(), self.n_envs)
        self._memory: Memory = self.policy.initial_memory(self.n_envs)
        self._n_collected = self._n_ended = 0

    def _begin(self, observation: Mapping[str, np.ndarray], was_reset: bool) -> None:
        self._gate.reset()
        if was_reset or not len(self._chains):
            if self._stores_raw and self._vec_normalize_env is not None:
                observation = self._vec_normalize_env.get_original_obs()  # type: ignore[assignment]
            self._chains.begin(frames_of(observation, self._rows))
            self._memory = self.policy.initial_memory(self.n_envs)

    def _act(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        self._check_gate()
        inputs = [observation[key][:, self._rows] for key in AGENT_KEYS]
        try:
            self._actions = self._explore(self._runner, inputs)
        except FloatingPointError:
            raise self._nan_error() from None
        return self._runner.for_env(self._actions)

    def _make_runner(self) -> Runner:
        return Runner(self.policy)

    def _explore(self, runner: Runner, inputs: AgentInputs) -> np.ndarray:
        actions, self._memory = runner.step(inputs, self._memory, self._exploration())
        return actions

    def _record(self, outcome: Outcome) -> None:
        self._chains.extend(*outcome.for_chains(self._actions, self._rows, self._stores_raw))
        self._n_collected += 1
        if n_ended := int(np.count_nonzero(outcome.dones)):
            self._n_ended += n_ended
            goes_on = on_device(~outcome.dones, self.device)[:, None, None]
            self._memory = tuple(part * goes_on for part in self._memory)

    @staticmethod
    def _central(view: CentralView) -> CentralView:
        if view not in get_args(CentralView):
            raise unknown("critic_input", view, get_args(CentralView))
        return view

    def _td_terms(self, batch: Batch) -> TdTerms:
        return batch.td_terms(self.gamma, self.team_reward)

    def _progress(self) -> float:
        return min(1 - self._current_progress_remaining, 1.0)

    def _annealed(self, start: float, end: float, fraction: float = 1.0) -> float:
        """On a line from `start` to `end`, over that share of the run."""
        return start + (end - start) * (min(self._progress() / fraction, 1.0) if fraction else 1.0)

    def _set_learning_rates(self) -> None:
        remaining = 1 - self._progress()
        decay = 1 - (1 - self.final_lr_fraction) * self._progress()
        rate = decay * self.lr_schedule(remaining)
        update_learning_rate(self.policy.optimizer, rate)
        self.logger.record(f"{self._log_prefix}learning_rate", rate)
        if self.critic_learning_rate is not None:
            rate = decay * FloatSchedule(self.critic_learning_rate)(remaining)
        if self.policy.critic_optimizer is not None:
            update_learning_rate(self.policy.critic_optimizer, rate)

    def _log(self, stats: Stats) -> None:
        for name, value in stats.items():
            number = value.item() if isinstance(value, th.Tensor) else value
            require_finite_loss(self, name, number)
            self.logger.record(self._log_prefix + name, number)
        self.logger.record(f"{self._log_prefix}n_updates", self._n_updates, exclude="tensorboard")

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        names = [n for n in ("optimizer", "critic_optimizer") if getattr(self.policy, n, None)]
        return ["policy", *(f"policy.{name}" for name in names)], []
