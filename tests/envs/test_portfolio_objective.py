from math import log

import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.envs import PortfolioEnv
from sb3x.errors import InputError
from tests.toys import legal_action, price_table, random_prices

IDS = [f"Portfolio{kind}-v0" for kind in ("", "Discrete", "Continuous")]
ACTIVE = {"objective": "active_return", "reward_parts": True}
# S0 rises by 10% on the second step, and S1 falls by 4%.
PRICES = price_table([[100, 100], [100, 100], [110, 96], [110, 96]])


def second_step(**kwargs):
    """With a quarter of wealth in S0, and no fee."""
    env = PortfolioEnv(PRICES, "all", cost_bps=0, lot_size=0.25, **kwargs)
    env.reset(seed=0)
    env.step([2, 1])
    _, reward, _, _, info = env.step([1, 1])
    return reward, info


@pytest.mark.parametrize(
    ("benchmark", "active_return"),
    [(None, 0.025 - 0.03), ("cash", 0.025), ({"S1": 0.5}, 0.025 + 0.02)],
)
def test_the_reward_is_the_return_over_the_benchmark_less_its_risk(benchmark, active_return):
    reward, _ = second_step(objective="active_return", benchmark=benchmark, risk_aversion=4)
    assert reward == pytest.approx(active_return - 2 * active_return**2)


def test_an_assets_part_is_its_active_weight_times_its_return_less_the_portfolios_lead():
    _, info = second_step(**ACTIVE, risk_aversion=0)
    lead = 0.25 * (0.10 - 0.03)
    assert info["reward_parts"] == pytest.approx([-0.25 * (0.10 - lead), -0.5 * (-0.04 - lead)])


@pytest.mark.parametrize(
    ("objective", "fees"), [("log_wealth", log(1 - 0.25 * 0.001)), ("active_return", -0.25 * 0.001)]
)
def test_a_trade_costs_its_own_asset_the_fee_and_the_penalty_but_wealth_the_fee(objective, fees):
    options = {"objective": objective, "turnover_penalty": 0.02, "reward_parts": True}
    env = PortfolioEnv(PRICES, "all", lot_size=0.25, **options)
    env.reset(seed=0)
    _, reward, _, _, info = env.step([2, 1])
    assert reward == pytest.approx(fees - 0.25 * 0.02)
    assert info["reward_parts"] == pytest.approx([-0.25 * 0.021, 0])
    assert info["wealth"] == pytest.approx(1 - 0.25 * 0.001)


def test_equal_weight_leaves_out_an_asset_without_a_price():
    prices = PRICES.assign(S2=[np.nan, np.nan, 1, 2])
    env = PortfolioEnv(prices, "all", objective="active_return", risk_aversion=0)
    env.reset(seed=0)
    assert [env.step([1, 1, 1])[1] for _ in range(3)] == pytest.approx([0, -0.03, -1 / 3])


def test_a_step_of_several_rows_sums_them_and_cash_earns_its_rate():
    prices = random_prices(days=8, assets=2)
    options = {"objective": "active_return", "risk_aversion": 0, "cash_rate": 0.5}
    env = PortfolioEnv(prices, "all", rebalance_every=5, **options)
    env.reset(seed=0)
    interest = 1.5 ** (prices.index.to_series().diff().dt.days / 365) - 1
    by_row = (interest - prices.pct_change().mean(axis=1)).to_numpy()
    rewards = [env.step([1, 1])[1] for _ in range(2)]
    assert rewards == pytest.approx([by_row[1:6].sum(), by_row[6:].sum()])


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("more", [{}, {"rebalance_every": 3, "cash_rate": 0.05}])
def test_an_objective_changes_the_reward_alone_in_a_batch_as_in_single_envs(env_id, more):
    kwargs = {"prices": random_prices(gaps=0.1), "episode_length": 5, **more}
    plain = sb3x.make_vec_env(env_id, 3, 0, env_kwargs=kwargs, vec_env_cls=DummyVecEnv)
    single = sb3x.make_vec_env(env_id, 3, 0, env_kwargs=kwargs | ACTIVE, vec_env_cls=DummyVecEnv)
    batch = sb3x.make_vec_env(env_id, 3, 0, env_kwargs=kwargs | ACTIVE)
    rng = np.random.default_rng(0)
    for venv in (plain, single, batch):
        venv.reset()
    for _ in range(10):
        actions = np.array([legal_action(env, rng) for env in plain.envs])
        expected, *results = (venv.step(actions) for venv in (plain, single, batch))
        np.testing.assert_allclose(results[0][1], results[1][1], atol=1e-8)
        parts = [[info["reward_parts"] for info in result[3]] for result in results]
        np.testing.assert_allclose(*parts, atol=1e-12)
        for observations, _, _, infos in results:
            np.testing.assert_allclose(observations, expected[0], atol=1e-7)
            assert infos[0].keys() - expected[3][0].keys() == {"reward_parts"}
    for infos in (expected[3], results[0][3], results[1][3]):
        assert infos[0]["episode"]["r"] == pytest.approx(log(infos[0]["wealth"]), abs=1e-6)
    assert "reward_parts" not in batch.reset_infos[0]


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"objective": "active_returns"}, "Did you mean 'active_return'"),
        ({"risk_aversion": 2}, "need objective=active_return"),
        ({"benchmark": "cash"}, "need objective=active_return"),
        ({"turnover_penalty": -1}, "turnover_penalty must be a number of 0 or more"),
        ({"reward_parts": "no"}, "true or false"),
        (ACTIVE | {"risk_aversion": float("nan")}, "risk_aversion must be"),
        (ACTIVE | {"benchmark": "SPY"}, "equal_weight, cash, or weights"),
        (ACTIVE | {"benchmark": {"s0": 1}}, "The benchmark names 's0'.*Did you mean 'S0'"),
        (ACTIVE | {"benchmark": {"S0": 60, "S1": 40}}, "sum to 1 or less, not 100"),
    ],
)
def test_a_bad_objective_is_named(kwargs, message):
    with pytest.raises(InputError, match=message):
        PortfolioEnv(PRICES, "all", **kwargs)
