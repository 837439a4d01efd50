"""SMAC needs the game, so these tests play a mock that has its interface and its habits."""

import sys
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import sb3x
from sb3x.envs.starcraft.adapter import StarCraftEnv
from sb3x.envs.team.spaces import is_team
from sb3x.errors import CARELESS_STEPS, InputError, Notice

WAIT, STOP, CHARGE, SHOOT = range(4)


class Duel:
    """Two allies win by hitting an enemy four times. One that charges dies."""

    def __init__(self, episode_limit=5, continuing_episode=False):
        self.episode_limit, self.continuing_episode = episode_limit, continuing_episode

    def get_env_info(self):
        sizes = {"n_agents": 2, "n_actions": 5, "obs_shape": 2, "state_shape": 3}
        return {**sizes, "episode_limit": self.episode_limit}

    def reset(self, seed=None):
        self.given_seed, self.alive, self.hits, self.steps = seed, [True, True], 0, 0

    def get_obs(self):
        return [np.array([1, self.hits])] * 2

    def get_state(self):
        return np.array([*self.alive, self.steps])

    def get_avail_actions(self):
        return [[0, 1, 1, 1, 0] if alive else [1, 0, 0, 0, 0] for alive in self.alive]

    def step(self, actions):
        assert all(type(action) is int for action in actions)
        assert all(mask[a] for mask, a in zip(self.get_avail_actions(), actions, strict=True))
        self.orders = actions
        self.steps += 1
        self.hits += actions.count(SHOOT)
        self.alive = [action in (STOP, SHOOT) for action in actions]
        info = {"battle_won": self.hits >= 4}
        is_decided = info["battle_won"] or not any(self.alive)
        is_late = not is_decided and self.steps == self.episode_limit
        if is_late and self.continuing_episode:
            info["episode_limit"] = True
        return actions.count(SHOOT), is_decided or is_late, info


class LaunchedDuel(Duel):
    """Takes its seed at launch, and launches at each reset until an episode has ended."""

    def __init__(self, map_name="3m", difficulty="7", seed=None, continuing_episode=False):
        super().__init__(continuing_episode=continuing_episode)
        self.map_name, self.difficulty = map_name, difficulty
        self._seed, self._episode_count, self.force_restarts = seed, 0, 0
        self.launches, self.n_running = [], 0

    def reset(self):
        if self._episode_count == 0:
            self.launches.append(self._seed)
            self.n_running += 1
        super().reset()

    def step(self, actions):
        outcome = super().step(actions)
        self._episode_count += outcome[1]
        return outcome

    def close(self):
        self.n_running = max(0, self.n_running - 1)


class GymDuel(gym.Env):
    """SMAClite's habits: gymnasium's step, no time limit, and sizes as attributes."""

    n_agents, n_actions, obs_size, state_size = 2, 5, 2, 3

    def __init__(self):
        self.duel, self.last_actions = Duel(episode_limit=None), np.zeros(2)
        for name in ("get_obs", "get_state", "get_avail_actions"):
            setattr(self, name, getattr(self.duel, name))

    def reset(self, seed=None, options=None):
        return self.duel.reset(seed), {}

    def step(self, actions):
        self.last_actions = np.array(actions)
        reward, is_over, info = self.duel.step(actions)
        return self.get_obs(), reward, is_over, False, info


@pytest.fixture
def mock_smac(monkeypatch):
    registry = SimpleNamespace(get_smac_map_registry=lambda: {"3m": {}, "MMM2": {}})
    for name in ("smac", "smac.env", "smac.env.starcraft2", "smac.env.starcraft2.maps"):
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(StarCraft2Env=LaunchedDuel))
    monkeypatch.setitem(sys.modules, "smac.env.starcraft2.maps.smac_maps", registry)


def play(env, *steps):
    env.reset(seed=0)
    return [env.step(np.array(actions)) for actions in steps][-1]


def test_a_game_becomes_a_team():
    env = StarCraftEnv(Duel())
    observation, reward, *_ = play(env, [CHARGE, SHOOT])
    assert is_team(env.observation_space)
    assert env.action_space == gym.spaces.MultiDiscrete([5, 5])
    assert env.roster.groups == {"ally": (0, 1)}
    assert observation in env.observation_space
    assert {key: part.tolist() for key, part in observation.items()} == {
        "obs": [[0, 0], [1, 1]],
        "state": [0, 1, 1],
        "action_mask": [[1, 0, 0, 0, 0], [0, 1, 1, 1, 0]],
        "alive": [0, 1],
    }
    assert reward == 1


def test_the_dead_share_the_reward_and_their_actions_are_ignored():
    env = StarCraftEnv(Duel())
    _, reward, terminated, _, info = play(env, [CHARGE, SHOOT], *[[SHOOT, SHOOT]] * 3)
    assert env.game.orders == [WAIT, SHOOT]
    assert (reward, terminated, info["is_success"]) == (1, True, True)
    assert info["agent_rewards"].tolist() == [1, 1]
    assert info["agent_returns"].tolist() == [4, 4]


