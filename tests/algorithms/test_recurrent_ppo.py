import copy
from functools import partial

import numpy as np
import pytest
import sb3_contrib
import torch as th
from gymnasium import spaces
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger

import sb3x
from sb3x.errors import InputError, MaskError
from tests.probes import AsDict, AsPicture, Recall, Rooms
from tests.toys import FlatGates, Gates, InfoGates, violations

pytestmark = pytest.mark.slow

SETTINGS = {"n_steps": 24, "batch_size": 20, "n_epochs": 2, "learning_rate": 3e-3, "seed": 0}
SHORT_PENDULUM = {"env_id": "Pendulum-v1", "env_kwargs": {"max_episode_steps": 7}}
NO_CRITIC_LSTM = {"enable_critic_lstm": False}


class Cooled(RecurrentActorCriticPolicy):
    def _get_action_dist_from_latent(self, latent_pi):
        return super()._get_action_dist_from_latent(latent_pi * 3)


# The env, the policy, its arguments, and the algorithm's.
CASES = {
    "discrete": ({"env_id": "CartPole-v1"}, "MlpLstmPolicy", {}, {"ent_coef": 0.1}),
    "one-hot input": ({"env_id": "FrozenLake-v1"}, "MlpLstmPolicy", {}, {"batch_size": None}),
    "two layers": (
        {"env_id": Gates},
        "MlpLstmPolicy",
        {"n_lstm_layers": 2},
        {"clip_range_vf": 0.1},
    ),
    "binary": ({"env_id": partial(Gates, spaces.MultiBinary(3))}, "MlpLstmPolicy", {}, {}),
    "shared": ({"env_id": Gates}, "MlpLstmPolicy", NO_CRITIC_LSTM | {"shared_lstm": True}, {}),
    "plain critic": (SHORT_PENDULUM, "MlpLstmPolicy", NO_CRITIC_LSTM, {}),
    "continuous": (SHORT_PENDULUM, "MlpLstmPolicy", {"share_features_extractor": False}, {}),
    "sde": (SHORT_PENDULUM, "MlpLstmPolicy", {}, {"use_sde": True, "learning_rate": 1e-4}),
    "dict": ({"env_id": Rooms, "wrapper_class": AsDict}, "MultiInputLstmPolicy", {}, {}),
    "pixels": (
        {"env_id": Rooms, "wrapper_class": AsPicture},
        "CnnLstmPolicy",
        {"features_extractor_kwargs": {"features_dim": 8}},
        {"learning_rate": 1e-4},
    ),
    "own policy": ({"env_id": Gates}, Cooled, {}, {}),
}


def pair(case):
    env, policy, nets, settings = CASES[case]
    settings = SETTINGS | settings | {"policy_kwargs": {"lstm_hidden_size": 8, **nets}}
    for cls in (sb3x.RecurrentPPO, sb3_contrib.RecurrentPPO):
        model = cls(policy, make_vec_env(n_envs=2, **env), **copy.deepcopy(settings))
        model.set_logger(Logger(None, []))
        yield model


def collect(model):
    """The second rollout, which starts from the memory of the first."""
    _, callback = model._setup_learn(1000)
    th.manual_seed(1)
    for _ in range(2):
        model.collect_rollouts(model.env, callback, model.rollout_buffer, model.n_steps)
    return model.rollout_buffer


