import gymnasium as gym
import numpy as np
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.algorithms.dispatch import torch_actor_critic_for
from sb3x.algorithms.part_credit import part_rewards
from sb3x.buffers.parts import PartBuffer
from sb3x.buffers.steps import Steps
from sb3x.errors import InputError
from sb3x.fast.numpy import numpy_actor_critic
from sb3x.networks.distributions import owned_log_probs
from tests.toys import QUICK, FlatGates

pytestmark = pytest.mark.slow


class Drowned(gym.Env):
    """The first three parts are paid for following a cue. The last earns a hundred times as much,
    at random, which hides their pay in the sum. A time limit ends each episode."""

    observation_space = spaces.Box(-1, 1, (1,), np.float32)
    action_space = spaces.MultiDiscrete([2, 2, 3, 2])

    def action_masks(self):
        return np.arange(9) != 6

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = self.np_random.choice([-1.0, 1.0])
        return np.float32([self.cue]), {}

    def step(self, action):
        assert action[2] != 2
        parts = np.append(self.pay(action)[:3], self.np_random.choice([-30.0, 30.0]))
        return np.float32([self.cue]), parts.sum(), False, True, {"reward_parts": parts}

    def pay(self, action):
        return 3.0 * np.sign(action - 0.5) * self.cue / 10


class DrownedBox(Drowned):
    action_space = spaces.Box(-1, 1, (4,))

    def pay(self, action):
        return 3.0 * action * self.cue / 10


def accuracy(model):
    masks = (
        {} if isinstance(model.action_space, spaces.Box) else {"action_masks": np.arange(9) != 6}
    )
    for cue in (-1, 1):
        action, _ = model.predict(np.float32([cue]), deterministic=True, **masks)
        yield from (action[:3] > (0.5 if masks else 0.0)) == (cue > 0)


SMALL = {"net_arch": [8]}
IN_TORCH = {"policy_kwargs": SMALL | {"activation_fn": th.nn.ELU}}
EPOCHS = {"batch_size": 128, "n_epochs": 2}


@pytest.mark.parametrize(
    ("algorithm", "env", "options"),
    [
        (sb3x.MaskablePPO, Drowned, EPOCHS),
        (sb3x.PPO, Drowned, EPOCHS | IN_TORCH),
        (sb3x.PPO, DrownedBox, EPOCHS),
        (sb3x.PPO, DrownedBox, EPOCHS | IN_TORCH),
        (sb3x.PPG, Drowned, EPOCHS | {"n_policy_iterations": 15, "n_aux_epochs": 1}),
        (sb3x.RecurrentPPO, Drowned, EPOCHS | {"policy_kwargs": SMALL | {"lstm_hidden_size": 8}}),
        (sb3x.A2C, Drowned, {"n_epochs": 2, "learning_rate": 0.005}),
        (sb3x.PG, Drowned, {"n_epochs": 2}),
    ],
)
def test_each_part_learns_from_its_own_pay_and_the_model_loads(algorithm, env, options, tmp_path):
    settings = {"n_steps": 16, "gamma": 0.5, "learning_rate": 0.02, "policy_kwargs": SMALL}
    venv = sb3x.make_vec_env(env, 8, seed=0)
    model = algorithm("MlpPolicy", venv, seed=0, part_credit=True, **settings | options)
    model.learn(2560).save(tmp_path / "model")
    assert all(accuracy(model))
    loaded = algorithm.load(tmp_path / "model", venv)
    assert all(accuracy(loaded))
    assert loaded.learn(128).part_credit


def test_each_part_gets_the_advantages_of_a_stock_buffer_of_its_own():
    rng, space = np.random.default_rng(0), spaces.Box(0, 1, (1,))
    whole, *stock = (RolloutBuffer(5, space, space, "cpu", 0.8, 0.9, n_envs=2) for _ in range(4))
    parts, blank = PartBuffer(whole, 3), np.zeros((2, 1))
    for _ in range(5):
        rewards, starts = rng.normal(size=(2, 3)), rng.random(2) < 0.3
        values, log_probs = th.randn(2, 2, 3)
        reward, value, log_prob = parts.add(rewards, values, log_probs)
        whole.add(blank, blank, reward, starts, value, log_prob)
        for part, buffer in enumerate(stock):
            buffer.add(blank, blank, rewards[:, part], starts, values[:, part], log_probs[:, part])
    last_values, dones = th.randn(2, 3), np.array([True, False])
    whole.compute_returns_and_advantage(parts.finish(last_values, dones), dones)
    for part, buffer in enumerate(stock):
        buffer.compute_returns_and_advantage(last_values[:, part], dones)
    for name in ("rewards", "values", "log_probs", "advantages", "returns"):
        expected = np.stack([getattr(buffer, name) for buffer in stock], axis=-1)
        np.testing.assert_allclose(getattr(parts, name), expected, atol=1e-5)
    before = parts.advantages
    whole.advantages += 1  # As a callback may.
    np.testing.assert_allclose(parts.advantages, before + 1, atol=1e-5)


