import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import sb3x
from sb3x.envs.team.spaces import is_team
from sb3x.errors import InputError

ATTACK = "Football/academy_3_vs_1_with_keeper-v0"
IDLE, SCORE, CONCEDE, FOUL, DRIBBLE = range(5)
DURATION = 3


class Game:
    """Has the old gym API and, like the package, drops the players' axis for a lone player."""

    def __init__(
        self, scenario, representation, number_of_left_players_agent_controls, rewards, stacked
    ):
        self.n = n = number_of_left_players_agent_controls
        self.action_space = spaces.MultiDiscrete([5] * n) if n > 1 else spaces.Discrete(5)
        self.observation_space = spaces.Box(0, 1, (n, 1 + n) if n > 1 else (2,))
        self.has_checkpoints = "checkpoints" in rewards.split(",")
        self.unwrapped, self._config = self, {}
        self.restart(seed=0)

    def restart(self, seed):
        self.ball, self.score, self.steps_left = seed % 1000, [0, 0], DURATION
        self.active = list(range(self.n))

    def observation(self):
        shared = {"score": self.score, "steps_left": self.steps_left}
        return [{**shared, "active": active} for active in self.active]

    def vectors(self):
        return np.column_stack([[self.ball] * self.n, np.eye(self.n)]).squeeze()

    def reset(self):
        self.restart(self._config["game_engine_random_seed"])
        return self.vectors()

    def step(self, actions):
        self.steps_left -= 1
        self.score = [int(SCORE in actions), int(CONCEDE in actions)]
        self.active = [-1 if a == FOUL else p for a, p in zip(actions, self.active, strict=True)]
        goal = self.score[0] - self.score[1]
        rewards = goal + 0.25 * self.has_checkpoints * np.equal(actions, DRIBBLE)
        done = any(self.score) or self.steps_left == 0
        return self.vectors(), rewards.squeeze(), done, {"score_reward": goal}

    def close(self):
        pass


@pytest.fixture(autouse=True)
def _gfootball(monkeypatch):
    sizes = {"academy_3_vs_1_with_keeper": 4, "1_vs_1_easy": 1}

    def config(values):
        size = sizes[values["level"]]
        scenario = SimpleNamespace(controllable_left_players=size, left_team=range(size))
        return SimpleNamespace(ScenarioConfig=lambda: scenario)

    package = SimpleNamespace(
        create_environment=Game,
        config=SimpleNamespace(Config=config),
        scenario_builder=SimpleNamespace(all_scenarios=lambda: list(sizes)),
    )
    monkeypatch.setitem(sys.modules, "gfootball.env", package)


@pytest.mark.parametrize(("env_id", "size"), [(ATTACK, 3), ("Football/1_vs_1_easy-v0", 1)])
def test_the_team_is_all_but_the_keeper_and_at_least_one(env_id, size):
    env = gym.make(env_id)
    assert is_team(env.observation_space)
    assert env.action_space == spaces.MultiDiscrete([5] * size)
    assert env.reset()[0] in env.observation_space
    observation, *_, info = env.step([IDLE] * size)
    assert observation["state"][1:].tolist() == [1] * size
    assert info["agent_rewards"].tolist() == [0] * size


@pytest.mark.parametrize(
    ("plays", "episode_length", "outcome"),
    [
        ([SCORE], None, (3, True, False, True)),
        ([CONCEDE], None, (-3, True, False, False)),
        ([IDLE, IDLE, IDLE], None, (0, False, True, False)),
        ([IDLE, IDLE, SCORE], None, (3, True, False, True)),
        ([IDLE, IDLE], 2, (0, False, True, False)),
    ],
)
def test_how_an_episode_ends(plays, episode_length, outcome):
    env = gym.make(ATTACK, episode_length=episode_length)
    env.reset()
    for play in plays:
        _, reward, terminated, truncated, info = env.step([play, IDLE, IDLE])
    assert (reward, terminated, truncated, info["is_success"]) == outcome


def test_one_players_checkpoint_rewards_the_team():
    env = gym.make(ATTACK, rewards="scoring, checkpoints")
    env.reset()
    assert env.step([IDLE, DRIBBLE, IDLE])[4]["agent_rewards"].tolist() == [0.25] * 3


def test_a_player_who_is_sent_off_is_dead():
    env = gym.make(ATTACK)
    env.reset()
    observation, *_ = env.step([IDLE, FOUL, IDLE])
    assert observation["alive"].tolist() == [1, 0, 1]
    assert not observation["obs"][1].any()
    assert observation["action_mask"].sum(axis=1).tolist() == [5, 1, 5]
    assert env.step([SCORE, CONCEDE, IDLE])[4]["agent_rewards"].tolist() == [3, 0, 3]


def test_each_env_of_a_batch_plays_the_episodes_of_its_own_seed():
    venv = sb3x.make_vec_env(ATTACK, 2, seed=0)
    first = venv.reset()["state"][:, 0]
    second, _, dones, _ = venv.step(np.array([[IDLE] * 3, [SCORE] * 3]))
    lone = gym.make(ATTACK)
    assert first[1] == lone.reset(seed=1)[0]["state"][0] != first[0]
    assert dones.tolist() == [False, True]
    assert second["state"][:, 0].tolist() == [first[0], lone.reset()[0]["state"][0]]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"scenario": None}, "needs a scenario"),
        ({"scenario": "1_vs_1"}, "Did you mean '1_vs_1_easy'"),
        ({"n_agents": 5}, "has 4 to control"),
        ({"rewards": "scoring,checkpoint"}, "Did you mean 'checkpoints'"),
        ({"rewards": "checkpoints"}, "must include 'scoring'"),
    ],
)
def test_a_bad_argument_is_named(kwargs, message):
    with pytest.raises(InputError, match=message):
        gym.make(ATTACK, **kwargs)


def test_a_missing_package_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gfootball.env", None)
    status, _, err = cli("train", "--algo", "ppo", "--env", ATTACK)
    assert (status, "Install Google Research Football" in err) == (2, True)
