import datetime
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.vec_env import DummyVecEnv

import sb3x
from sb3x.envs import PortfolioContinuousEnv, PortfolioEnv
from sb3x.envs.portfolio.orders import BUY, HOLD, SELL
from sb3x.errors import InputError, Notice
from tests.envs.test_portfolio import NAN, env_classes, play, seeds, started
from tests.toys import legal_action, price_table, random_prices

GROUPS = {
    "sector": {"assets": ["S0", "S1"], "max_weight": 0.3},
    "country": {"assets": ["S1", "S2"], "max_weight": 0.5},
}
EVERYTHING = {"groups": GROUPS, "cash_rate": 0.05, "delist_after": 2, "lot_size": 0.2}


def span(split, prices, **dates):
    env = PortfolioEnv(prices, split, **dates)
    return tuple(f"{env.market.dates[env.rules.days[end]]:%m-%d}" for end in (0, -1))


def own_blocks(prices, features):
    """`[day, feature, asset]`, as the agent sees them."""
    days = play(PortfolioEnv(prices, "all", features=features), seed=0)
    return np.array([day[0][:-1].reshape(-1, prices.shape[1])[7:-1] for day in days])


def test_split_dates_count_as_the_first_and_last_days():
    dates = {
        "start_date": "2001-01-06",  # A Saturday.
        "validation_start": datetime.date(2001, 3, 1),
        "test_start": pd.Timestamp("2001-04-02", tz="America/New_York"),
        "end_date": "2001-05-01",
    }
    spans = [span(s, random_prices(), **dates) for s in ("train", "validation", "test", "all")]
    assert spans == [("01-08", "02-28"), ("03-01", "03-30"), ("04-02", "05-01"), ("01-08", "05-01")]


def test_a_boundary_that_is_left_out_divides_the_rest_as_usual():
    prices = random_prices(200)
    for dates in ({"test_start": prices.index[170]}, {"validation_start": prices.index[140]}):
        assert PortfolioEnv(prices, "validation", **dates).rules.days == range(140, 170)


def test_an_end_date_takes_in_the_whole_of_its_day():
    prices = random_prices(72).set_axis(pd.date_range("2001-01-01", periods=72, freq="h"))
    assert PortfolioEnv(prices, "all", end_date="2001-01-02").rules.days == range(48)
    assert PortfolioEnv(prices, "all", end_date="2001-01-02 05:00").rules.days == range(30)


def test_a_group_cap_scales_its_buys_and_then_masks_them():
    env = started(np.ones((4, 4)), groups=GROUPS, lot_size=0.2, max_weight=1, cost_bps=0)
    env.step([BUY] * 4)
    assert env.weights == pytest.approx([0.15, 0.15, 0.2, 0.2, 0.3])
    assert env.action_masks()[BUY::3].tolist() == [False, False, True, True]
    env.step([HOLD, HOLD, BUY, HOLD])
    assert env.weights == pytest.approx([0.15, 0.15, 0.35, 0.2, 0.15])


def test_the_continuous_env_trims_a_group_that_has_drifted_past_its_cap():
    values = [[1, 1, 1], [1, 1, 1], [1.4, 1.4, 1]]
    env = started(values, PortfolioContinuousEnv, groups=GROUPS, cost_bps=0)
    for _ in range(2):
        env.step([1, 1, -1, -1])
        assert env.weights == pytest.approx([0.15, 0.15, 0, 0.7])


@given(env_classes, seeds)
def test_no_purchase_takes_a_group_past_its_cap(env_class, seed):
    prices = price_table(np.where(random_prices(40, 4, seed, 0.2).isna(), NAN, 1.0))
    days = play(env_class(prices, "all", 0, groups=GROUPS, lot_size=0.2, max_weight=1), seed)
    weights = np.array([day[4] for day in days])
    assert (weights[:, :2].sum(1) <= 0.3 + 1e-12).all()
    assert (weights[:, 1:3].sum(1) <= 0.5 + 1e-12).all()


