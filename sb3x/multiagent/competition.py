"""Groups that play against each other, each with a learner of its own."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.utils import safe_mean

from sb3x.algorithms.base import stock_arguments
from sb3x.algorithms.random_agent import RandomAgent
from sb3x.envs.team.spaces import Roster
from sb3x.errors import InputError, unknown
from sb3x.multiagent.base import TeamAlgorithm, TeamEnvLike, roster_of
from sb3x.multiagent.learner import TeamLearner
from sb3x.multiagent.outcome import Outcome
from sb3x.networks.team.groups import GroupsPolicy, UniformActor, rows_of
from sb3x.networks.team.policy import AGENT_KEYS, TeamPolicy
from sb3x.state.named import state_keys


class Competition(TeamAlgorithm):
    """Trains one learner for each of the env's groups, on that group's rewards.

    A learner sees its own agents and the global state. To it, the other groups are the env.

    :param groups: for each group's name, a team algorithm or `RandomAgent`. Settings come with it
        as in `functools.partial(MAPPO, gamma=0.95)`.
    """

    takes_boxes = True
    learners: dict[str, TeamLearner]
    _UNSAVED = ("learners",)
    _STATE = state_keys("learners", updates_by_group="_updates_by_group")

    def __init__(
        self,
        policy: str | type[BasePolicy],
        env: TeamEnvLike,
        groups: Mapping[str, Callable[..., Any]] | None = None,
        stats_window_size: int = 100,
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: th.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        super().__init__(**stock_arguments(BaseAlgorithm, locals()), learning_rate=0.0)
        self.groups = dict(groups or {})
        self._updates_by_group: dict[str, int] = {}
        if _init_setup_model:
            assert self.env is not None
            self.roster = _checked_roster(roster_of(self.env), self.groups)
            self._setup_model()

    @property
    def learning_groups(self) -> list[str]:
        return [name for name, each in self.learners.items() if not isinstance(each, _RandomGroup)]

    def _setup_model(self) -> None:
        self.set_random_seed(self.seed)
        self.learners = {name: self._learner(name) for name in self.roster.groups}
        policies = [learner.policy for learner in self.learners.values()]
        rows = list(self.roster.groups.values())
        policy = GroupsPolicy(self.observation_space, self.action_space, policies, rows)
        self.policy = policy.to(self.device)
        self._predicted_at: int | None = None

    def _learner(self, name: str) -> TeamLearner:
        make = self.groups[name]
        if getattr(make, "func", make) is RandomAgent:
            make = _RandomGroup
        kind = getattr(make, "func", make)
        if not (isinstance(kind, type) and issubclass(kind, TeamLearner)):
            raise InputError(f"The group {name} needs a team algorithm or RandomAgent, not {make}.")
        learner: TeamLearner = make(
            self.policy_class, None, device=self.device, _init_setup_model=False
        )
        rows = np.array(self.roster.groups[name])
        own = {key: rows_of(self.observation_space[key], rows) for key in AGENT_KEYS}
        learner.observation_space = spaces.Dict({**self.observation_space, **own})
        learner.action_space = rows_of(self.action_space, rows)
        learner.n_envs, learner._rows, learner._log_prefix = self.n_envs, rows, f"train/{name}/"
        if structures := self.roster.structures:
            learner.structures = [structures[row] for row in rows]
        learner._n_updates = self._updates_by_group.get(name, 0)
        learner._check_spaces()
        learner._setup_model()
        return learner

    def _each(self) -> list[TeamLearner]:
        """The learners, at this point in the run."""
        for learner in self.learners.values():
            learner.num_timesteps = self.num_timesteps
            learner._current_progress_remaining = self._current_progress_remaining
        return list(self.learners.values())

    def _begin(self, observation: Mapping[str, np.ndarray], was_reset: bool) -> None:
        for learner in self._each():
            learner._total_timesteps = self._total_timesteps
            learner._vec_normalize_env = self._vec_normalize_env
            learner.set_logger(self.logger)
            learner._begin(observation, was_reset)

    def _act(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        space: Any = self.action_space
        actions = np.empty((self.n_envs, *space.shape), space.dtype)
        for learner in self._each():
            actions[:, learner._rows] = learner._act(observation)
        return actions

    def _record(self, outcome: Outcome) -> None:
        for learner in self.learners.values():
            learner._record(outcome)

    def _is_due(self) -> bool:
        return any(learner._is_due() for learner in self._each())

    def _update(self) -> None:
        for name, learner in self.learners.items():
            if learner._is_due():
                learner._update()
                self._updates_by_group[name] = learner._n_updates
        self._n_updates = sum(self._updates_by_group.values())

    def _update_info_buffer(self, infos: list[dict[str, Any]], dones: Any = None) -> None:
        for info in infos:
            if "episode" in info and "agent_returns" in info:
                info["episode"]["groups"] = group_means(self.roster, info["agent_returns"])
        super()._update_info_buffer(infos, dones)

    def dump_logs(self) -> None:
        episodes = [info["groups"] for info in self.ep_info_buffer or () if "groups" in info]
        for name in self.learners if episodes else ():
            mean = safe_mean([episode[name] for episode in episodes])
            self.logger.record(f"rollout/return_{name}", mean)
        super().dump_logs()

    def _prepare_to_predict(self) -> None:
        if self._predicted_at != self.num_timesteps:
            # So that a loaded model repeats the evaluation that the saved one had.
            self._predicted_at = self.num_timesteps
            for learner in self._each():
                learner._prepare_to_predict()

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        optimizers = [
            name.replace("policy", f"policy.members.{index}")
            for index, learner in enumerate(self.learners.values())
            for name in learner._get_torch_save_params()[0][1:]
        ]
        return ["policy", *optimizers], []


class _RandomGroup(TeamLearner):
    takes_boxes = True
    _ROUND = 128  # Callbacks and logs act between rounds, even if no group learns.

    def _build(self, policy: TeamPolicy) -> None:
        policy.actor = UniformActor(policy.is_continuous)

    def _make_optimizers(self, policy: TeamPolicy) -> None:
        """It has no weights."""

    def _capacity(self) -> int:
        return 0

    def _prepare_to_predict(self) -> None:
        actor: Any = self.policy.actor
        actor.generator.manual_seed(self.num_timesteps)

    def _record(self, outcome: Outcome) -> None:
        self._n_collected += 1

    def _is_due(self) -> bool:
        is_over = self._n_collected > 0 and self.num_timesteps >= self._total_timesteps
        return self._n_collected >= self._ROUND or is_over

    def _update(self) -> None:
        self._n_collected = 0


def group_means(roster: Roster, values: np.ndarray) -> dict[str, float]:
    return {name: float(np.mean(values[list(rows)])) for name, rows in roster.groups.items()}


def _checked_roster(roster: Roster | None, groups: Mapping[str, Any]) -> Roster:
    if roster is None:
        raise InputError("The env has no `roster` that names its groups. Make it with TeamEnv.")
    for name in groups:
        if name not in roster.groups:
            raise unknown("group", name, roster.groups)
    if missing := [name for name in roster.groups if name not in groups]:
        raise InputError(f"Competition needs a learner for the group {missing[0]!r} in groups=.")
    return roster
