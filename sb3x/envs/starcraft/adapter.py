"""A team from any object with SMAC's interface."""

import inspect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle

from sb3x.envs.starcraft.rules import Referee
from sb3x.envs.team.base import BaseTeamEnv, Info
from sb3x.envs.team.spaces import Roster, TeamObservation, numbered
from sb3x.errors import InputError, notify
from sb3x.wrappers.arguments import positive_int, refuse_options, set_render_mode

_METHODS = ("reset", "step", "get_obs", "get_state", "get_avail_actions")
# The names in `get_env_info()`, and those of SMAClite's attributes.
_SIZES = {
    "n_agents": "n_agents",
    "n_actions": "n_actions",
    "obs_shape": "obs_size",
    "state_shape": "state_size",
}


class StarCraftEnv(BaseTeamEnv, EzPickle):
    """A battle as a team, with an agent for each allied unit.

    :param game: SMAC's `StarCraft2Env`, a SMAClite env, or anything with their methods.
    :param episode_limit: the steps after which an episode is cut off. The default is the game's.
    :param render_mode: `"rgb_array"` to have `render` give the game's own picture.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self, game: Any, episode_limit: int | None = None, render_mode: str | None = None
    ) -> None:
        set_render_mode(self, render_mode)
        # A checkpoint cannot hold a running game: a pickled SMAClite silently loses its walls.
        EzPickle.__init__(self, game, episode_limit, render_mode)
        self.game: Any = game.unwrapped if isinstance(game, gym.Env) else game
        # SMAC's methods are on the bare env, but any wrappers must see its resets and steps.
        self._wrapped = game
        self._name = type(self.game).__name__
        facts = _facts_of(self.game)
        n_agents, n_actions, obs_size, state_size = (int(np.prod(facts[key])) for key in _SIZES)
        choices = [gym.spaces.Discrete(n_actions)] * n_agents
        super().__init__(Roster.of(numbered("ally", n_agents)), obs_size, state_size, choices)
        self._shapes = {
            "get_obs": (n_agents, obs_size),
            "get_state": (state_size,),
            "get_avail_actions": (n_agents, n_actions),
        }
        self._own_limit = facts.get("episode_limit") or np.inf
        self.episode_limit = (
            self._own_limit
            if episode_limit is None
            else positive_int("episode_limit", episode_limit)
        )
        if self.episode_limit > self._own_limit:
            raise InputError(
                f"episode_limit is {episode_limit}, but {self._name} stops at {self._own_limit}."
            )
        self._referee = Referee()
        self._steps = 0

    def _restart(self, seed: int | None, options: Info | None) -> tuple[TeamObservation, Info]:
        refuse_options(type(self).__name__, options)
        game, game_seed = self.game, int(self.np_random.integers(2**31))
        if isinstance(getattr(game, "last_actions", None), np.ndarray):
            # SMAClite would show the last actions of one episode in the first state of the next.
            game.last_actions = np.zeros_like(game.last_actions)
        if _takes_seed(game.reset):
            self._wrapped.reset(seed=game_seed)
        else:
            self._seed_apart(game_seed, is_asked=seed is not None)
            self._wrapped.reset()
        self._steps = 0
        return self._observe(), {}

    def _seed_apart(self, seed: int, is_asked: bool) -> None:
        game = self.game
        if {"_seed", "_episode_count"} <= getattr(game, "__dict__", {}).keys():
            # StarCraft II takes a seed only at its launch. SMAC launches it at each reset until an
            # episode has ended, and would leave the one before running.
            if is_asked or game._episode_count == 0:
                game.close()
                game._episode_count = 0
            if is_asked:
                game._seed = seed
        elif is_asked and _takes_seed(getattr(game, "seed", None)):
            game.seed(seed)
        elif is_asked:
            notify(f"{self._name} has no reset(seed) or seed(seed), so the seed does not reach it.")

    def _advance(self, actions: np.ndarray) -> tuple[TeamObservation, np.ndarray, bool, bool, Info]:
        masks, alive = self._latest_part("action_mask"), self._latest_part("alive")
        restarts = getattr(self.game, "force_restarts", 0)
        outcome = self._wrapped.step(self._referee.legal(actions, masks, alive).tolist())
        if len(outcome) == 3:
            (reward, is_over, info), is_cut = outcome, False
        elif len(outcome) == 5:
            _, reward, is_over, is_cut, info = outcome
        else:
            raise InputError(
                f"{self._name}.step must return (reward, terminated, info) or gymnasium's five "
                f"values, not {len(outcome)}."
            )
        self._steps += 1
        observation, info = self._observe(), dict(info)
        has_crashed = getattr(self.game, "force_restarts", 0) > restarts
        if has_crashed:
            notify("StarCraft II failed and was restarted. That episode counts as cut off.")
        is_undecided = has_crashed or self._is_timeout(info, observation)
        terminated = bool(is_over) and not is_undecided
        truncated = not terminated and bool(is_over or is_cut or self._steps >= self.episode_limit)
        if terminated or truncated:
            info["is_success"] = bool(info.get("battle_won", False))
        return observation, np.full(len(actions), float(reward)), terminated, truncated, info

    def _is_timeout(self, info: Info, observation: TeamObservation) -> bool:
        """SMAC calls a timeout terminated, and marks it only under `continuing_episode`."""
        if info.get("battle_won"):
            return False
        if "episode_limit" in info or getattr(self.game, "continuing_episode", False):
            return bool(info.get("episode_limit"))
        return self._steps >= self._own_limit and bool(observation["alive"].any())

    def _observe(self) -> TeamObservation:
        is_legal = self._read("get_avail_actions") > 0
        # As in SMAC, an agent that can do nothing but wait is dead.
        alive = np.asarray(is_legal[:, 1:].any(axis=1))
        is_legal[~alive, 0] = True
        return {
            "obs": np.where(alive[:, None], self._read("get_obs"), np.float32(0)),
            "state": self._read("get_state"),
            "action_mask": is_legal.astype(np.int8),
            "alive": alive.astype(np.int8),
        }

    def _read(self, method: str) -> np.ndarray:
        values, shape = getattr(self.game, method)(), self._shapes[method]
        try:
            return np.array(values, np.float32).reshape(shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self._name}.{method}() must give numbers of shape {shape}: {error}"
            ) from None

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if isinstance(self.game, gym.Env):
            self.game.render_mode = self.render_mode
            return np.array(self.game.render())
        return self.game.render(self.render_mode)

    def close(self) -> None:
        if hasattr(self._wrapped, "close"):
            self._wrapped.close()


def _facts_of(game: Any) -> dict[str, Any]:
    missing = [name for name in _METHODS if not hasattr(game, name)]
    if hasattr(game, "get_env_info"):
        facts = game.get_env_info()
        missing += [f"{key} in get_env_info()" for key in _SIZES if key not in facts]
    else:
        facts = {key: getattr(game, name, None) for key, name in _SIZES.items()}
        missing += ["get_env_info"] if None in facts.values() else []
    if missing:
        raise InputError(
            f"{type(game).__name__} lacks part of SMAC's interface: {', '.join(missing)}."
        )
    return {"episode_limit": getattr(game, "episode_limit", None), **facts}


def _takes_seed(method: Any) -> bool:
    return callable(method) and "seed" in inspect.signature(method).parameters
