import math

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from hypothesis import given
from hypothesis import strategies as st
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env as sb3_check
from stable_baselines3.common.env_util import make_vec_env

import sb3x
from sb3x.envs import PortfolioContinuousEnv, PortfolioDiscreteEnv, PortfolioEnv
from sb3x.envs.portfolio import drawing
from sb3x.envs.portfolio.orders import BUY, HOLD, SELL
from sb3x.envs.portfolio.performance import equal_weight_returns, measure, rows_per_year
from sb3x.errors import InputError, Notice
from sb3x.wrappers.mask_layout import MaskLayout
from tests.toys import QUICK, legal_action, price_table, random_prices

NAN = math.nan
env_classes = st.sampled_from([PortfolioEnv, PortfolioDiscreteEnv, PortfolioContinuousEnv])
seeds = st.integers(0, 1000)


def started(values, env_class=PortfolioEnv, **settings):
    env = env_class(price_table(values), split="all", **settings)
    env.reset(seed=0)
    return env


def play(env, seed):
    """A random legal episode: the observation, mask, reward, info and weights of each day."""
    rng = np.random.default_rng(seed)
    observation, info = env.reset(seed=seed)
    days, reward, truncated = [], 0.0, False
    while True:
        days.append((observation, env.simulator.action_masks(), reward, info, env.weights))
        if truncated:
            return days
        observation, reward, terminated, truncated, info = env.step(legal_action(env, rng))
        assert not terminated


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "env_id", [f"Portfolio{kind}-v0" for kind in ("", "Discrete", "Continuous")]
)
def test_the_env_checkers_pass(env_id):
    gymnasium_check(gym.make(env_id).unwrapped)
    sb3_check(gym.make(env_id).unwrapped)


@pytest.mark.parametrize("env_id", ["Portfolio-v0", "PortfolioDiscrete-v0"])
def test_stock_maskable_ppo_trains(env_id):
    venv = make_vec_env(env_id, 2, env_kwargs={"episode_length": 10})
    model = MaskablePPO("MlpPolicy", venv, **QUICK).learn(128)
    assert [episode["l"] for episode in model.ep_info_buffer] == [10] * 12


def test_the_default_is_skfolios_table_in_three_consecutive_splits():
    spans = []
    for split in ("train", "validation", "test"):
        env = PortfolioEnv(split=split, episode_length=None)
        assert env.reset()[1]["date"] == env.market.dates[env.rules.days.start]
        spans.append(env.rules.days)
    assert [day for span in spans for day in span] == list(range(8313))
    assert len(env.assets) == 20
    assert env.cost_bps > 0


def test_an_order_fills_at_the_next_close_and_then_drifts():
    env = started([[10], [20], [30]], cost_bps=100, lot_size=0.5)
    _, reward, _, _, info = env.step([BUY])  # The rise from 10 to 20 is missed.
    assert info["fees"] == pytest.approx(0.005)
    assert reward == pytest.approx(math.log(0.995))
    observation, reward, terminated, truncated, info = env.step([HOLD])
    assert (info["wealth"], info["fees"]) == (pytest.approx(0.495 + 0.75), 0)
    assert observation[-2:] == pytest.approx([0.75 / 1.245, 0.495 / 1.245])
    assert (terminated, truncated) == (False, True)
    with pytest.raises(gym.error.ResetNeeded):
        env.step([HOLD])


@given(env_classes, seeds, st.integers(1, 58), st.sampled_from([0.0, 0.2]))
def test_later_prices_change_nothing_earlier(env_class, seed, today, gaps):
    prices = random_prices(60, 3, seed, gaps)
    other = prices.copy()
    other.iloc[today + 1 :] = random_prices(60, 3, seed + 1, 0.3).iloc[today + 1 :] * 7
    first, second = (play(env_class(table, split="all"), seed) for table in (prices, other))
    np.testing.assert_equal(first[: today + 1], second[: today + 1])
    assert (first[today + 1][0] != second[today + 1][0]).any() or gaps


@given(env_classes, seeds)
def test_trading_on_flat_prices_loses_exactly_the_fees(env_class, seed):
    days = play(env_class(price_table(np.full((40, 3), 9.0)), split="all", cost_bps=25), seed)
    fees = sum(info["fees"] for *_, info, _ in days)
    assert fees > 0
    assert days[-1][3]["wealth"] == pytest.approx(1 - fees, abs=1e-12)


