from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3 as sb3
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from mpe2 import simple_spread_v4
from pettingzoo import ParallelEnv
from pettingzoo.test import parallel_api_test
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

from sb3x import make_vec_env
from sb3x.envs.team.env import TeamEnv
from sb3x.envs.team.spaces import Roster, is_team, team_spaces
from sb3x.errors import InputError, MaskError, Notice
from sb3x.run.env_source import EnvSource
from sb3x.user_code import find_callable
from tests.envs.test_mpe import ORIGINALS
from tests.vec.test_factory import assert_close

EXAMPLE = f"{Path(__file__).parents[2]}/envs/foragers.py:Foragers"
Foragers = find_callable(EXAMPLE)
NUMBER = spaces.Box(-9, 9, (1,))


class Script(ParallelEnv):
    """Each line maps the agents in a step to their fate: "" lives, "dead" or "cut".

    An agent sees and is paid the number of the step.
    """

    def __init__(self, *lines, actions=None, seen=None, infos=None):
        self.lines, self.seen, self.infos = lines, seen or {}, infos or {}
        self.possible_agents = list(dict.fromkeys(name for line in lines for name in line))
        self.actions = actions or {}

    def observation_space(self, agent):
        return self.seen[agent][0] if agent in self.seen else NUMBER

    def action_space(self, agent):
        return self.actions.get(agent, spaces.Discrete(2))

    def reset(self, seed=None, options=None):
        self.time = -1
        observations, *_, infos = self.step({})
        return observations, infos

    def step(self, actions):
        self.time, self.got = self.time + 1, actions
        line = self.lines[self.time]
        self.agents = [name for name, fate in line.items() if not fate]
        return (
            {name: self.seen[name][1] if name in self.seen else [self.time] for name in line},
            dict.fromkeys(line, self.time),
            {name: "dead" in fate for name, fate in line.items()},
            {name: "cut" in fate for name, fate in line.items()},
            {name: self.infos.get(name, {}) for name in line},
        )


def pair(**kwargs):
    return TeamEnv(Script(*[{"a": "", "b": ""}] * 2, {"a": "cut", "b": "cut"}, **kwargs))


def test_agents_are_grouped_by_name():
    roster = Roster.of(["red_0", "blue-1", "red_10", "boss", "player2", 7])
    assert roster.groups == {
        "red": (0, 2),
        "blue": (1,),
        "boss": (3,),
        "player": (4,),
        "agent": (5,),
    }


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.booleans())
def test_spaces_are_padded_to_the_widest(counts, is_discrete):
    own = [spaces.Discrete(n) if is_discrete else spaces.Box(2, 2 + n, (n,)) for n in counts]
    observations, actions = team_spaces(3, 4, own)
    assert is_team(observations)
    assert not is_team(spaces.Dict({**observations, "alive": spaces.Box(0, 1, (9,))}))
    assert observations["action_mask"].shape == (len(counts), max(counts))
    if is_discrete:
        assert actions.nvec.tolist() == counts
    else:
        assert actions.high.tolist() == [[2 + n] * n + [1] * (max(counts) - n) for n in counts]


def test_agents_die_and_are_born_and_those_cut_off_stay_alive():
    lines = {"a": "", "b": ""}, {"a": "dead", "b": "", "c": ""}, {"b": "dead cut", "c": "cut"}
    env = TeamEnv(Script(*lines))
    assert env.reset()[0]["alive"].tolist() == [1, 1, 0]

    observation, reward, *flags, info = env.step([1, 1, 1])
    assert env.parallel_env.got == {"a": 1, "b": 1}
    assert observation["obs"].ravel().tolist() == observation["state"].tolist() == [0, 1, 1]
    assert observation["action_mask"].tolist() == [[1, 0], [1, 1], [1, 1]]
    assert env.action_masks().tolist() == [True, False, True, True, True, True]
    assert (reward, flags, list(info)) == (1, [False, False], ["agent_rewards"])

    observation, reward, *flags, info = env.step([1, 0, 1])
    assert env.parallel_env.got == {"b": 0, "c": 1}
    assert observation["alive"].tolist() == [0, 0, 1]
    assert observation["obs"].ravel().tolist() == [0, 0, 2]
    assert (reward, flags) == (4 / 3, [False, True])
    assert info["agent_rewards"].tolist() == [0, 2, 2]
    assert info["agent_returns"].tolist() == [1, 3, 3]
    with pytest.raises(gym.error.ResetNeeded):
        env.step([0, 0, 0])


@pytest.mark.parametrize("last_line", [{"a": "dead"}, {"a": "dead cut"}, {}])
def test_an_episode_with_nobody_cut_off_terminates(last_line):
    env = TeamEnv(Script({"a": ""}, last_line))
    env.reset()
    observation, _, *flags, _ = env.step([0])
    assert (flags, observation["alive"].tolist()) == ([True, False], [0])