@pytest.mark.parametrize("case", CASES)
def test_equal_weights_and_rollouts_give_the_stock_losses_and_steps(case):
    ours, stock = pair(case)
    th.testing.assert_close(ours.policy.state_dict(), stock.policy.state_dict(), atol=0, rtol=0)
    vars(stock.rollout_buffer).update(copy.deepcopy(vars(collect(ours))))
    stock.rollout_buffer.actions = np.float32(stock.rollout_buffer.actions)  # It fails on int8.
    for model in (ours, stock):
        np.random.seed(0)
        model.train()
    assert ours.logger.name_to_value == pytest.approx(
        stock.logger.name_to_value, rel=1e-3, abs=1e-5
    )
    th.testing.assert_close(
        ours.policy.state_dict(), stock.policy.state_dict(), atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("case", ["continuous", "plain critic", "sde", "own policy"])
def test_equal_noise_gives_the_stock_rollouts_through_timeouts(case):
    ours, stock = map(collect, pair(case))
    states = ("hidden_states_pi", "cell_states_pi", "hidden_states_vf", "cell_states_vf")
    for name in ("observations", "actions", "rewards", "log_probs", "advantages", *states):
        np.testing.assert_allclose(getattr(ours, name), getattr(stock, name), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("case", ["discrete", "two layers", "continuous", "dict"])
@pytest.mark.parametrize("direction", [1, -1], ids=["to stock", "from stock"])
def test_zips_pass_both_ways_and_predict_keeps_the_same_state(case, direction, tmp_path):
    saver, other = list(pair(case))[::direction]
    saver.learn(48).save(tmp_path / "model")
    observation, outcomes = other.env.reset(), []
    for model in (saver, type(other).load(tmp_path / "model")):
        _, state = model.predict(observation)
        outcomes.append(model.predict(observation, state, np.array([True, False]), True))
    (actions, state), (expected_actions, expected_state) = outcomes
    np.testing.assert_array_equal(actions, expected_actions)
    np.testing.assert_allclose(state, expected_state, atol=1e-6)


@pytest.mark.parametrize("rnn_type", ["lstm", "gru"])
def test_an_update_sees_the_masks_and_the_memory_of_the_rollout(rnn_type):
    nets = {"rnn_type": rnn_type, "lstm_hidden_size": 8, "n_lstm_layers": 2, "ortho_init": False}
    venv = make_vec_env(InfoGates, 3, seed=0)
    model = sb3x.RecurrentPPO("MlpPolicy", venv, policy_kwargs=nets, **SETTINGS)
    for batch in collect(model).sequences(20):
        values, log_prob, _ = model._actor_critic()._evaluate(batch)
        th.testing.assert_close((values[:, 0], log_prob), (batch.old_values, batch.old_log_prob))
    assert violations(venv) == 0


@pytest.mark.parametrize("rnn_type", ["lstm", "gru", None], ids=["lstm", "gru", "feed-forward"])
def test_only_a_memory_solves_a_masked_memory_task(rnn_type):
    venv = sb3x.make_vec_env(Recall, 16, seed=0, env_kwargs={"delay": 2})
    memory = {"rnn_type": rnn_type, "lstm_hidden_size": 16} if rnn_type else {}
    model = (sb3x.RecurrentPPO if rnn_type else sb3x.PPO)(
        "MlpPolicy",
        venv,
        policy_kwargs={"net_arch": [16], **memory},
        **{"n_steps": 14, "batch_size": 112, "n_epochs": 3, "learning_rate": 0.01, "seed": 0},
    )
    mean_return, _ = sb3x.evaluate_policy(model.learn(5000), venv, 160)
    assert mean_return == 1 if rnn_type else mean_return < 0.5
    assert venv.illegal_actions == 0


def test_a_gru_is_saved_and_loaded_as_one(tmp_path):
    nets = {"rnn_type": "gru", "lstm_hidden_size": 8, **NO_CRITIC_LSTM}
    model = sb3x.RecurrentPPO("MlpPolicy", "Pendulum-v1", policy_kwargs=nets, **SETTINGS).learn(24)
    model.save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    expected = model.predict(np.ones(3), deterministic=True)
    loaded = sb3x.RecurrentPPO.load(tmp_path / "model").policy
    for policy in (loaded, type(loaded).load(tmp_path / "policy")):
        assert isinstance(policy.lstm_actor, th.nn.GRU)
        np.testing.assert_equal(policy.predict(np.ones(3), deterministic=True), expected)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="Did you mean 'gru'"):
        sb3x.RecurrentPPO("MlpPolicy", Gates(), policy_kwargs={"rnn_type": "GRU"})
    with pytest.raises(MaskError, match="Cooled"):
        sb3x.RecurrentPPO(Cooled, FlatGates(), **SETTINGS).learn(24)
