"""Google Research Football: a team on the left plays the game's own players."""

from typing import Any

import numpy as np
from gymnasium import spaces

from sb3x.envs.simulators.engines import Engine, EngineTeamEnv
from sb3x.errors import InputError, unknown
from sb3x.extras import install_advice
from sb3x.wrappers.arguments import positive_int, true_or_false

_REWARDS = ("scoring", "checkpoints")
_MAX_SEED = 2_000_000_000  # As in the package's own draw.


class FootballEnv(EngineTeamEnv["Match"]):
    """Each player sees the package's `simple115v2` vector. `is_success` says that the team won.

    Every player gets the sum of the players' rewards, so a goal is worth `n_agents`.

    :param scenario: the name of a module in `gfootball.scenarios`.
    :param n_agents: how many players the team controls. By default all but the keeper.
    :param rewards: `scoring`, or `scoring,checkpoints` to reward nearing the goal as well.
    :param stacked: observe the last four steps.
    :param episode_length: the most steps in an episode, if fewer than the scenario's.
    """

    def __init__(
        self,
        scenario: str | None = None,
        n_agents: int | None = None,
        rewards: str = "scoring",
        stacked: bool = False,
        episode_length: int | None = None,
    ) -> None:
        if scenario is None:
            raise InputError("Football-v0 needs a scenario, such as scenario=academy_corner.")
        settings = {
            "rewards": _checked_rewards(rewards),
            "stacked": true_or_false("stacked", stacked),
        }
        super().__init__(Match(scenario, n_agents, episode_length, **settings), "player")


class Match(Engine):
    def __init__(
        self, scenario: str, n_agents: int | None, episode_length: int | None, **settings: Any
    ) -> None:
        super().__init__(episode_length)
        with install_advice("gfootball", f"Football/{scenario}-v0"):
            from gfootball.env import config, create_environment, scenario_builder

        # On a bad scenario or too many players, the package would end the process.
        if scenario not in (known := scenario_builder.all_scenarios()):
            raise unknown("scenario", scenario, known)
        n_agents = _team_size(n_agents, config.Config({"level": scenario}).ScenarioConfig())
        self._env = create_environment(
            scenario,
            representation="simple115v2",
            number_of_left_players_agent_controls=n_agents,
            **settings,
        )
        space = self._env.action_space
        n_actions = space.nvec[0] if n_agents > 1 else space.n
        self.action_spaces = [spaces.Discrete(n_actions) for _ in range(n_agents)]
        self._look(np.zeros(self._env.observation_space.shape))

    def _restart(self, rng: np.random.Generator) -> None:
        # The package has no seed method. It would draw these from Python's global generator, and
        # count episodes to choose who kicks off.
        seed = int(rng.integers(_MAX_SEED))
        self._env.unwrapped._config.update(
            {
                "game_engine_random_seed": seed,
                "reverse_team_processing": bool(seed % 2),
                "episode_number": int(rng.integers(2)),
            }
        )
        self._look(self._env.reset())

    def _advance(self, actions: np.ndarray) -> tuple[float, bool, bool]:
        obs, rewards, done, info = self._env.step((actions * self.alive).tolist())
        self._look(obs)
        is_timeout = done and self._pitch["steps_left"] <= 0 and not info["score_reward"]
        return np.sum(rewards), done and not is_timeout, is_timeout

    def _look(self, obs: np.ndarray) -> None:
        players = self._env.unwrapped.observation()[: len(self.action_spaces)]
        self._pitch = players[0]
        self.obs = obs.reshape(len(players), -1)
        self.alive = np.array([player["active"] != -1 for player in players])  # Not sent off.

    def state(self) -> np.ndarray:
        # The players see one pitch, and differ only in the one-hot of who they are.
        return self.obs.max(axis=0)

    def last_info(self) -> dict[str, Any]:
        ours, theirs = self._pitch["score"]
        return {"is_success": bool(ours > theirs)}

    def close(self) -> None:
        self._env.close()


def _team_size(n_agents: int | None, scenario: Any) -> int:
    most = scenario.controllable_left_players
    if n_agents is None:
        return max(1, min(most, len(scenario.left_team) - 1))
    if positive_int("n_agents", n_agents) > most:
        raise InputError(f"n_agents is {n_agents}, but this scenario has {most} to control.")
    return n_agents


def _checked_rewards(rewards: str) -> str:
    """The package passes over names that it does not know, even for a space after a comma."""
    names = [name.strip() for name in str(rewards).split(",")]
    for name in names:
        if name not in _REWARDS:
            raise unknown("reward", name, _REWARDS)
    if "scoring" not in names:
        raise InputError(f"rewards must include 'scoring', unlike {rewards!r}.")
    return ",".join(names)
