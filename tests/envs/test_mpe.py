import copy
import pickle
from importlib import import_module

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common import env_util

from sb3x import make_vec_env
from sb3x.errors import InputError
from sb3x.vec.batched import BatchedVecEnv
from tests.vec.test_factory import assert_close, assert_same_steps

pytestmark = pytest.mark.slow

ORIGINALS = {
    "MPESpread-v0": "simple_spread_v4",
    "MPEPush-v0": "simple_push_v3",
    "MPEAdversary-v0": "simple_adversary_v3",
    "MPEReference-v0": "simple_reference_v3",
}
SIGHTS = [
    {"num_agent_neighbors": 1, "num_landmark_neighbors": 4, "radius": 1.0},
    {"num_landmark_neighbors": 1, "radius": 1.2, "knn_mode": "masked"},
]
CASES = [
    *[(env_id, {"continuous_actions": flag}) for env_id in ORIGINALS for flag in (False, True)],
    *[(env_id, sight) for env_id in list(ORIGINALS)[:3] for sight in SIGHTS],
    ("MPESpread-v0", {"N": 6, "local_ratio": 0.2, "max_cycles": 12}),
    ("MPESpread-v0", {"N": 1}),
    ("MPEAdversary-v0", {"N": 4}),
    ("MPEReference-v0", {"local_ratio": 0.9}),
]


def play_both(env_id, kwargs, choose):
    """Holds ours to mpe2 for two episodes. Yields each step's observation and info."""
    ours = gym.make(env_id, **kwargs).unwrapped
    theirs = import_module(f"mpe2.{ORIGINALS[env_id]}").parallel_env(**kwargs)
    names = theirs.possible_agents
    assert list(ours.roster.agents) == names
    ours.action_space.seed(0)

    def compare():
        assert observation in ours.observation_space
        for row, name in zip(observation["obs"], names, strict=True):
            padded = np.pad(seen[name], (0, len(row) - len(seen[name])))
            np.testing.assert_allclose(row, padded, atol=1e-6)
        np.testing.assert_allclose(observation["state"], theirs.state(), atol=1e-6)
        np.testing.assert_array_equal(observation["state"], ours.state())

    for seed in (0, None):
        (observation, _), (seen, _) = ours.reset(seed=seed), theirs.reset(seed=seed)
        compare()
        returns = 0
        while theirs.agents:
            action = choose(ours, observation)
            observation, reward, terminated, truncated, info = ours.step(action)
            seen, paid, ended, cut, _ = theirs.step(dict(zip(names, action, strict=True)))
            compare()
            rewards = np.array([paid[name] for name in names])
            returns += rewards
            np.testing.assert_allclose(info["agent_rewards"], rewards, atol=1e-6)
            assert reward == pytest.approx(rewards.mean(), abs=1e-9)
            assert (terminated, truncated) == (all(ended.values()), all(cut.values()))
            yield observation, info
        np.testing.assert_allclose(info["agent_returns"], returns, atol=1e-5)


def towards(offsets, velocities):
    aim = offsets - 0.4 * velocities
    moves = np.maximum(np.repeat(3 * aim, 2, axis=-1) * [-1, 1, -1, 1], 0)
    return np.pad(moves, ((0, 0), (1, 0))).clip(0, 1).astype(np.float32)


@pytest.mark.parametrize(("env_id", "kwargs"), CASES, ids=str)
def test_it_matches_mpe2_step_for_step(env_id, kwargs):
    steps = list(play_both(env_id, kwargs, lambda env, _: env.action_space.sample()))
    assert len(steps) == 2 * kwargs.get("max_cycles", 25)


@pytest.mark.parametrize("env_id", ["MPESpread-v0", "MPEPush-v0"])
def test_collisions_match_mpe2(env_id):
    overlaps = []

    def ram(env, _):
        world = env.simulator
        overlaps.append(world.distances[world.others].min() < 2 * world.agent_radius)
        return towards(world.offsets[0, :, -1:].view(float), 0)

    list(play_both(env_id, {"continuous_actions": True}, ram))
    assert any(overlaps)


def test_success_ends_an_episode_as_in_mpe2():
    def cover(_, observation):
        return towards(observation["obs"][:, 4:6], observation["obs"][:, :2])

    kwargs = {"N": 1, "continuous_actions": True, "terminate_on_success": True}
    infos = [info for _, info in play_both("MPESpread-v0", kwargs, cover)]
    assert [info["is_success"] for info in infos if "agent_returns" in info] == [True, True]


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [*CASES[:10], ("MPESpread-v0", {"N": 1, "terminate_on_success": True})],
    ids=str,
)
def test_the_batch_equals_separate_envs(env_id, kwargs):
    ours = make_vec_env(env_id, 4, seed=5, env_kwargs=kwargs)
    stock = env_util.make_vec_env(env_id, 4, seed=5, env_kwargs=kwargs)
    assert isinstance(ours, BatchedVecEnv)
    assert_same_steps(ours, stock, lambda env: env.action_space.sample())
    assert_close(ours.env_method("state"), stock.env_method("state"))
    assert_close(ours.render(), stock.render())
    assert len(np.unique(ours.get_images()[0].reshape(-1, 3), axis=0)) > 2


def test_lanes_restart_on_their_own():
    kwargs = {"N": 1, "terminate_on_success": True, "continuous_actions": True}
    ours = make_vec_env("MPESpread-v0", 3, seed=0, env_kwargs=kwargs)
    stock = env_util.make_vec_env("MPESpread-v0", 3, seed=0, env_kwargs=kwargs)

    def cover(env):
        state = env.unwrapped.state()[None]
        return towards(state[:, 4:6], state[:, :2])

    assert_same_steps(ours, stock, cover)
    assert len(set(ours.envs[0].simulator.cycles)) > 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
@pytest.mark.parametrize("env_id", ["MPESpread-v0", "MPEReference-v0"])
def test_a_copy_goes_on_as_the_original_does(env_id, clone):
    venv = make_vec_env(env_id, 2, seed=0, env_kwargs={"max_cycles": 4})
    actions = np.full((2, *venv.action_space.shape), 2)
    venv.reset()
    venv.step(actions)
    twin = clone(venv)
    for _ in range(9):
        assert_close(twin.step(actions)[:3], venv.step(actions)[:3])


def test_the_roster_names_the_sides():
    roster = make_vec_env("MPEAdversary-v0").get_attr("roster", 0)[0]
    assert (roster.groups, roster.competitive) == ({"adversary": (0,), "agent": (1, 2)}, True)
    assert not gym.make("MPESpread-v0").unwrapped.roster.competitive


@pytest.mark.parametrize(
    "kwargs",
    [
        {"N": 0},
        {"max_cycles": 2.5},
        {"local_ratio": 2},
        {"continuous_actions": "no"},
        {"num_agent_neighbors": 0},
        {"radius": -1},
        {"knn_mode": "near"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(kwargs):
    with pytest.raises(InputError, match=next(iter(kwargs))):
        gym.make("MPESpread-v0", **kwargs)


@pytest.mark.parametrize("action", [[0, 5, 0], [-1, 0, 0], [0.5, 0, 0], [0, 0], [np.nan] * 3])
def test_an_action_outside_the_space_is_refused(action):
    venv = make_vec_env("MPESpread-v0")
    venv.reset()
    with pytest.raises(InputError, match="actions"):
        venv.step(np.array([action]))