def test_what_belongs_to_no_part_goes_to_each():
    model = sb3x.PPO("MlpPolicy", Drowned(), part_credit=True)
    rewards = part_rewards(model, np.float32([10.5]), [{"reward_parts": [1, 2, 3, 4]}])
    assert rewards.tolist() == [[1.5, 2.5, 3.5, 4.5]]


def test_normalisation_scales_the_parts_as_it_does_the_reward():
    venv = VecNormalize(sb3x.make_vec_env(Drowned), clip_reward=4.0, epsilon=0.0)
    model = sb3x.PPO("MlpPolicy", venv, part_credit=True)
    venv.ret_rms.var, venv.old_reward = 4.0, np.float32([10.0])
    rewards = part_rewards(model, np.float32([4.0]), [{"reward_parts": [1, 2, 3, 4]}])
    assert rewards.tolist() == [[0.5, 1.0, 1.5, 2.0]]


def test_a_part_of_one_choice_sees_its_own_options_or_that_it_was_passed_over():
    probs, owners = np.array([[0.1, 0.2, 0.3, 0.4]]).T, np.array([[0, 1, 1, 0], [0, 0, 0, 1]])
    for action, expected in {0: [0.5, 0.6], 2: [0.3, 0.6], 3: [0.5, 0.4]}.items():
        log_probs = owned_log_probs(probs, np.log(probs[action]), np.array([action]), owners)
        assert np.exp(log_probs).ravel() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("policy", "env"),
    [
        ("MlpPolicy", Drowned),
        ("MlpPolicy", DrownedBox),
        ("PerAssetPolicy", "Portfolio-v0"),
        *(("TiltPolicy", f"Portfolio{kind}-v0") for kind in ("", "Discrete", "Continuous")),
    ],
)
def test_numpy_acts_with_the_values_and_log_probabilities_that_torch_trains_on(policy, env):
    venv = sb3x.make_vec_env(env, 3, seed=0)
    policy = sb3x.PPO(policy, venv, part_credit=True, seed=0).policy
    for weights in policy.parameters():
        weights.data += 0.2 * th.randn_like(weights)
    plain = torch_actor_critic_for(policy)
    fast = numpy_actor_critic(plain)
    assert type(fast).__name__.startswith("Numpy")
    fast.begin_rollout()
    obs = venv.reset()
    for _ in range(4):
        obs, masks = th.from_numpy(obs), venv.action_masks()
        actions, values, log_probs = fast.act(obs, masks)
        expected = plain._evaluate(Steps(obs, th.from_numpy(actions), action_masks=masks))
        th.testing.assert_close((values, log_probs), expected[:2], atol=1e-3, rtol=1e-3)
        obs = venv.step(actions.clip(-1, 1) if masks is None else actions)[0]


def test_an_env_or_a_policy_that_cannot_split_is_refused():
    with pytest.raises(InputError, match=r"info\['reward_parts'\].*3 parts. The env gave none"):
        sb3x.PPO("MlpPolicy", FlatGates(), part_credit=True, **QUICK).learn(1)
    with pytest.raises(InputError, match="is one choice"):
        sb3x.A2C("MlpPolicy", "CartPole-v1", part_credit=True)
    with pytest.raises(InputError, match="gives only their sum"):
        sb3x.PPO("MlpPolicy", DrownedBox(), use_sde=True, part_credit=True)
    model = sb3x.PPO("MlpPolicy", Drowned(), **QUICK)
    model.part_credit = True
    with pytest.raises(InputError, match="from the start"):
        model.learn(1)
