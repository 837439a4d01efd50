import pickle
import sys
from collections import deque
from enum import Enum
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import sb3x
from sb3x.envs.team.spaces import is_team
from sb3x.errors import InputError

SINGLE, MULTI = "Drones/HoverAviary-v0", "Drones/MultiHoverAviary-v0"


class Controller:
    def __init__(self):
        self.reset()

    def reset(self):
        self.error = 0


@pytest.fixture(autouse=True)
def connections(monkeypatch):
    """Stands in for the package. Gives the aviaries that are open."""
    opened = []

    class Aviary:
        """A drone sees its height, its controller's error and its last action."""

        def __init__(self, act, physics, num_drones=1):
            print("A data sheet")
            opened.append(self)
            self.EPISODE_LEN_SEC = 3
            self.action_space = spaces.Box(-1, 1, (num_drones, 1))
            self.observation_space = spaces.Box(-np.inf, np.inf, (num_drones, 3))
            self.action_buffer = deque([np.zeros((num_drones, 1))], maxlen=1)
            self.ctrl = [Controller()]

        def observe(self):
            errors = np.full_like(self.heights, self.ctrl[0].error)
            return np.hstack([self.heights, errors, self.action_buffer[0]])

        def reset(self):
            self.seconds, self.heights = 0, np.zeros(self.action_space.shape)
            return self.observe(), {}

        def step(self, action):
            self.action_buffer.append(action)
            self.ctrl[0].error += 1
            self.seconds += 1
            self.heights += action
            is_late = self.seconds >= self.EPISODE_LEN_SEC
            return self.observe(), self.heights.sum(), self.heights.min() >= 2, is_late, {}

        def close(self):
            opened.remove(self)

    envs = SimpleNamespace(HoverAviary=Aviary, MultiHoverAviary=Aviary)
    enums = SimpleNamespace(
        ActionType=Enum("ActionType", {"RPM": "rpm", "VEL": "vel"}),
        Physics=Enum("Physics", {"PYB": "pyb"}),
    )
    monkeypatch.setitem(sys.modules, "gym_pybullet_drones", SimpleNamespace(envs=envs))
    monkeypatch.setitem(sys.modules, "gym_pybullet_drones.utils.enums", enums)
    return opened


def test_one_drone_has_flat_spaces_and_starts_each_episode_afresh(capsys):
    env = gym.make(SINGLE, act="vel")
    env.reset()
    observation, reward, *_ = env.step(np.array([7], np.float32))
    assert (observation.tolist(), reward) == ([1, 1, 1], 1)
    assert observation in env.observation_space
    assert env.step(np.array([1], np.float32))[2:4] == (True, False)
    assert env.reset()[0].tolist() == [0, 0, 0]
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("episode_length", "steps"), [(None, 3), (2, 2), (5, 5)])
def test_episode_length_replaces_the_packages_limit(episode_length, steps):
    env = gym.make(SINGLE, episode_length=episode_length)
    for _ in range(2):
        env.reset()
        flags = [env.step(np.zeros(1, np.float32))[2:4] for _ in range(steps)]
        assert flags == [(False, False)] * (steps - 1) + [(False, True)]


def test_several_drones_are_a_team_that_shares_the_reward():
    env = gym.make(MULTI, num_drones=3, episode_length=2)
    assert is_team(env.observation_space)
    assert env.unwrapped.roster.groups == {"drone": (0, 1, 2)}
    env.reset()
    actions = np.array([[1], [0.5], [0]], np.float32)
    assert env.step(actions)[4]["agent_rewards"].tolist() == [1.5] * 3
    observation, reward, terminated, truncated, info = env.step(actions)
    assert observation in env.observation_space
    assert (reward, terminated, truncated) == (3, False, True)
    assert observation["state"].tolist() == [2, 2, 1, 1, 2, 0.5, 0, 2, 0]
    assert observation["alive"].all()
    assert info["agent_returns"].tolist() == [4.5] * 3


@pytest.mark.parametrize("env_id", [SINGLE, MULTI])
def test_each_env_has_one_connection_and_ends_it_once(env_id, connections):
    venv = sb3x.make_vec_env(env_id, 3)
    assert len(connections) == 3
    venv.close()
    venv.close()
    assert connections == []


def test_a_checkpoint_cannot_mistake_a_connection_for_the_state():
    with pytest.raises(TypeError, match="its state is in the simulator"):
        pickle.dumps(gym.make(SINGLE).unwrapped)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"act": "rmp"}, "Did you mean 'rpm'"),
        ({"physics": 3}, "Choose from: pyb"),
        ({"num_drones": 0}, "num_drones must be"),
        ({"episode_length": 0.5}, "episode_length must be"),
    ],
)
def test_a_bad_argument_is_named(kwargs, message):
    with pytest.raises(InputError, match=message):
        gym.make(MULTI, **kwargs)


def test_a_missing_package_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "gym_pybullet_drones", None)
    status, _, err = cli("train", "--algo", "ppo", "--env", SINGLE)
    assert (status, "gym-pybullet-drones.git" in err) == (2, True)
    assert cli("train", "--algo", "ppo", "--env", SINGLE, "--dry-run")[0] == 0