@pytest.mark.parametrize("period", [1, 7])
def test_cash_earns_its_rate_over_a_year_of_the_calendar(period):
    env = started(np.ones((262, 1)), cash_rate=0.04, rebalance_every=period)
    info = [env.step([HOLD]) for _ in range(env.episode_length)][-1][4]
    assert (info["date"], info["wealth"]) == (pd.Timestamp("2002-01-01"), pytest.approx(1.04))


@given(seeds, st.integers(2, 9))
def test_a_rebalancing_period_is_one_order_and_then_holds(seed, period):
    prices, rng = random_prices(30, 3, seed, gaps=0.1), np.random.default_rng(seed)
    slow = PortfolioEnv(prices, "all", cash_rate=0.1, rebalance_every=period)
    daily = PortfolioEnv(prices, "all", cash_rate=0.1)
    slow.reset(), daily.reset()
    for first_row in range(0, 29, period):
        action, n_rows = legal_action(slow, rng), min(period, 29 - first_row)
        observation, reward, _, is_over, info = slow.step(action)
        rows = [daily.step(each) for each in [action, *[[HOLD] * 3] * (n_rows - 1)]]
        assert observation == pytest.approx(rows[-1][0], abs=1e-6)
        assert reward == pytest.approx(sum(row[1] for row in rows), abs=1e-12)
        assert (is_over, info["date"]) == (rows[-1][3], rows[-1][4]["date"])
        assert info["fees"] == pytest.approx(rows[0][4]["fees"])
    assert is_over


def test_a_delisted_position_is_kept_unless_a_sale_is_asked_for():
    values = [[1], [1], [1.2], [NAN], [NAN], [NAN]]
    kept, sold = (started(values, lot_size=0.5, cost_bps=100, delist_after=n) for n in (None, 2))
    for action in (BUY, HOLD, HOLD):
        assert kept.step([action])[4] == sold.step([action])[4]
    assert kept.step([HOLD])[4]["wealth"] == pytest.approx(0.495 + 0.6)
    assert sold.step([HOLD])[4]["wealth"] == pytest.approx(0.495 + 0.6 * 0.99)
    assert (kept.weights[0] > 0.5, sold.weights.tolist()) == (True, [0, 1])
    assert not sold.action_masks()[[SELL, BUY]].any()


@pytest.mark.parametrize("env_id", ["Portfolio-v0", "PortfolioContinuous-v0"])
def test_a_batch_plays_like_single_envs_under_every_setting(env_id):
    kwargs = {"prices": random_prices(60, gaps=0.3), "rebalance_every": 4, **EVERYTHING}
    batch, singles = (
        sb3x.make_vec_env(env_id, 3, 0, env_kwargs=kwargs, vec_env_cls=cls)
        for cls in (None, DummyVecEnv)
    )
    rng = np.random.default_rng(0)
    np.testing.assert_array_equal(batch.reset(), singles.reset())
    for _ in range(30):
        np.testing.assert_array_equal(batch.action_masks(), singles.action_masks())
        actions = np.array([legal_action(env, rng) for env in singles.envs])
        for ours, theirs in zip(batch.step(actions)[:3], singles.step(actions), strict=False):
            np.testing.assert_allclose(ours, theirs, atol=1e-6)


@given(env_classes, seeds, st.integers(1, 50), st.sampled_from([1, 3]))
def test_the_future_changes_nothing_earlier_under_any_setting(env_class, seed, today, period):
    def episode(later_seed):
        prices, features = random_prices(60, 3, seed, 0.3), random_prices(60, 4, seed + 1, 0.3)
        prices.iloc[today + 1 :] = random_prices(60, 3, later_seed, 0.5).iloc[today + 1 :]
        features.iloc[today + 1 :] = random_prices(60, 4, later_seed).iloc[today + 1 :] * later_seed
        features.columns = ["S0:x", "S1:x", "S2:x", "rate"]
        env = env_class(prices, "all", features=features, rebalance_every=period, **EVERYTHING)
        return play(env, seed)

    first, second, known = episode(seed + 2), episode(seed + 3), today // period + 1
    np.testing.assert_equal(first[:known], second[:known])
    assert (first[-1][0] != second[-1][0]).any()


