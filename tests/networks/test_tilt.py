import gymnasium as gym
import numpy as np
import pytest
import torch as th
from stable_baselines3.common.vec_env import VecNormalize

import sb3x
from sb3x.errors import InputError
from tests.toys import QUICK, price_table, random_prices

pytestmark = pytest.mark.slow

IDS = [f"Portfolio{kind}-v0" for kind in ("", "Discrete", "Continuous")]
ACTIVE = {"objective": "active_return", "reward_parts": True}


def make(env_id="Portfolio-v0", n_envs=1, **kwargs):
    return sb3x.make_vec_env(env_id, n_envs, 0, env_kwargs={"split": "all", **kwargs})


def play(model, venv, steps):
    """The weights after each step, and then that of cash."""
    obs, weights = venv.reset(), []
    for _ in range(steps):
        action, _ = model.predict(obs, deterministic=True, action_masks=venv.action_masks())
        obs = venv.step(action)[0]
        weights.append(venv.envs[0].weights)
    assert venv.illegal_actions == 0
    return np.array(weights)


def shaken(policy):
    for weights in policy.parameters():
        weights.data += 0.3 * th.randn_like(weights)
    return policy


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize(("assets", "lot_size"), [(2, None), (20, None), (33, None), (5, 0.01)])
def test_it_starts_as_equal_weight_in_the_assets_that_have_a_price(env_id, assets, lot_size):
    prices = price_table(np.ones((120, assets))).assign(late=[np.nan] * 119 + [1])
    venv = make(env_id, prices=prices, lot_size=lot_size, max_weight=1)
    weights = play(sb3x.PPO("TiltPolicy", venv, seed=0), venv, 110)
    lot = venv.envs[0].lot_size
    assert weights[-1, :assets] == pytest.approx(np.full(assets, 1 / assets), abs=lot)
    assert weights[-1, assets] == 0
    assert weights[-1, -1] < 0.11
    assert weights[-1] == pytest.approx(weights[-2], abs=1e-4)


def test_reordering_the_assets_reorders_the_targets_and_one_without_a_price_changes_nothing():
    venv = make(prices=random_prices(assets=3))
    policy = shaken(sb3x.PPO("TiltPolicy", venv, seed=0).policy)
    blocks = th.cat([th.randn(4, 6, 3), th.ones(4, 1, 3), th.rand(4, 1, 3) / 3], dim=1)

    def targets(policy, blocks):
        cash = 1 - blocks[:, -1].sum(dim=1, keepdim=True)
        return policy.mlp_extractor.targets(th.cat([blocks.flatten(1), cash], dim=1))

    expected = targets(policy, blocks)
    assert expected.std() > 0.05
    th.testing.assert_close(targets(policy, blocks[..., [2, 0, 1]]), expected[:, [2, 0, 1]])
    unlisted = th.cat([th.randn(4, 6, 1), th.zeros(4, 2, 1)], dim=1)
    wider = targets(policy.for_observations(8 * 4 + 1, None), th.cat([blocks, unlisted], dim=2))
    th.testing.assert_close(wider, th.cat([expected, th.zeros(4, 1)], dim=1))


def trained(env_id, returns, steps=60_000, **kwargs):
    prices = price_table(np.cumprod(1 + returns, axis=0))
    kwargs = {name: table.set_axis(prices.index) for name, table in kwargs.items()}
    venv = make(env_id, 128, prices=prices, episode_length=64, **ACTIVE, **kwargs)
    settings = {"n_steps": 8, "batch_size": 1024, "n_epochs": 1, "gamma": 0.9, "seed": 0}
    venv = VecNormalize(venv, norm_obs=False)
    model = sb3x.PPO("TiltPolicy", venv, lambda left: 0.08 * left, part_credit=True, **settings)
    return play(model.learn(steps), make(env_id, prices=prices, **kwargs), 300)[30:]


