"""What holds for every team algorithm, with deaths, masks and unequal agents."""

import functools

import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common import env_util, evaluation
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.config.registry import ALGORITHMS
from sb3x.errors import InputError, MaskError, Notice
from sb3x.multiagent.replay import TeamReplayLearner
from tests.team_probes import Skirmish, TwoStepGame

STEPS = 12
CASES = [
    pytest.param(algorithm.load_class(), space is spaces.Box, id=f"{name}-{space.__name__}")
    for name, algorithm in ALGORITHMS.items()
    if algorithm.for_teams
    for space in algorithm.action_spaces
]
each_case = pytest.mark.parametrize(("algorithm", "continuous"), CASES)


def skirmishes(continuous=False, **kwargs):
    return sb3x.make_vec_env(functools.partial(Skirmish, continuous), 2, seed=0, **kwargs)


def collected(algorithm, venv, **settings):
    """A model that has played, and not yet learned."""
    is_replay = issubclass(algorithm, TeamReplayLearner)
    settings |= {"train_freq": STEPS, "batch_size": 8} if is_replay else {"n_steps": STEPS}
    policy_kwargs = {"net_arch": [8], "gru_size": 8, "layer_norm": True}
    model = algorithm("MlpPolicy", venv, seed=0, policy_kwargs=policy_kwargs, **settings)
    return model.learn(1, lambda *_: model.num_timesteps < 2 * STEPS)


def gradients_of_an_update(model):
    model.set_random_seed(1)
    model.train(2) if isinstance(model, TeamReplayLearner) else model.train()
    return th.cat([p.grad.ravel() for p in model.policy.parameters() if p.grad is not None])


@each_case
@pytest.mark.parametrize("recurrent", [False, True], ids=["shared", "recurrent and separate"])
def test_padding_and_dead_agents_change_no_gradient(algorithm, continuous, recurrent):
    settings = {"recurrent": recurrent, "share_parameters": not recurrent}
    clean, dirty = (collected(algorithm, skirmishes(continuous), **settings) for _ in range(2))
    columns = {key: part[: len(dirty._chains)] for key, part in dirty._chains.columns.items()}
    is_dead, is_padding = ~columns["alive"], columns["successor"] < 0
    assert is_dead[~is_padding].any()
    columns["obs"][is_dead] = 99
    columns["actions"][is_dead | is_padding[:, None]] = 1
    columns["rewards"][is_padding] = 99
    if continuous:
        columns["actions"][~columns["action_mask"]] = 0.7
    if not dirty.team_reward:
        columns["rewards"][is_dead] = 99
    expected = gradients_of_an_update(clean)
    assert expected.any()
    th.testing.assert_close(gradients_of_an_update(dirty), expected)


@each_case
def test_an_actor_sees_its_own_observation_alone(algorithm, continuous):
    venv = skirmishes(continuous)
    model = algorithm("MlpPolicy", venv, recurrent=True, seed=0, policy_kwargs={"ortho_gain": 1})
    seen = venv.reset()
    changed = {**seen, "state": seen["state"] + 5, "obs": seen["obs"] + [[0], [5], [5]]}
    (actions, memory), (new_actions, new_memory) = (
        model.predict(observation, deterministic=True) for observation in (seen, changed)
    )
    np.testing.assert_array_equal(new_memory[0][:, 0], memory[0][:, 0])
    assert (new_memory[0][:, 1] != memory[0][:, 1]).any()
    if algorithm is not sb3x.DCG:  # Whose agents choose together.
        np.testing.assert_array_equal(new_actions[:, 0], actions[:, 0])
    assert all(map(venv.action_space.contains, actions))


@pytest.mark.parametrize("algorithm", [sb3x.QMIX, sb3x.MAPPO, sb3x.RandomAgent, sb3x.A2C])
def test_masks_hold_under_sb3s_own_factory_normalisation_and_evaluation(algorithm):
    class Strict(gym.Wrapper):
        def step(self, action):
            mask = self.env.action_masks()
            assert mask[action + np.array([0, 4, 6])].all()
            return super().step(action)

    venv = VecNormalize(env_util.make_vec_env(lambda: Strict(sb3x.TeamEnv(Skirmish())), 2, seed=0))
    own = {"batch_size": 8, "train_freq": 16} if algorithm is sb3x.QMIX else {}
    model = algorithm("MultiInputPolicy", venv, seed=0, **own).learn(200)
    for deterministic in (True, False):
        assert np.isfinite(evaluation.evaluate_policy(model, venv, 10, deterministic)).all()