def test_an_env_may_go_on_listing_its_dead():
    class Forgetful(Script):
        agents = property(lambda self: self.possible_agents, lambda self, value: None)

    env = TeamEnv(Forgetful({"a": "", "b": ""}, {"a": "dead", "b": ""}, {"b": ""}, {"b": "dead"}))
    env.reset()
    steps = [env.step([0, 0]) for _ in range(3)]
    assert [step[0]["alive"].tolist() for step in steps] == [[0, 1], [0, 1], [0, 0]]
    assert steps[-1][2]


def test_a_reward_for_the_dead_is_dropped_with_a_notice():
    env = TeamEnv(Script({"a": "", "b": ""}, *[{"a": "dead", "b": ""}] * 2))
    env.reset()
    env.step([0, 0])
    with pytest.warns(Notice, match="not alive"):
        assert env.step([0, 0])[4]["agent_rewards"].tolist() == [0, 2]


def test_any_observation_is_flattened_and_padded():
    picture = spaces.Box(0, 255, (2, 1, 3), np.uint8), np.full((2, 1, 3), 51, np.uint8)
    nested = spaces.Dict(choice=spaces.Discrete(3, start=-1), more=spaces.Tuple([NUMBER]))
    env = pair(seen={"a": picture, "b": (nested, {"choice": 1, "more": ([7],)})})
    observation, _ = env.reset()
    assert observation in env.observation_space
    np.testing.assert_allclose(observation["obs"], [[0.2] * 6, [0, 0, 1, 7, 0, 0]])
    assert observation["state"].shape == (10,)


@pytest.mark.parametrize("declares_the_mask", [True, False])
def test_masks_come_from_observations_or_infos(declares_the_mask):
    space = spaces.Dict(observation=NUMBER, action_mask=spaces.MultiBinary(3))
    env = pair(
        actions={"a": spaces.Discrete(3, start=-1)},
        seen={
            "a": (
                space if declares_the_mask else NUMBER,
                {"observation": [5], "action_mask": [1, 0, 1]},
            )
        },
        infos={"b": {"action_mask": [False, True], "note": 1}},
    )
    observation, info = env.reset()
    assert observation["obs"].tolist() == [[5], [0]]
    assert observation["action_mask"].tolist() == [[1, 0, 1], [0, 1, 0]]
    assert env.action_masks().tolist() == [True, False, True, False, True]
    assert info == {"agent_infos": {"b": {"note": 1}}}
    env.step([0, 1])
    assert env.parallel_env.got == {"a": -1, "b": 1}
    assert env.step([0, 1])[0]["action_mask"].tolist() == [[1, 0, 1], [0, 1, 0]]


def test_a_mask_that_comes_and_goes_gets_a_notice():
    env = pair()
    env.reset()
    env.parallel_env.infos["a"] = {"action_mask": [0, 1]}
    with pytest.warns(Notice, match="some observations only"):
        env.step([0, 0])
    env.parallel_env.infos["a"] = {"action_mask": [0, 0]}  # No fault once the episode is over.
    assert env.step([1, 0])[0]["action_mask"].all()


def test_several_choices_become_one():
    mask = {"action_mask": ([0, 1], [1, 0, 1])}
    env = pair(actions={"a": spaces.MultiDiscrete([2, 3], start=[0, 5])}, infos={"a": mask})
    assert env.reset()[0]["action_mask"][0].tolist() == [0, 0, 0, 1, 0, 1]
    env.step([5, 0])
    assert env.parallel_env.got["a"].tolist() == [1, 7]


def test_continuous_actions_keep_their_own_shape_and_bounds():
    env = pair(actions={"a": spaces.Box(0, 5, (1,)), "b": spaces.Box(-2, 2, (2, 1), np.float64)})
    assert env.reset()[0]["action_mask"].tolist() == [[1, 0], [1, 1]]
    env.step(np.array([[4, 1], [-2, 3]], np.float32))
    assert_close(env.parallel_env.got, {"a": np.float32([4]), "b": np.array([[-2.0], [2.0]])})
    assert env.action_masks() is None


def test_a_state_needs_no_declared_space():
    class Stateful(Script):
        def state(self):
            return np.full((2, 2), self.time)

    env = TeamEnv(Stateful({"a": ""}, {"a": "cut"}))
    env.reset()
    assert env.step([0])[0]["state"].tolist() == env.state().tolist() == [1] * 4


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: TeamEnv(simple_spread_v4.env()), InputError, "AEC env"),
        (lambda: TeamEnv(simple_spread_v4.parallel_env), InputError, "Call it"),
        (lambda: TeamEnv(gym.make("CartPole-v1")), InputError, "PettingZoo parallel env"),
        (lambda: TeamEnv(Script()), InputError, "possible_agents"),
        (lambda: pair(actions={"a": spaces.Text(3)}), InputError, "a's action is Text"),
        (lambda: pair(actions={"a": spaces.MultiBinary(20)}), InputError, "combinations"),
        (lambda: pair(seen={"a": (spaces.Sequence(NUMBER), ())}), InputError, "fixed size"),
        (lambda: pair(seen={"b": (NUMBER, [1, 2])}), InputError, "b's observation should be"),
        (lambda: pair(seen={"b": (spaces.Discrete(2), -1)}), InputError, "but is -1"),
        (lambda: pair(infos={"b": {"action_mask": [0, 0]}}), MaskError, "b is alive"),
        (lambda: pair(infos={"b": {"action_mask": [1]}}), MaskError, "wrong shape"),
    ],
)
def test_what_cannot_be_a_team_is_refused(make, error, words):
    with pytest.raises(error, match=words):
        make().reset()


