"""Any PettingZoo parallel env as a team."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import gymnasium as gym
import numpy as np

from sb3x.envs.team import parallel_api
from sb3x.envs.team.base import BaseTeamEnv, Info
from sb3x.envs.team.members import Member, are_unlike
from sb3x.envs.team.parallel_api import ParallelEnv
from sb3x.envs.team.spaces import Roster, TeamObservation
from sb3x.errors import InputError, MaskError, notify
from sb3x.wrappers.mask_source import MASK_KEY
from sb3x.wrappers.stack import NEXT_MASK_METHOD

ByAgent = Mapping[Any, Any]


class TeamEnv(BaseTeamEnv):
    """All the agents of a PettingZoo parallel env as one gymnasium env. See docs/teams.md.

    :param env: the parallel env, or an rware env.
    :param competitive: whether its groups of agents play against each other. By default that is
        so only for the contests of mpe2 and MAgent2.
    """

    def __init__(self, env: ParallelEnv | gym.Env, competitive: bool | None = None) -> None:
        if isinstance(env, gym.Env) and is_warehouse(env):
            from sb3x.envs.rware.parallel import ParallelWarehouse

            env = ParallelWarehouse(env)
        parallel_api.require_parallel(env)
        self.parallel_env = cast(Any, env)
        self.metadata = {"render_modes": [], **getattr(env, "metadata", {})}
        self._name = parallel_api.name_of(env)
        self._rows = {agent: row for row, agent in enumerate(self.parallel_env.possible_agents)}
        if hasattr(env, NEXT_MASK_METHOD):
            raise MaskError(f"{self._name} has {NEXT_MASK_METHOD}(), which no team can obey.")
        is_unlike = are_unlike([self.parallel_env.action_space(agent) for agent in self._rows])
        self._members = [Member(self.parallel_env, agent, is_unlike) for agent in self._rows]
        structures = tuple(member.structure for member in self._members) if is_unlike else None
        sizes = [member.obs_size for member in self._members]
        self._obs_shape = len(sizes), max(sizes)
        self._unpadded = np.arange(max(sizes)) < np.c_[sizes]
        self._state = parallel_api.state_flattener(env)
        if competitive is None:
            has_sides = len(Roster.of(self._rows).groups) > 1
            competitive = has_sides and parallel_api.is_known_contest(env)
        super().__init__(
            replace(Roster.of(self._rows, competitive), structures=structures),
            max(sizes),
            self._state.size if self._state else sum(sizes),
            [member.action_space for member in self._members],
        )
        self._living: list[Any] = []
        self._departed: set[Any] = set()
        self._gives_masks: dict[Any, bool] = {}
        self._notices: set[str] = set()

    @property
    def render_mode(self) -> str | None:
        return getattr(parallel_api.innermost(self.parallel_env), "render_mode", None)

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        parallel_api.innermost(self.parallel_env).render_mode = mode

    def render(self) -> Any:
        return None if self.render_mode is None else self.parallel_env.render()

    def close(self) -> None:
        if close := getattr(self.parallel_env, "close", None):
            close()

    def _restart(self, seed: int | None, options: Info | None) -> tuple[TeamObservation, Info]:
        outcome = self.parallel_env.reset(seed=seed, options=options)
        if not (isinstance(outcome, tuple) and len(outcome) == 2):
            raise InputError(f"{self._name}.reset() must return (observations, infos).")
        observations, infos = outcome
        self._living, self._departed = list(self.parallel_env.agents), set()
        if not self._living:
            raise InputError(f"{self._name} has no agents after reset().")
        return self._observe(self._living, observations, infos), _team_info(infos)

    def _advance(self, actions: np.ndarray) -> tuple[TeamObservation, np.ndarray, bool, bool, Info]:
        entries = actions.tolist() if self.actions.are_discrete else actions
        rows, members, acting = self._rows, self._members, self._living
        outcome = self.parallel_env.step(
            {agent: members[rows[agent]].own_action(entries[rows[agent]]) for agent in acting}
        )
        if len(outcome) != 5:
            raise InputError(
                f"{self._name}.step() must return (observations, rewards, terminations, "
                "truncations, infos)."
            )
        observations, rewards, terminations, truncations, infos = outcome
        ended = {agent for agent in rows if terminations.get(agent) or truncations.get(agent)}
        # Some envs go on listing the dead, of whom they say nothing more.
        self._departed = ended | self._departed.difference(observations)
        self._living = [agent for agent in self.parallel_env.agents if agent not in self._departed]
        is_over = not self._living
        present, info = self._living, _team_info(infos)
        if is_over:
            present = [a for a in acting if truncations.get(a) and not terminations.get(a)]
            info.update(_success(info.get("agent_infos", {})))
        observation = self._observe(present, observations, infos)
        paid = self._rewards(rewards, {*acting, *self._living})
        return observation, paid, is_over and not present, is_over and bool(present), info

    def _observe(
        self, present: list[Any], observations: ByAgent, infos: ByAgent
    ) -> TeamObservation:
        obs = np.zeros(self._obs_shape, np.float32)
        masks = self.actions.slots.astype(np.int8)
        alive = np.zeros(len(obs), np.int8)
        alive[[self._row(agent) for agent in present]] = 1
        self._write_rows(present, observations, infos, obs, masks)
        if self.actions.are_discrete and len(present) < len(obs):
            masks[alive == 0, 1:] = 0
        state = self._read_state(is_needed=bool(present)) if self._state else obs[self._unpadded]
        return {"obs": obs, "state": state, "action_mask": masks, "alive": alive}

    def _write_rows(
        self, present: list[Any], seen: ByAgent, infos: ByAgent, obs: np.ndarray, masks: np.ndarray
    ) -> None:
        for agent in present:
            row = self._rows[agent]
            if agent in seen:
                mask = self._members[row].observe(seen[agent], infos.get(agent) or {}, obs[row])
                self._apply_mask(agent, mask, masks[row])
            elif self._living:
                raise InputError(f"{self._name} gave no observation for {agent}, who is alive.")
            else:  # It was cut off without a last observation, and the nearest is the one before.
                obs[row] = self._latest_part("obs")[row]

    def _apply_mask(self, agent: Any, mask: Any, row: np.ndarray) -> None:
        is_given = mask is not None
        if self._gives_masks.setdefault(agent, is_given) != is_given and self._living:
            self._notify_once(
                "gives action masks with some observations only. Where one is missing, every "
                "action counts as legal."
            )
        if not is_given:
            return
        try:
            legal = self._members[self._rows[agent]].legal_actions(mask)
        except MaskError:
            if self._living:  # An env owes no valid mask once its episode is over.
                raise
        else:
            row[: len(legal)] = legal

    def _read_state(self, is_needed: bool) -> np.ndarray:
        assert self._state is not None
        state = np.zeros(self._state.size, np.float32)
        try:
            self._state.write(self.parallel_env.state(), state)
        except Exception:
            if is_needed:  # Some envs fail to describe a world in which nobody is left.
                raise
        return state

    def _rewards(self, rewards: ByAgent, playing: set[Any]) -> np.ndarray:
        paid = np.zeros(len(self._rows))
        for agent, reward in rewards.items():
            if agent in playing:
                paid[self._rows[agent]] = reward
            elif reward:
                self._notify_once("rewards agents that are not alive. Those rewards are dropped.")
        return paid

    def _row(self, agent: Any) -> int:
        if agent not in self._rows:
            raise InputError(f"{self._name} has an agent {agent!r} outside its possible_agents.")
        return self._rows[agent]

    def _notify_once(self, message: str) -> None:
        if message not in self._notices:
            self._notices.add(message)
            notify(f"{self._name} {message}")


def _team_info(infos: ByAgent) -> Info:
    own_infos = {
        agent: {key: value for key, value in info.items() if key != MASK_KEY}
        for agent, info in infos.items()
        if isinstance(info, dict) and info and info.keys() != {MASK_KEY}
    }
    return {"agent_infos": own_infos} if own_infos else {}


def _success(own_infos: ByAgent) -> Info:
    verdicts = [info["is_success"] for info in own_infos.values() if "is_success" in info]
    return {"is_success": all(verdicts)} if verdicts else {}


def is_warehouse(env: Any) -> bool:
    classes = type(env.unwrapped).__mro__ if isinstance(env, gym.Env) else ()
    return any(base.__module__ == "rware.warehouse" for base in classes)


def as_team(env: ParallelEnv | gym.Env) -> Any:
    """A team, if the env is one of several agents that `TeamEnv` takes. Else the env itself."""
    return TeamEnv(env) if parallel_api.is_pettingzoo(env) or is_warehouse(env) else env