def test_replay_is_raw_and_is_normalised_when_it_is_drawn():
    plain, scaled = (
        collected(sb3x.VDN, wrap(skirmishes())) for wrap in (lambda v: v, VecNormalize)
    )
    for key in ("obs", "state", "action_mask", "alive", "rewards"):
        np.testing.assert_allclose(
            scaled._chains.columns[key], plain._chains.columns[key], atol=1e-5
        )
    np.random.seed(0)
    raw = plain._sample().frames.state.numpy()
    np.random.seed(0)
    expected = scaled.env._normalize_obs(raw, scaled.env.obs_rms["state"])
    np.testing.assert_allclose(scaled._sample().frames.state, expected, atol=1e-4)


def test_the_replay_buffer_is_saved_and_loaded_as_in_sb3(tmp_path):
    model = collected(sb3x.VDN, skirmishes())
    model.save(tmp_path / "model")
    model.save_replay_buffer(tmp_path / "replay")
    loaded = sb3x.VDN.load(tmp_path / "model", skirmishes(), train_freq=1)
    loaded.load_replay_buffer(tmp_path / "replay")
    loaded.set_logger(model.logger)
    th.testing.assert_close(gradients_of_an_update(loaded), gradients_of_an_update(model))
    loaded.learn(4, reset_num_timesteps=False)
    assert len(loaded.replay_buffer) > len(model.replay_buffer)


def test_a_wrapper_that_changes_the_reward_reaches_every_agent():
    more = functools.partial(gym.wrappers.TransformReward, func=lambda reward: reward + 3)
    with pytest.warns(Notice, match="shifted"):
        wrapped = collected(sb3x.IQL, skirmishes(wrapper_class=more))
    difference = (
        wrapped._chains.columns["rewards"]
        - collected(sb3x.IQL, skirmishes())._chains.columns["rewards"]
    )
    np.testing.assert_allclose(difference[:2], 3, rtol=1e-5)


def test_predict_takes_one_observation_further_masks_and_a_memory():
    env = sb3x.TeamEnv(Skirmish())
    model, (seen, _) = sb3x.MFQ("MlpPolicy", env, recurrent=True, seed=0), env.reset(seed=0)
    actions, memory = model.predict(seen, deterministic=True)
    _, later = model.predict(seen, memory, np.array([False]), deterministic=True)
    _, restarted = model.predict(seen, memory, np.array([True]), deterministic=True)
    assert (later[0] != memory[0]).any()
    np.testing.assert_array_equal(restarted[0], memory[0])

    narrower = seen["action_mask"].copy()
    narrower[np.arange(3), actions] = 0
    assert (model.predict(seen, deterministic=True, action_masks=narrower)[0] != actions).all()
    narrower[0] = 1 - seen["action_mask"][0]
    with pytest.raises(MaskError, match="no action"):
        model.predict(seen, action_masks=narrower)
    with pytest.raises(InputError, match="shape"):
        model.predict({**seen, "obs": seen["obs"][:2]})


def test_it_takes_a_pettingzoo_env_or_an_id_and_refuses_what_it_cannot_train():
    assert sb3x.QMIX("MlpPolicy", TwoStepGame()).learn(4).num_timesteps == 4
    assert sb3x.IQL("MlpPolicy", "MPESpread-v0").action_space.shape == (3,)
    with pytest.raises(InputError, match="only supports teams"):
        sb3x.QMIX("MlpPolicy", "CartPole-v1")
    with pytest.raises(InputError, match="only supports discrete"):
        sb3x.COMA("MlpPolicy", skirmishes(continuous=True))
    with pytest.raises(InputError, match="Did you mean 'state'"):
        sb3x.MAPPO("MlpPolicy", skirmishes(), critic_input="states")


@pytest.mark.parametrize("algorithm", [sb3x.VDN, sb3x.IPPO])
def test_nan_stops_it(algorithm):
    model = collected(algorithm, skirmishes())
    model._chains.columns["rewards"][:] = np.nan
    with pytest.raises(FloatingPointError, match="loss is NaN"):
        gradients_of_an_update(model)