@pytest.mark.parametrize("continuous_actions", [False, True])
@pytest.mark.parametrize(("env_id", "module"), ORIGINALS.items())
def test_mpe2s_env_is_the_same_team_as_ours(env_id, module, continuous_actions):
    kwargs = {"continuous_actions": continuous_actions, "max_cycles": 3}
    ours = make_vec_env(env_id, 2, seed=0, env_kwargs=kwargs)
    theirs = make_vec_env(find_callable(f"mpe2.{module}:parallel_env"), 2, 0, env_kwargs=kwargs)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert ours.get_attr("roster") == theirs.get_attr("roster")
    assert_close(ours.reset(), theirs.reset())
    for _ in range(4):
        actions = np.array([ours.action_space.sample()] * 2)
        assert_close(ours.step(actions), theirs.step(actions))


@pytest.mark.parametrize("module", ["mpe2.simple_spread_v3", "pettingzoo.mpe.simple_spread_v3"])
def test_a_retired_module_gives_its_successor(module):
    with pytest.warns(Notice, match="using mpe2.simple_spread_v4"):
        source = EnvSource(f"{module}:parallel_env")
    assert source.make({"N": 2}, 1, seed=0).reset()["obs"].shape == (1, 2, 12)


def test_the_example_follows_pettingzoos_api_and_can_be_won():
    parallel_api_test(Foragers(), num_cycles=40)
    env = TeamEnv(Foragers())
    observation, info = env.reset(seed=0)
    while "is_success" not in info:
        way = observation["obs"][:, 0]
        lift = 3 if np.count_nonzero(way == 0) > 1 else 0
        observation, *_, info = env.step(np.select([way < 0, way > 0], [1, 2], lift))
    assert info["is_success"] is True
    assert info["agent_returns"].tolist() == [1, 1, 1]


def test_illegal_actions_are_counted():
    venv = make_vec_env(lambda: pair(infos={"b": {"action_mask": [0, 1]}}), 2)
    venv.reset()
    with pytest.warns(Notice, match="illegal action"):
        venv.step(np.array([[0, 0], [0, 1]]))
    assert venv.illegal_actions == 1


@pytest.mark.filterwarnings("ignore:Your observation")
def test_stock_sb3_takes_the_shape():
    check_env(TeamEnv(Foragers()))
    check_env(gym.make("MPEPush-v0").unwrapped)
    forked = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
    venv = VecNormalize(env_util.make_vec_env(lambda: TeamEnv(Foragers()), 2, 0, **forked))
    sb3.PPO("MultiInputPolicy", venv, n_steps=32, n_epochs=1, seed=0).learn(64)
    observations, raw = venv.step(np.zeros((2, 3), int))[0], venv.get_original_obs()
    for key in ("alive", "action_mask"):
        np.testing.assert_array_equal(observations[key] > 0, raw[key])
    venv.close()


@pytest.mark.parametrize(
    ("env", "team"),
    [
        ([EXAMPLE], "forager (3)"),
        (["mpe2.simple_push_v3:parallel_env"], "adversary (1) against agent (1)"),
        (["rware-tiny-2ag-v2", "--env-kwargs", "max_steps=20"], "agent (2)"),
        (["MAgent2/adversarial_pursuit-v4", "--env-kwargs", "map_size=14", "max_cycles=9"], "prey"),
    ],
)
def test_check_passes_a_team(cli, monkeypatch, env, team):
    monkeypatch.setattr("sb3x.check.play._MOST_STEPS", 60)
    status, out, _ = cli("check", *env)
    assert status == 0, out
    assert team in out
    assert "unconventional" not in out


@pytest.mark.parametrize(
    "env",
    [
        ["MPEReference-v0", "--env-kwargs", "max_cycles=3"],
        ["mpe2.simple_spread_v4:parallel_env", "--env-kwargs", "max_cycles=3"],
        ["rware-tiny-2ag-v2", "--env-kwargs", "max_steps=3"],
    ],
)
def test_a_team_can_be_filmed(cli, tmp_path, env):
    assert cli("train", "--algo", "random", "-n", 8, "--run-dir", "run", "--env", *env)[0] == 0
    status, _, err = cli("evaluate", "run", "--episodes", 1, "--video", "team.mp4")
    assert status == 0, err
    assert (tmp_path / "team.mp4").stat().st_size > 1000