@given(env_classes, seeds, st.sampled_from([0.0, 0.2]), st.sampled_from([0, 10, 500]))
def test_the_accounts_agree_with_a_count_of_shares(env_class, seed, gaps, cost_bps):
    prices = random_prices(50, 4, seed, gaps)
    env = env_class(prices, split="all", cost_bps=cost_bps, lot_size=0.2, max_weight=0.4)
    days = play(env, seed)
    shares, cash = np.zeros(4), 1.0
    for observation, _, _, info, weights in days:
        close = prices.ffill().fillna(1.0).loc[info["date"]].to_numpy()
        trades = weights[:-1] * info["wealth"] - shares * close
        assert info["fees"] == pytest.approx(np.abs(trades).sum() * cost_bps / 1e4, abs=1e-12)
        assert np.abs(trades[prices.loc[info["date"]].isna()]).sum() < 1e-12
        bought = (weights[:-1] * info["wealth"])[trades > 1e-12]
        assert (bought <= 0.4 * (info["wealth"] + info["fees"]) + 1e-12).all()
        shares, cash = shares + trades / close, cash - trades.sum() - info["fees"]
        assert cash == pytest.approx(weights[-1] * info["wealth"], abs=1e-12)
        assert weights.min() >= 0
        assert observation in env.observation_space
    assert sum(day[2] for day in days) == pytest.approx(math.log(info["wealth"]), abs=1e-12)


def test_masks_follow_holdings_cap_and_cash():
    env = started(np.ones((9, 2)), cost_bps=0, lot_size=0.25, max_weight=0.75)
    assert env.action_masks().tolist() == [0, 1, 1] * 2
    for _ in range(3):
        env.step([BUY, HOLD])
    assert env.action_masks().tolist() == [1, 1, 0, 0, 1, 1]
    env.step([HOLD, BUY])
    assert env.action_masks().tolist() == [1, 1, 0] * 2


def test_an_asset_without_a_price_cannot_trade_and_keeps_its_value():
    env = started([[1], [1], [NAN], [2], [2]], cost_bps=0, lot_size=0.5)
    env.step([BUY])
    assert env.action_masks().tolist() == [1, 1, 1]  # The halt is not known yet.
    assert env.step([SELL])[4]["wealth"] == 1
    assert env.weights.tolist() == [0.5, 0.5]
    assert env.action_masks().tolist() == [0, 1, 0]
    assert env.step([HOLD])[4]["wealth"] == 1.5


def test_sells_fund_buys_and_short_cash_is_shared_in_proportion():
    env = started(np.ones((5, 4)), cost_bps=0, lot_size=0.4, max_weight=1)
    env.step([BUY, BUY, HOLD, HOLD])
    env.step([SELL, HOLD, BUY, BUY])
    assert env.weights == pytest.approx([0, 0.4, 0.3, 0.3, 0])


def test_a_sale_leaves_no_dust():
    env = started([[1], [1], [1.03], [1]])
    env.step([BUY])
    env.step([SELL])
    assert env.weights.tolist() == [0, 1]


def test_the_discrete_env_numbers_hold_and_then_a_sell_and_a_buy_for_each_asset():
    env = started(np.ones((5, 2)), PortfolioDiscreteEnv, cost_bps=0)
    env.step(4)
    env.step(0)
    assert env.weights == pytest.approx([0, 0.05, 0.95])
    assert env.action_masks().tolist() == [1, 0, 1, 1, 1]
    env.step(3)
    assert env.weights == pytest.approx([0, 0, 1])


@pytest.mark.parametrize(
    ("action", "weights"),
    [([0, -0.5, -0.5], [0.5, 0.25, 0.25]), ([-1, -1, -1], [0, 0, 1]), ([9, -9, -1], [0.6, 0, 0.4])],
)
def test_the_continuous_env_trades_to_its_targets_within_the_cap(action, weights):
    env = started([[1, 1], [2, 3]], PortfolioContinuousEnv, cost_bps=0, max_weight=0.6)
    env.step(action)
    assert env.weights == pytest.approx(weights)
    assert not hasattr(env, "action_masks")


def test_training_starts_on_random_days_and_stays_in_its_split():
    env = PortfolioEnv(random_prices(100), episode_length=60)
    episodes = [play(env, seed) for seed in range(40)]
    assert len({days[0][3]["date"] for days in episodes}) > 5
    assert {len(days) for days in episodes} == {61}
    assert max(days[-1][3]["date"] for days in episodes) == env.market.dates[69]


def test_illegal_orders_are_holds_and_get_a_notice():
    env = started(np.ones((50, 2)))
    with pytest.warns(Notice, match="illegal actions"):
        infos = [env.step([SELL, SELL])[4] for _ in range(40)]
    assert infos[-1]["wealth"] == 1


