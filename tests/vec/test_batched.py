"""A user's simulator runs as one batch wherever that equals running its envs one by one."""

import copy
from functools import partial, wraps

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.envs import BatchedEnv, PortfolioEnv
from sb3x.errors import Notice
from sb3x.run.env_source import EnvSource
from sb3x.vec.batched import BatchedVecEnv
from sb3x.vec.factory import Recipe
from tests.resumes import as_if_killed, assert_same_training, checkpoints, command


class Walk:
    """Step left, stay or step right, for six steps or until 0 or 8. Only evens may stay."""

    def __init__(self, batch_shape, has_masks):
        self.place, self.time = np.zeros(batch_shape, int), np.zeros(batch_shape, int)
        self.has_masks = has_masks

    def reset(self, lane, rng):
        self.place[lane], self.time[lane] = rng.integers(1, 8), 0

    def step(self, actions):
        self.place += actions - 1
        self.time += 1
        return 1.0 * (self.place == 8), self.place % 8 == 0, self.time >= 6

    def observe(self, lane=()):
        return self.place[lane][..., None].astype(np.float32) / 8

    def info(self, lane):
        return {"place": int(self.place[lane])}

    def legal(self):
        return (self.place[..., None] % 2 == 0) | (np.arange(3) != 1)

    def action_masks(self):
        return self.legal() if self.has_masks else None


class Free(BatchedEnv):
    has_masks = False

    def __init__(self):
        super().__init__()
        self.observation_space, self.action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)

    def _make_simulator(self, batch_shape):
        return Walk(batch_shape, self.has_masks)


class Masked(Free):
    has_masks = True


class OwnMasks(Free):
    def action_masks(self):
        return [1, int(self.simulator.place[self.lane] % 2 == 0), 1]


class LaneBlind(Free):
    def action_masks(self):
        return self.simulator.legal()


class LoneOnly(Masked):
    def _make_simulator(self, batch_shape):
        return super()._make_simulator(())


class Assigned(Free):
    def __init__(self):
        super().__init__()
        self.action_masks = self.simulator.legal


class TellingWalk(Walk):
    def info(self, lane):
        return {"action_mask": self.legal()[lane]}


class InfoMasks(Free):
    def _make_simulator(self, batch_shape):
        return TellingWalk(batch_shape, has_masks=False)


class OwnStep(Masked):
    @wraps(BatchedEnv.step)
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 2.0, *rest


class OwnReset(Masked):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"is_mine": True}


class Shifted(Free):
    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(3, start=1)


class MyPortfolio(PortfolioEnv):
    pass


def assert_equals_one_by_one(venv, env, is_masked, **options):
    separate = sb3x.make_vec_env(env, 3, seed=1, vec_env_cls=DummyVecEnv, **options)
    assert venv.has_attr("action_masks") == separate.has_attr("action_masks") == is_masked
    np.testing.assert_equal(venv.reset(), separate.reset())
    rng, timeouts = np.random.default_rng(0), 0
    for _ in range(40):
        masks = separate.action_masks()
        np.testing.assert_equal(venv.action_masks(), masks)
        actions = (rng.random((3, 3)) * (masks if is_masked else 1)).argmax(axis=1)
        ours, theirs = venv.step(actions), separate.step(actions)
        for info in (*ours[3], *theirs[3]):
            info.get("episode", {}).pop("t", None)
            timeouts += info["TimeLimit.truncated"]
        np.testing.assert_equal(ours, theirs)
        np.testing.assert_equal(venv.reset_infos, separate.reset_infos)
    assert timeouts


@pytest.mark.parametrize("env", [Free, Masked, OwnMasks])
@pytest.mark.parametrize("form", ["class", "partial", "file"])
def test_a_users_simulator_runs_batched(env, form):
    if form == "file":
        venv = EnvSource(f"{__file__}:{env.__name__}").make_for_training({}, 3, seed=1)
    else:
        venv = sb3x.make_vec_env(env if form == "class" else partial(env), 3, seed=1)
    assert isinstance(venv, BatchedVecEnv)
    assert_equals_one_by_one(venv, env, is_masked=env is not Free)


@pytest.mark.parametrize("env", [Masked, OwnMasks])
@pytest.mark.parametrize(("registered", "given"), [(None, None), (3, None), (3, 4), (3, -1)])
def test_an_id_runs_batched_within_its_time_limit(monkeypatch, env, registered, given):
    spec = EnvSpec("Walk-v0", env, max_episode_steps=registered)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    options = {"env_kwargs": {"max_episode_steps": given}}
    venv = sb3x.make_vec_env(spec.id, 3, seed=1, **options)
    assert isinstance(venv, BatchedVecEnv)
    assert_equals_one_by_one(venv, spec.id, is_masked=True, **options)


@pytest.mark.parametrize("env", [OwnStep, OwnReset, LaneBlind, LoneOnly, Assigned, InfoMasks])
def test_what_a_batch_would_pass_over_is_heeded(env):
    assert_equals_one_by_one(sb3x.make_vec_env(env, 3, seed=1), env, is_masked=True)


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (OwnStep, "overrides step()"),
        (OwnReset, "overrides reset()"),
        (LaneBlind, "its action_masks() gave an action mask of the wrong shape"),
        (InfoMasks, "masks are in info['action_mask']"),
        (Shifted, "spaces need a wrapper"),
        (MyPortfolio, "no _make_simulator() of its own"),
        (lambda: Free(), "not given as a subclass"),
    ],
)
def test_an_env_that_cannot_run_batched_has_a_reason(env, reason):
    assert reason in Recipe(env, {}).make_batch(2)


@pytest.mark.parametrize("env", [Masked, OwnMasks])
def test_a_batch_counts_illegal_actions(env):
    venv = sb3x.make_vec_env(env, 8, seed=0)
    venv.reset()
    forbidden = np.count_nonzero(~venv.action_masks()[:, 1])
    with pytest.warns(Notice, match="illegal action"):
        venv.step(np.ones(8, int))
    assert venv.illegal_actions == forbidden


def test_each_lane_and_each_copy_gives_its_own_mask():
    lanes = Masked().lanes(2)
    twin = copy.deepcopy(lanes[0])
    lanes[0].simulator.place[:] = 1, 2
    assert [env.action_masks()[1] for env in (*lanes, twin)] == [False, True, True]


@pytest.mark.parametrize("env", ["Masked", "OwnMasks"])
def test_a_batched_run_resumes_exactly(cli, monkeypatch, env):
    monkeypatch.setattr("sb3x.run.train.write_report", lambda *_: None)
    flags = "--env", f"{__file__}:{env}", "--checkpoint-every", 32, "--keep-checkpoints", 9
    assert cli(*command("pg", *flags, run="whole"))[0] == 0
    as_if_killed("whole", "run", after=checkpoints("whole")[1])
    status, _, err = cli("train", "--resume", "run")
    assert (status, "note" in err) == (0, False), err
    assert_same_training("run", "whole")


@pytest.mark.parametrize(("env", "line"), [("Masked", "yes"), ("OwnStep", "no: OwnStep overrides")])
def test_check_says_whether_an_env_runs_batched(cli, env, line):
    status, out, _ = cli("check", f"{__file__}:{env}")
    facts = dict(row.split(maxsplit=1) for row in out.splitlines() if row)
    assert status == 0, out
    assert facts["Batched"].startswith(line)
    assert facts["Masks"] == f"{env}.action_masks()"
