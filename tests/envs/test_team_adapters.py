import pickle
from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest
from rware.warehouse import RewardType

from sb3x import make_vec_env
from sb3x.envs.rware.env import WarehouseEnv
from sb3x.envs.rware.moves import HEADINGS
from sb3x.errors import InputError, Notice
from sb3x.vec.batched import BatchedVecEnv
from tests.vec.test_factory import assert_close

TINY = "rware-tiny-2ag-v2"
# So small that agents queue, collide and deliver by chance.
CROWDED = {"layout": ".x.x\ng..g\nxx..", "n_agents": 5, "request_queue_size": 3, "max_steps": 120}


def make_house(**settings):
    return gym.make(TINY, disable_env_checker=True, **settings).unwrapped


def assert_same_step(ours, theirs, actions):
    observation, _, terminated, truncated, info = ours.step(actions)
    seen, rewards, is_done, *_ = theirs.step(actions)
    np.testing.assert_array_equal(observation["obs"], seen)
    np.testing.assert_array_equal(ours.simulator.houses[0].grid, theirs.grid)
    assert (info["agent_rewards"].tolist(), terminated or truncated) == (rewards, is_done)
    return sum(rewards), is_done


@pytest.mark.parametrize(
    "settings",
    [
        {"reward_type": RewardType.INDIVIDUAL, "max_inactivity_steps": 40},
        {"reward_type": RewardType.TWO_STAGE, "n_agents": 3, "normalised_coordinates": True},
        {"reward_type": RewardType.GLOBAL, "n_agents": 2, "sensor_range": 2},
    ],
)
def test_the_quick_warehouse_gives_rwares_own_transitions(settings):
    theirs = make_house(**CROWDED | settings)
    ours = WarehouseEnv(**theirs.spec.kwargs)
    rng, total, is_done = np.random.default_rng(0), 0, True
    for step in range(500):
        if is_done:
            seed = None if step else 0
            np.testing.assert_array_equal(ours.reset(seed=seed)[0]["obs"], theirs.reset(seed)[0])
        actions = rng.choice(5, theirs.n_agents, p=[0.05, 0.45, 0.15, 0.15, 0.2]).tolist()
        reward, is_done = assert_same_step(ours, theirs, actions)
        total += reward
    assert total > 0


def test_a_ring_of_agents_turns_as_in_rware():
    theirs = make_house(**CROWDED | {"n_agents": 4})
    ours = WarehouseEnv(**theirs.spec.kwargs)
    ours.reset(seed=0), theirs.reset(seed=0)
    ring = [(2, 2), (2, 1), (3, 1), (3, 2)]
    for house in (ours.simulator.houses[0], theirs):
        for agent, cell, direction in zip(house.agents, ring, HEADINGS, strict=True):
            (agent.x, agent.y), agent.dir = cell, direction
        house._recalc_grid()
    assert_same_step(ours, theirs, [1] * 4)
    assert [(agent.x, agent.y) for agent in theirs.agents] == ring[1:] + ring[:1]


def test_a_batch_of_warehouses_equals_team_envs_of_rwares_own():
    with pytest.warns(Notice, match="retired"):
        ours = make_vec_env("rware-tiny-2ag-v1", 3, 0, env_kwargs={"max_steps": 12})
    theirs = make_vec_env(make_house, 3, 0, env_kwargs={"max_steps": 12})
    assert isinstance(ours, BatchedVecEnv)
    assert_close(ours.reset(), theirs.reset())
    for step, actions in enumerate(np.random.default_rng(0).integers(5, size=(30, 3, 2)), 1):
        if step == 7:
            ours = pickle.loads(pickle.dumps(ours))
        outcome = ours.step(actions)
        assert_close(outcome, theirs.step(actions))
        assert outcome[3][0]["TimeLimit.truncated"] == (step % 12 == 0)


@pytest.mark.parametrize(
    ("settings", "n_actions"),
    [({"msg_bits": 2}, 20), ({"observation_type": "image"}, 5), ({"observation_type": 0}, 5)],
)
def test_a_warehouse_takes_its_other_settings(settings, n_actions):
    venv = make_vec_env(TINY, seed=0, env_kwargs=settings)
    venv.reset()
    observations = venv.step(np.full((1, 2), n_actions - 1))[0]
    assert venv.action_space.nvec.tolist() == [n_actions] * 2
    assert observations["obs"].any()


def test_a_reward_type_may_be_a_name():
    venv = make_vec_env(TINY, env_kwargs={"reward_type": "global"})
    assert venv.envs[0].simulator.houses[0].reward_type is RewardType.GLOBAL
    with pytest.raises(InputError, match="Did you mean 'two_stage'"):
        make_vec_env(TINY, env_kwargs={"reward_type": "twostage"})


needs_magent = pytest.mark.skipif(not find_spec("magent2"), reason="it has no wheel for Arm Linux")


@needs_magent
def test_pursuit_is_magents_own_with_the_walls_of_this_episode():
    from magent2.environments import adversarial_pursuit_v4

    settings = {"map_size": 16, "max_cycles": 5, "tag_penalty": -0.5}
    ours = gym.make("MAgent2/adversarial_pursuit-v4", **settings).unwrapped
    theirs = adversarial_pursuit_v4.parallel_env(**settings)
    assert (list(ours.roster.groups), ours.roster.competitive) == (["predator", "prey"], True)
    ours.reset(seed=0), theirs.reset(seed=0)
    ours.action_space.seed(0)
    while theirs.agents:
        actions = ours.action_space.sample()
        observation, _, _, truncated, info = ours.step(actions)
        seen, rewards, *_ = theirs.step(dict(zip(theirs.agents, actions, strict=True)))
        for row, view in zip(observation["obs"], seen.values(), strict=True):
            np.testing.assert_array_equal(row[: view.size], view.ravel())
        np.testing.assert_allclose(info["agent_rewards"], list(rewards.values()))
    assert truncated
    assert observation["alive"].all()
    walls = np.argwhere(observation["state"].reshape(theirs.state_space.shape)[..., 0])
    assert walls.tolist() == sorted(theirs.env._get_walls_info().tolist())


@needs_magent
def test_a_game_terminates_when_a_side_has_died():
    env = gym.make("MAgent2/tiger_deer-v4", map_size=20)
    env.reset(seed=0)
    outcome = None
    while not (outcome and (outcome[2] or outcome[3])):
        outcome = env.step(np.zeros(env.action_space.shape, int))
    assert outcome[2]
    assert not outcome[0]["alive"].any()


@pytest.mark.parametrize(
    ("game", "map_size"), [("battle-v4", 12), ("battlefield-v5", 46), ("combined_arms-v6", 16)]
)
@needs_magent
def test_the_other_games_step(game, map_size):
    env = gym.make(f"MAgent2/{game}", map_size=map_size, minimap_mode=True, extra_features=True)
    env.reset(seed=0)
    assert env.step(np.zeros(env.action_space.shape, int))[0] in env.observation_space


@needs_magent
def test_a_setting_that_a_game_lacks_is_named():
    with pytest.raises(InputError, match="map_sise"):
        gym.make("MAgent2/battle-v4", map_sise=20)