@pytest.mark.parametrize(
    "make",
    [
        lambda: StarCraftEnv(Duel(2)),
        lambda: StarCraftEnv(Duel(2, continuing_episode=True)),
        lambda: StarCraftEnv(Duel(9), episode_limit=2),
        lambda: StarCraftEnv(GymDuel(), episode_limit=2),
        lambda: StarCraftEnv(gym.wrappers.TimeLimit(GymDuel(), 2)),
    ],
)
@pytest.mark.parametrize(
    ("last", "ending"),
    [
        ([SHOOT, SHOOT], (True, False, True)),
        ([CHARGE, CHARGE], (True, False, False)),
        ([CHARGE, STOP], (False, True, False)),
    ],
    ids=["win", "defeat", "timeout"],
)
def test_the_last_step_tells_a_win_a_defeat_and_a_timeout_apart(make, last, ending):
    env = make()
    assert "is_success" not in play(env, [SHOOT, SHOOT])[-1]
    observation, _, terminated, truncated, info = env.step(np.array(last))
    assert (terminated, info["is_success"]) == (ending[0], ending[2])
    assert truncated == ending[1]
    assert observation["alive"].tolist() == [action != CHARGE for action in last]


def test_illegal_actions_stop_the_unit_and_are_noticed():
    env = StarCraftEnv(Duel(episode_limit=99))
    play(env, *[[4, WAIT]] * (CARELESS_STEPS - 1))
    assert env.game.orders == [STOP, STOP]
    with pytest.warns(Notice, match="illegal actions"):
        env.step(np.array([4, STOP]))


def test_a_crash_of_the_game_is_no_defeat():
    game = LaunchedDuel()

    def crash(actions):
        game.force_restarts += 1
        return 0, True, {}

    game.step = crash
    with pytest.warns(Notice, match="restarted"):
        assert play(StarCraftEnv(game), [STOP, STOP])[2:4] == (False, True)


def test_a_seed_fixes_every_later_episode():
    env = StarCraftEnv(Duel())
    seeds = []
    for seed in (0, None, 0, None, 1):
        env.reset(seed=seed)
        seeds.append(env.game.given_seed)
    assert seeds[:2] == seeds[2:4]
    assert len(set(seeds)) == 3


def test_a_seed_relaunches_the_game_and_no_game_is_left_running():
    game = LaunchedDuel()
    env = StarCraftEnv(game)
    env.reset(seed=0)
    env.reset()
    play(env, [CHARGE, CHARGE])
    env.reset()
    assert (len(game.launches), len(set(game.launches)), game.n_running) == (3, 1, 1)
    env.reset(seed=1)
    assert (len(set(game.launches)), game.n_running) == (2, 1)
    env.close()
    assert game.n_running == 0


def test_a_seed_goes_to_a_seed_method_or_is_said_to_be_lost():
    game, seeds = Duel(), []
    game.reset = lambda: Duel.reset(game)
    with pytest.warns(Notice, match="seed does not reach"):
        StarCraftEnv(game).reset(seed=0)
    game.seed = lambda seed: seeds.append(seed)
    StarCraftEnv(game).reset(seed=0)
    assert len(seeds) == 1


def test_an_episode_does_not_start_with_the_actions_of_the_last():
    env = StarCraftEnv(GymDuel())
    play(env, [SHOOT, SHOOT])
    env.reset()
    assert not env.game.last_actions.any()


def test_a_faulty_game_is_named():
    with pytest.raises(InputError, match=r"CartPoleEnv lacks .*get_obs.*get_env_info"):
        StarCraftEnv(gym.make("CartPole-v1"))
    with pytest.raises(InputError, match="Duel stops at 5"):
        StarCraftEnv(Duel(), episode_limit=6)
    game = Duel()
    game.get_state = lambda: np.zeros(4)
    with pytest.raises(InputError, match=r"Duel.get_state\(\) .* shape \(3,\)"):
        StarCraftEnv(game).reset()


@pytest.mark.usefixtures("mock_smac")
def test_a_smac_id_makes_the_game_with_its_options():
    venv = sb3x.make_vec_env("SMAC/MMM2-v0", 2, seed=0, env_kwargs={"difficulty": 3})
    venv.reset()
    games = venv.get_attr("game")
    assert [(game.map_name, game.difficulty) for game in games] == [("MMM2", "3")] * 2
    assert games[0].launches != games[1].launches
    for _ in range(5):
        *_, infos = venv.step(np.full((2, 2), STOP))
    assert [info["TimeLimit.truncated"] for info in infos] == [True, True]
    assert venv.illegal_actions == 0


@pytest.mark.usefixtures("mock_smac")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_name": "mmm2"}, "Did you mean 'MMM2'"),
        ({"dificulty": 1}, "Did you mean 'difficulty'"),
        ({"seed": 1}, "not as an option"),
        ({"episode_limit": 0}, "episode_limit must be"),
    ],
)
def test_bad_smac_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        gym.make("SMAC-v0", **options)