@pytest.mark.parametrize(
    ("env_class", "action"),
    [
        (PortfolioEnv, [3, 1]),
        (PortfolioEnv, [-1, 1]),
        (PortfolioEnv, [0.5, 1]),
        (PortfolioEnv, [1]),
        (PortfolioDiscreteEnv, 5),
        (PortfolioContinuousEnv, [NAN, 0, 0]),
    ],
)
def test_an_action_outside_the_space_is_refused(env_class, action):
    env = started(np.ones((3, 2)), env_class)
    with pytest.raises(InputError, match="is not in"):
        env.step(action)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": "valid"}, "Did you mean 'validation'"),
        ({"cost_bps": -1}, "cost_bps"),
        ({"cost_bps": NAN}, "cost_bps"),
        ({"lot_size": 5}, "lot_size is a share"),
        ({"max_weight": "all"}, "max_weight"),
        ({"episode_length": 0}, "episode_length"),
        ({"prices": np.ones((9, 2))}, "path or a DataFrame"),
        ({"prices": random_prices(6), "split": "test"}, "6 rows"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        PortfolioEnv(**settings)


def test_a_frame_shows_the_wealth_and_the_holdings():
    env = started([[1], [1], [2], [0.2]], lot_size=0.2, cost_bps=0, render_mode="rgb_array")
    for action in (BUY, HOLD, HOLD):
        env.step([action])
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((400, 640, 3), np.uint8)
    asset, cash, line = ((frame == c).all(2) for c in (drawing.ASSET, drawing.CASH, drawing.LINE))
    assert asset.sum(0).max() / cash.sum(0).max() == pytest.approx(0.04 / 0.8, abs=0.01)
    rows, columns = line.nonzero()
    across = (columns - columns.min()) / np.ptp(columns)
    assert (across[rows.argmin()], across[rows.argmax()]) == pytest.approx((2 / 3, 1), abs=0.02)


def test_the_wealth_that_is_drawn_is_that_of_the_lanes_own_episode():
    first, second = PortfolioEnv(random_prices(), rebalance_every=2).lanes(2)
    engine, wealth = first.simulator, []
    first.reset(seed=0)
    for _ in range(3):
        second.reset(seed=1)
        engine.step(np.full((2, 4), BUY))
        wealth.append(engine.wealth)
    assert engine.wealth_so_far(0).tolist() == [1, *(each[0] for each in wealth)]
    assert engine.wealth_so_far(1).tolist() == [1, wealth[-1][1]]


def test_equal_weight_earns_the_mean_return_from_its_first_fill():
    prices = random_prices(30)
    env = PortfolioEnv(prices, split="all", cost_bps=0)
    returns = np.expm1(equal_weight_returns(env.market, env.rules, env.rules.days))
    assert returns == pytest.approx([0, *prices.pct_change().mean(axis=1).iloc[2:]])


def test_measures_match_values_worked_by_hand():
    result = measure(np.log([1.5, 0.5, 1.3]), years=0.75)
    expected = {"total_return": -0.025, "sharpe": 2 * 0.1 / 0.28**0.5, "max_drawdown": 0.5}
    assert result == pytest.approx(expected)


def _sessions(days):
    return [day + pd.Timedelta(hours=hour) for day in days for hour in range(10, 17)]


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        (pd.bdate_range("2020-01-01", periods=300), 252),
        (pd.bdate_range("2020-01-01", periods=300, freq="C", weekmask="Sun Mon Tue Wed Thu"), 252),
        (pd.date_range("2020-01-01", periods=300), 365),
        (pd.date_range("2020-01-01", periods=300, freq="W-FRI").delete(slice(50, 90)), 52),
        (pd.date_range("2020-01-01", periods=30, freq="ME"), 12),
        (_sessions(pd.bdate_range("2020-01-06", periods=3))[2:], 252 * 7),
        (pd.date_range("2020-01-01", periods=2000, freq="h"), 365 * 24),
    ],
)
def test_a_year_has_as_many_rows_as_the_data_shows(dates, expected):
    for rows in (range(len(dates)), range(len(dates))[-2:]):
        assert rows_per_year(list(dates), rows) == expected


def test_rewards_and_observations_are_still_those_of_v0():
    """The figures are from the first release."""
    prices = random_prices(300, 3, seed=0, gaps=0.1)
    found = []
    for env_class in (PortfolioEnv, PortfolioDiscreteEnv, PortfolioContinuousEnv):
        days = play(env_class(prices), seed=0)
        found += [days[-1][3]["wealth"], sum(day[0] @ np.arange(25.0) for day in days)]
    expected = [0.96206373, 4905.1664, 1.0120641, 4924.6889, 0.8837347, 4847.5896]
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.filterwarnings("ignore:.*illegal action")
@pytest.mark.parametrize("env_id", ["Portfolio-v0", "PortfolioDiscrete-v0"])
def test_a_batch_counts_illegal_actions_as_an_audit_of_its_masks_does(env_id):
    options = {"prices": random_prices(assets=2), "episode_length": 7}
    venv = sb3x.make_vec_env(env_id, 4, seed=0, env_kwargs=options)
    layout, expected = MaskLayout.of(venv.action_space), 0
    venv.action_space.seed(0)
    venv.reset()
    for _ in range(20):
        actions = np.array([venv.action_space.sample() for _ in range(4)])
        expected += layout.count_illegal(actions, venv.action_masks())
        venv.step(actions)
    assert 0 < venv.illegal_actions == expected < 80
