"""The real SMAX. Every test that steps uses 3m with eight envs, so that JAX compiles once."""

import pickle
import sys
from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest

import sb3x
from sb3x.envs.starcraft.maps import MAPS, lacking
from sb3x.errors import InputError
from sb3x.vec.batched import BatchedVecEnv

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("jaxmarl"), reason="needs the smax extra"),
]

N_ENVS = 8
STOP, NORTH, SOUTH, EAST, WEST, FIRST_ATTACK = range(1, 7)


def battles(seed=0, **options):
    return sb3x.make_vec_env("SMAX/3m-v0", N_ENVS, seed=seed, env_kwargs=options)


def units(observation):
    """Health, x and y, for three allies and then three enemies."""
    return observation["state"].reshape(-1, 6, 10)[..., :3]


def fire_at_will(observation):
    targets = observation["action_mask"][..., FIRST_ATTACK:]
    attacks = FIRST_ATTACK + targets.argmax(axis=-1)
    return np.where(targets.any(axis=-1), attacks, STOP * observation["alive"])


def fight(venv, n_steps):
    """Each step's observation, actions, next observation, rewards and infos."""
    observation = venv.reset()
    for _ in range(n_steps):
        actions = fire_at_will(observation)
        following, rewards, _, infos = venv.step(actions)
        yield observation, actions, following, rewards, infos
        observation = following


def test_loading_it_prints_nothing_and_leaves_the_streams_alone(capfd):
    streams = sys.stdout, sys.stderr, sys.__stdout__
    gym.make("SMAX/3m-v0")
    assert (sys.stdout, sys.stderr, sys.__stdout__) == streams
    assert capfd.readouterr().out == ""


def test_a_seed_fixes_the_battles_of_each_env():
    venv = battles()
    assert isinstance(venv, BatchedVecEnv)
    first, again, shifted = (
        np.array([step[2]["state"] for step in fight(envs, 40)])
        for envs in (venv, battles(), battles(seed=1))
    )
    assert np.array_equal(first, again)
    assert np.array_equal(first[:, 1:], shifted[:, :-1])
    assert not np.array_equal(first[:, 0], first[:, 1])


def test_a_lone_env_starts_as_its_lane_does():
    env = gym.make("SMAX-v0", map_name="3m", render_mode="rgb_array")
    observation, _ = env.reset(seed=3)
    assert observation in env.observation_space
    assert np.array_equal(observation["obs"], battles().reset()["obs"][3])
    left, right = np.split(env.render(), 2, axis=1)
    assert (left == (0, 0, 255)).all(axis=-1).any()
    assert (right == (255, 0, 0)).all(axis=-1).any()


@pytest.mark.parametrize(
    ("action", "way"),
    [(STOP, (0, 0)), (NORTH, (0, 1)), (SOUTH, (0, -1)), (EAST, (1, 0)), (WEST, (-1, 0))],
)
def test_moves_are_numbered_as_in_smac(action, way):
    venv = battles()
    before = units(venv.reset())
    after = units(venv.step(np.full((N_ENVS, 3), action))[0])
    stride = 3.15 * 0.5 / 32  # A marine's speed, a step's seconds and the field's side.
    moves = (after - before)[:, :3, 1:].mean(axis=1)
    np.testing.assert_allclose(moves / stride, [way] * N_ENVS, atol=0.01)


def test_attacks_hit_their_targets_and_earn_the_damage():
    n_hits = 0
    for before, actions, after, rewards, infos in fight(battles(), 30):
        for lane, info in enumerate(infos):
            last = (
                units(info["terminal_observation"])[0] if "episode" in info else units(after)[lane]
            )
            damage = (units(before)[lane] - last)[3:, 0]
            assert set(FIRST_ATTACK + damage.nonzero()[0]) <= set(actions[lane])
            earned = damage.mean() + info.get("is_success", False)
            assert [rewards[lane], *info["agent_rewards"]] == pytest.approx([earned] * 4, abs=1e-5)
            n_hits += damage.any()
    assert n_hits > 20


def test_battles_are_won_and_lost_and_the_dead_can_only_wait():
    venv, outcomes, n_dead = battles(), set(), 0
    for _, _, observation, _, infos in fight(venv, 150):
        is_dead = observation["alive"] == 0
        n_dead += is_dead.sum()
        assert not observation["obs"][is_dead].any()
        assert not observation["action_mask"][is_dead][:, 1:].any()
        assert np.array_equal(observation["action_mask"][..., 0], is_dead)
        for info in (info for info in infos if "episode" in info):
            health = units(info["terminal_observation"])[0, :, 0]
            assert not info["TimeLimit.truncated"]
            assert info["is_success"] == health[:3].any()
            assert not (health[:3].any() and health[3:].any())
            outcomes.add(info["is_success"])
    assert outcomes == {True, False}
    assert n_dead > 0
    assert venv.illegal_actions == 0


def test_a_timeout_is_no_defeat():
    *_, (*_, infos) = fight(battles(episode_limit=2), 2)
    for info in infos:
        assert (info["TimeLimit.truncated"], info["is_success"]) == (True, False)
        assert info["terminal_observation"]["alive"].all()
        assert info["terminal_observation"]["action_mask"][:, STOP].all()


def test_a_pickled_batch_goes_on_as_the_original_does():
    venv = battles()
    *_, (_, _, observation, _, _) = fight(venv, 10)
    copy = pickle.loads(pickle.dumps(venv.envs[0].simulator))
    for simulator in (copy, venv.envs[0].simulator):
        simulator.step(fire_at_will(observation))
    assert np.array_equal(copy.observe()["obs"], venv.envs[0].simulator.observe()["obs"])


@pytest.mark.parametrize("name", [name for name in MAPS if not lacking("SMAX", name)])
def test_a_scenario_has_the_units_of_smacs_map(name):
    from sb3x.envs.starcraft.smax_engine import scenario_of

    numbers = {"marine": 0, "stalker": 2, "zealot": 3, "hydralisk": 5}
    scenario, battle = scenario_of(name), MAPS[name]
    armies = [*battle.allies.items(), *battle.enemies.items()]
    assert scenario.unit_types.tolist() == [numbers[unit] for unit, n in armies for _ in range(n)]
    assert scenario.num_allies == sum(battle.allies.values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"map_name": "2m_v_1z"}, "Did you mean '2m_vs_1z'"),
        ({"map_name": 3}, "Unknown SMAX map 3"),
        ({"episode_limit": 1.5}, "episode_limit must be"),
        ({"attack_mode": "nearest"}, "attack_mode"),
        ({"walls_cause_death": "no"}, "must be true or false"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        gym.make("SMAX-v0", **options)