def noise(seed=0):
    return np.random.default_rng(seed).normal(0, 0.01, (2000, 10))


@pytest.mark.parametrize("env_id", IDS)
def test_it_goes_to_cash_when_all_assets_fall(env_id):
    assert trained(env_id, noise() - 0.005)[:, -1].mean() > 0.8


@pytest.mark.parametrize("env_id", IDS)
def test_it_learns_a_rule_that_is_not_linear_in_a_users_feature(env_id):
    """Assets whose feature is far from 0, on either side, rise. The others fall."""
    rng = np.random.default_rng(1)
    feature = rng.permuted(np.tile([-1, -1, 1, 1, *[0] * 6], (40, 1)), axis=1).repeat(50, axis=0)
    features = price_table(feature).add_suffix(":x")
    weights = trained(env_id, noise() + 0.01 * (abs(feature) - 0.3), features=features)[:, :-1]
    by_value = {value: weights[feature[31:301] == value].mean() for value in (-1, 0, 1)}
    assert min(by_value[-1], by_value[1]) > 2 * by_value[0]


def test_it_stays_near_equal_weight_on_noise():
    weights = trained("Portfolio-v0", noise() + 0.001)
    assert np.abs(weights[:, :-1] - 0.1).mean() < 0.03


def test_the_penalty_pulls_input_weights_to_zero_the_harder_the_less_data_there_is():
    def slopes(size=0.3, **kwargs):
        venv = make(prices=random_prices(days=400), **kwargs)
        options = {"optimizer_class": th.optim.SGD}
        policy = sb3x.PPO("TiltPolicy", venv, 0.0, policy_kwargs=options).policy
        weights = policy.mlp_extractor.scores.linear
        weights.data[:3], weights.grad = th.tensor([1e-6, -size, 0.0]), th.zeros(6)
        policy.optimizer.step()
        return weights.grad[:3]

    slope = 0.4 / (400 * 4) ** 0.5
    assert slopes().tolist() == pytest.approx([slope, -slope, 0], rel=1e-4)
    assert slopes(size=0.9).tolist() == pytest.approx([0.15 * slope, -0.15 * slope, 0], rel=1e-4)
    th.testing.assert_close(slopes(rebalance_every=4), 2 * slopes())


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("net_arch", [[], [4, 3], {"pi": [2]}])
def test_any_net_trains_and_is_saved_with_the_envs_lot(env_id, net_arch, tmp_path):
    venv = make(env_id, 2, prices=random_prices(), lot_size=0.02)
    model = sb3x.PPO("TiltPolicy", venv, policy_kwargs={"net_arch": net_arch}, **QUICK).learn(64)
    assert model.policy.mlp_extractor.scores.linear.all()
    shaken(model.policy)
    model.save(tmp_path / "model")
    loaded = sb3x.PPO.load(tmp_path / "model")
    assert loaded.policy.lot_size == 0.02
    np.testing.assert_array_equal(play(model, venv.seed(0) and venv, 9), play(loaded, venv, 9))


def test_it_acts_in_numpy_until_it_has_a_hook():
    model = sb3x.PPO("TiltPolicy", make())
    assert type(model._actor_critic()).__name__ == "NumpyChoiceActorCritic"
    model.policy.mlp_extractor.scores.register_forward_hook(lambda *_: None)
    assert type(model._actor_critic()).__name__ == "ChoiceActorCritic"


def test_observations_that_it_cannot_read_are_refused():
    with pytest.raises(InputError, match="spaces of a portfolio env"):
        sb3x.PPO("TiltPolicy", "CartPole-v1")
    with pytest.raises(InputError, match="no wrapper has changed them"):
        sb3x.PPO("TiltPolicy", gym.wrappers.NormalizeObservation(gym.make("Portfolio-v0")))
    with pytest.raises(InputError, match="norm_obs=False"):
        sb3x.PPO("TiltPolicy", VecNormalize(make()))
