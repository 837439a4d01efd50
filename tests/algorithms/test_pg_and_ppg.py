import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import ActorCriticPolicy

import sb3x
from sb3x.algorithms.dispatch import torch_actor_critic_for
from sb3x.buffers.returns import ReturnBacklog
from sb3x.errors import InputError, Notice
from sb3x.losses.policy_gradient import ReinforceObjective
from tests.toys import DictGates, FlatGates, Gates, PixelGates, violations

PHASES = {"n_steps": 32, "n_policy_iterations": 2, "learning_rate": 3e-3, "seed": 0}


class LateReward(gym.Env):
    """A first action of 1 pays 1 at the twelfth step, and one of 0 pays 0.2 at once."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return 1, {}

    def step(self, action):
        self.actions.append(action)
        reward = {(1, 0): 0.2, (12, 1): 1.0}.get((len(self.actions), self.actions[0]), 0.0)
        return 0, reward, len(self.actions) == 12, False, {}


def test_pg_credits_a_reward_that_comes_rollouts_later():
    venv = sb3x.make_vec_env(LateReward, 8)
    model = sb3x.PG("MlpPolicy", venv, n_steps=5, learning_rate=0.01, seed=0).learn(2000)
    assert model.predict(1, deterministic=True)[0] == 1


@pytest.mark.parametrize(
    ("policy", "env"),
    [("MlpPolicy", Gates), ("CnnPolicy", PixelGates), ("MultiInputPolicy", DictGates)],
)
def test_pg_has_no_critic(policy, env, tmp_path):
    model = sb3x.PG(policy, env(), policy_kwargs={"net_arch": [8]})
    assert not [name for name in model.policy.state_dict() if "value" in name]
    model.policy.save(tmp_path / "policy")
    loaded = type(model.policy).load(tmp_path / "policy")
    np.testing.assert_equal(loaded.parameters_to_vector(), model.policy.parameters_to_vector())


def test_pg_does_not_silently_ignore_a_critic():
    with pytest.raises(InputError, match="no critic"):
        sb3x.PG(ActorCriticPolicy, Gates())
    with pytest.raises(InputError, match="without a critic"):
        sb3x.PG("MlpPolicy", Gates(), policy_kwargs={"share_features_extractor": False})
    with pytest.warns(Notice, match="no critic"):
        sb3x.PG("MlpPolicy", Gates(), policy_kwargs={"net_arch": {"pi": [8], "vf": [16]}})


def test_pg_says_when_no_episode_ended():
    with pytest.warns(Notice, match="learned nothing"):
        sb3x.PG("MlpPolicy", Gates(length=1000), n_steps=8).learn(32)


@pytest.mark.parametrize("interruption", ["none", "stop", "reset", "new env"])
def test_pg_joins_no_return_across_a_gap(interruption):
    model = sb3x.PG("MlpPolicy", Gates(length=12), n_steps=8, seed=0)
    model.set_logger(Logger(None, []))
    model.learn(16)  # Four steps of the second episode are waiting.
    if interruption == "stop":
        model.learn(8, lambda *_: False, reset_num_timesteps=False)
    elif interruption == "new env":
        model.set_env(Gates(length=12))
    n_steps, expected = {"none": (8, 12), "stop": (8, 7)}.get(interruption, (16, 12))
    model.learn(n_steps, reset_num_timesteps=interruption == "reset")
    assert (model._n_updates, model.logger.name_to_value["train/batch_size"]) == (2, expected)


@pytest.mark.parametrize("env", [FlatGates, "Pendulum-v1"])
def test_pgs_numpy_gradients_are_autograds(env):
    model = sb3x.PG("MlpPolicy", env if isinstance(env, str) else env(), n_steps=200).learn(200)
    backlog = ReturnBacklog(0.9)
    backlog.add(model.rollout_buffer, model._last_episode_starts)
    batch, gradients = backlog.take(1), {}
    for runner in (model._actor_critic(), torch_actor_critic_for(model.policy)):
        runner.backpropagate(ReinforceObjective(0.1, True), batch, 0.5)
        gradients["Numpy" in type(runner).__name__] = [p.grad for p in model.policy.parameters()]
    th.testing.assert_close(gradients[True], gradients[False], atol=1e-5, rtol=1e-3)


def auxiliary_phase(env, policy="MlpPolicy", **settings):
    """The model after a first auxiliary phase, and what that logged."""
    model = sb3x.PPG(policy, sb3x.make_vec_env(env, 2, seed=0), **PHASES | settings)
    model.set_logger(Logger(None, []))
    model.learn(64)
    assert "train/aux_kl" not in model.logger.name_to_value
    return model.learn(64, reset_num_timesteps=False), model.logger.name_to_value


@pytest.mark.parametrize(
    ("env", "settings"), [(FlatGates, {}), ("Pendulum-v1", {}), ("Pendulum-v1", {"use_sde": True})]
)
def test_ppgs_auxiliary_phase_fits_the_returns_and_holds_the_policy(env, settings):
    settings = settings | {"learning_rate": 3e-4, "policy_kwargs": {"ortho_init": False}}
    _, brief = auxiliary_phase(env, n_aux_epochs=1, **settings)
    _, held = auxiliary_phase(env, n_aux_epochs=30, beta_clone=1000.0, **settings)
    _, free = auxiliary_phase(env, n_aux_epochs=30, beta_clone=0.0, **settings)
    for name in ("train/aux_actor_value_loss", "train/aux_value_loss"):
        assert held[name] < brief[name]
    assert 0 < held["train/aux_kl"] < free["train/aux_kl"] / 5


def test_ppgs_kl_ignores_illegal_actions():
    class OneWay(FlatGates):
        def action_masks(self):
            return np.array([1, 0, 0, 0, 1, 0, 0, 1, 0], bool)

    assert auxiliary_phase(OneWay, beta_clone=0.0)[1]["train/aux_kl"] == 0


def test_ppgs_actor_and_critic_share_no_weights():
    policy = sb3x.PPG("CnnPolicy", PixelGates()).policy
    actor, critic = policy.pi_features_extractor, policy.vf_features_extractor
    assert set(actor.parameters()).isdisjoint(critic.parameters())


def test_ppg_trains_a_per_asset_policy_and_saves_its_auxiliary_head(tmp_path):
    model, logged = auxiliary_phase("Portfolio-v0", "PerAssetPolicy", n_aux_epochs=1)
    assert np.isfinite(logged["train/aux_loss"])
    model.save(tmp_path / "model")
    loaded = sb3x.PPG.load(tmp_path / "model")
    assert th.equal(loaded.aux_value_net.weight, model.aux_value_net.weight)
    assert len(loaded.aux_optimizer.state) == len(model.aux_optimizer.state) > 0


def test_ppg_goes_on_in_an_env_that_has_masks_where_the_first_had_none():
    model = sb3x.PPG("MlpPolicy", Gates(), batch_size=32, **PHASES).learn(32)
    model.set_env(FlatGates())
    assert violations(model.learn(64, reset_num_timesteps=False).env) == 0
    assert model.aux_optimizer.state


def test_ppg_refuses_what_it_cannot_train():
    class OwnPolicy(ActorCriticPolicy):
        def _get_action_dist_from_latent(self, latent_pi):
            return super()._get_action_dist_from_latent(latent_pi * 2)

    with pytest.raises(InputError, match="OwnPolicy"):
        sb3x.PPG(OwnPolicy, Gates())
    with pytest.raises(InputError, match="n_aux_epochs"):
        sb3x.PPG("MlpPolicy", Gates(), n_aux_epochs=0)