def test_a_feature_shows_from_its_date_on_scaled_by_its_past():
    dates = pd.to_datetime(["2001-01-02", "2001-01-03", "2001-01-06"])  # The last is a Saturday.
    blocks = own_blocks(random_prices(6, 2), pd.DataFrame({"x": [1e9, 1e9 + 4, 1e9 - 1]}, dates))
    expected = [0, 0, 1, 1, 1, -2 / math.sqrt(14 / 3)]
    assert blocks[:, 0] == pytest.approx(np.column_stack([expected, expected]))


def test_features_go_by_name_and_the_assets_share_their_scale():
    prices = random_prices(3, 2)
    columns = {"z": [1, 2, 2], "S1:pe": 30.0, "OTHER:pe": 99.0, "S0:pe": 10.0}
    blocks = own_blocks(prices, pd.DataFrame(columns, prices.index))
    assert blocks[1].tolist() == [[-1, 1], [1, 1]]


def test_an_intraday_bar_does_not_see_a_feature_of_its_own_date():
    hours = pd.to_datetime(["2001-01-02 10:00", "2001-01-02 15:00", "2001-01-03 10:00"])
    features = pd.DataFrame({"close": [1, 3]}, pd.to_datetime(["2001-01-01", "2001-01-02"]))
    assert own_blocks(random_prices(3, 1).set_axis(hours), features).ravel().tolist() == [0, 0, 1]


def test_features_that_end_early_or_miss_an_asset_get_a_notice():
    prices = random_prices(assets=2)
    with pytest.warns(Notice, match="features end on 2001-01-12"):
        PortfolioEnv(prices, features=prices.head(10))
    with pytest.warns(Notice, match="no column for S1"):
        PortfolioEnv(prices, features=prices[["S0"]].add_suffix(":x"))


def test_options_reach_the_readers(tmp_path):
    path = tmp_path / "prices.csv"
    path.write_text("Date,A\n01/02/2020,1\n01/03/2020,1.1\n02/03/2020,1.2\n")
    options = {"price_options": {"dayfirst": True}, "feature_options": {"dayfirst": True}}
    env = PortfolioEnv(path, "all", features=path, **options)
    assert (env.market.dates[1].month, env.market.feature_names) == (3, ("A",))


def test_envs_share_one_market_until_the_data_changes(tmp_path):
    prices, path = random_prices(), tmp_path / "prices.csv"
    prices.to_csv(path)
    venv = sb3x.make_vec_env(PortfolioEnv, 3, env_kwargs={"prices": path}, vec_env_cls=DummyVecEnv)
    market = PortfolioEnv(path, "test").market
    assert all(other is market for other in venv.get_attr("market"))
    (prices + 1).to_csv(path)
    assert PortfolioEnv(path).market.closes == pytest.approx(market.closes + 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"test_start": "01/02/2001"}, "test_start must be a date"),
        ({"end_date": 2001}, "end_date must be a date"),
        ({"validation_start": "2001-05-01", "test_start": "2001-04-01"}, "ascending"),
        ({"split": "test", "test_start": "2030-01-01"}, "leaves 0 for the test split with test_"),
        ({"cash_rate": 3}, "such as 0.03"),
        ({"rebalance_every": "fortnightly"}, "whole number of rows"),
        ({"delist_after": 0}, "delist_after"),
        ({"groups": ["S0"]}, "groups must look like"),
        ({"groups": {"a": ["S0"]}}, "list of assets and a max_weight"),
        ({"groups": {"a": {"assets": "S0", "max_weight": 1}}}, "list of assets"),
        ({"groups": {"a": {"assets": ["s0"], "max_weight": 1}}}, "Did you mean 'S0'"),
        ({"groups": {"a": {"assets": [True], "max_weight": 1}}}, "in quotes"),
        ({"groups": {"a": {"assets": ["S0"], "max_weight": 30}}}, "group 'a' is a share"),
        ({"price_options": "dayfirst"}, "price_options must look like"),
        ({"price_options": {"dayfrist": True}}, "dayfirst"),
        ({"feature_options": {"dayfirst": True}}, "without features"),
        ({"features": random_prices().shift(500, freq="D")}, "after the last price"),
        ({"features": random_prices().add_prefix("NYSE:")}, "ASSET:feature"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        PortfolioEnv(random_prices(), **settings)
